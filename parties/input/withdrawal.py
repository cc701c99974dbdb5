"""Taking a release back."""

import secrets

from inpp.home.owner import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import ReturnEntry, WithdrawalEntry
from inpp.protocol.channel import CALL_SECONDS, Unreachable, connect
from inpp.protocol.v1.releases_pb2 import WithdrawRequest, WithdrawResponse
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub


def withdraw(home: OwnerHome) -> WithdrawResponse:
    """Record the withdrawal, then send it. Nothing is released again without `approve`."""
    with home.lock:
        try:
            if not home.has_withdrawn:
                home.record(WithdrawalEntry())
        except BrokenLedger:  # the study remembers it, and tells whichever ledger comes next
            with connect(home.membership) as channel:
                request = WithdrawRequest(entry=secrets.token_hex(32))
                return ReleaseServiceStub(channel).Withdraw(request, timeout=CALL_SECONDS)
        try:
            with connect(home.membership) as channel:
                return Outbox(home, channel).withdraw(home.sent(WithdrawalEntry)[-1])
        except Unreachable as error:
            raise Unreachable(
                f"{error} The withdrawal is recorded: run this again, or leave it to the daemon."
            ) from None


def come_back(home: OwnerHome) -> bool:
    """End the withdrawal of an owner that has no release to approve. False if there was none."""
    with home.lock:
        if has_withdrawn := home.has_withdrawn:
            home.record(ReturnEntry())
    return has_withdrawn
