"""Every message that an owner sends. Each is written to the ledger before it leaves."""

import grpc

from inpp.parties.input.home import OwnerHome
from inpp.privacy.holdout import HoldoutScore
from inpp.privacy.ledger import Entry
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import OwnerState, reason_text, upload_messages
from inpp.protocol.v1.models_pb2 import ClassScore, Score
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.releases_pb2 import ReportStateRequest, WithdrawRequest, WithdrawResponse
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.tables import InppError, Release, Schema

_UPLOAD_SECONDS = 3_600


class Outbox:
    def __init__(self, home: OwnerHome, channel: grpc.Channel) -> None:
        self._home = home
        self._releases = ReleaseServiceStub(channel)
        self._models = ModelServiceStub(channel)

    def upload(self, recorded: Entry, schema: Schema) -> None:
        """Send the bytes that the ledger holds for a release."""
        release = Release.from_bytes(self._home.ledger.attachment(recorded))
        receipt = self._releases.Upload(upload_messages(release, schema), timeout=_UPLOAD_SECONDS)
        if receipt.digest != recorded.body["digest"]:
            raise InppError("The receipt is not for the release that was sent. Tell the operator.")
        self._home.ledger.append(self._home.entry("receipt", of=recorded.number))

    def withdraw(self, recorded: Entry) -> WithdrawResponse:
        reply = self._releases.Withdraw(WithdrawRequest(), timeout=CALL_SECONDS)
        self._home.ledger.append(self._home.entry("receipt", of=recorded.number))
        return reply

    def notify(self, state: OwnerState, reason: str = "") -> None:
        """`reason` must speak of settings only."""
        notice = {"state": str(state), "reason": reason_text(reason)}
        earlier = self._home.sent("notice")
        if not earlier or not notice.items() <= earlier[-1].body.items():
            self._home.ledger.append(self._home.entry("notice", **notice))
        request = ReportStateRequest(state=state, reason=notice["reason"])
        self._releases.ReportState(request, timeout=CALL_SECONDS)

    def score(self, model: str, recorded: Entry) -> None:
        message = Score(model=model, declined=recorded.body.get("declined", ""))
        if "counts" in recorded.body:
            counts = HoldoutScore(**recorded.body["counts"])
            message.rows, message.correct = counts.rows, counts.correct
            message.classes.extend(
                ClassScore(name=name, rows=tally.rows, correct=tally.correct)
                for name, tally in counts.classes.items()
            )
        self._models.ReportScore(message, timeout=CALL_SECONDS)
