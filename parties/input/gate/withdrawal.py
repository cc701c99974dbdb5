"""Taking a release back."""

from contextlib import suppress

from inpp.home.owner import OwnerHome
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import WithdrawalEntry
from inpp.protocol.channel import Unreachable, connect
from inpp.protocol.v1.releases_pb2 import WithdrawResponse


def withdraw(home: OwnerHome, by: str = "") -> WithdrawResponse:
    """Record the withdrawal, then send it. Nothing is released again without `approve`."""
    with home.lock:
        is_recorded = False
        with suppress(BrokenLedger):
            is_recorded = home.has_withdrawn or bool(home.record(WithdrawalEntry(), by=by))
        try:
            with connect(home.membership) as channel:
                return Gate(home, channel).withdraw()
        except Unreachable as error:
            if not is_recorded:
                raise
            raise Unreachable(
                f"{error} The withdrawal is recorded: run this again, or leave it to the daemon."
            ) from None
