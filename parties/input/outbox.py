"""Every message that an owner sends. Each is written to the ledger before it leaves."""

import grpc

from inpp.parties.input.home import OwnerHome
from inpp.privacy.holdout import HoldoutScore
from inpp.privacy.ledger.chain import Entry
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import OwnerState, reason_text, upload_messages
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.models_pb2 import ClassScore, Score
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.releases_pb2 import ReportStateRequest, WithdrawRequest, WithdrawResponse
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.tables import InppError, Schema


class Outbox:
    def __init__(self, home: OwnerHome, channel: grpc.Channel) -> None:
        self._home = home
        self._releases = ReleaseServiceStub(channel)
        self._models = ModelServiceStub(channel)

    def upload(self, recorded: Entry, schema: Schema) -> None:
        """Send the bytes that the ledger holds for a release, from where the last try ended."""
        digest = recorded.body["digest"]
        with self._home.ledger.opened(recorded) as file:
            transfer = self._releases.Resume(Transfer(digest=digest), timeout=CALL_SECONDS)
            receipt = self._releases.Upload(upload_messages(file, transfer, schema))
        if receipt.digest != digest:
            raise InppError("The receipt is not for the release that was sent. Tell the operator.")
        self.confirm(recorded)

    def withdraw(self, recorded: Entry) -> WithdrawResponse:
        reply = self._releases.Withdraw(WithdrawRequest(entry=recorded.hash), timeout=CALL_SECONDS)
        self.confirm(recorded)
        return reply

    def confirm(self, recorded: Entry) -> None:
        """Note, once, that the computation party has what an entry sent."""
        if all(receipt.body["of"] != recorded.number for receipt in self._home.sent("receipt")):
            self._home.ledger.append(self._home.entry("receipt", of=recorded.number))

    def notify(self, state: OwnerState, reason: str = "", held: str = "") -> None:
        """`reason` must speak of settings only. `held` is the digest that the study has."""
        notice = {"state": str(state), "reason": reason_text(reason)}
        earlier = self._home.sent("notice")
        if not earlier or not notice.items() <= earlier[-1].body.items():
            self._home.ledger.append(self._home.entry("notice", **notice))
        request = ReportStateRequest(state=state, reason=notice["reason"])
        if self._is_superseded(held):
            request.superseded_digest = held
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

    def _is_superseded(self, digest: str) -> bool:
        """Whether a later release was acknowledged, so that a restore must have revived this."""
        acknowledged = {receipt.body["of"] for receipt in self._home.sent("receipt")}
        sent = self._home.sent("release")
        last = max((entry.number for entry in sent if entry.body["digest"] == digest), default=0)
        return bool(last) and any(e.number > last and e.number in acknowledged for e in sent)
