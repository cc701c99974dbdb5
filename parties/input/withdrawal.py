"""Taking a release back."""

from inpp.parties.input.home import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.parties.input.proposals import standing_decision
from inpp.protocol.channel import Unreachable, connect
from inpp.protocol.v1.releases_pb2 import WithdrawResponse


def withdraw(home: OwnerHome) -> WithdrawResponse:
    """Record the withdrawal, then send it. Nothing is released again without `approve`."""
    with home.lock:
        decision = standing_decision(home)
        if decision is None or decision.kind != "withdrawal":
            home.ledger.append(home.entry("withdrawal"))
        try:
            with connect(home.membership) as channel:
                return Outbox(home, channel).withdraw(home.sent("withdrawal")[-1])
        except Unreachable as error:
            raise Unreachable(
                f"{error} The withdrawal is recorded: run this again, or leave it to the daemon."
            ) from None
