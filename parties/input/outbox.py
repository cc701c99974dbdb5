"""Every message that an owner sends. Each is written to the ledger before it leaves.

The one exception is the fixed notice that there is no room to write it.
"""

from contextlib import suppress

import grpc
import numpy as np

from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import (
    Entry,
    ErasureEntry,
    NoticeEntry,
    ReceiptEntry,
    ReleaseEntry,
    ScoreEntry,
    TalliesEntry,
    WithdrawalEntry,
)
from inpp.protocol.arrays import CHUNK_BYTES
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import OwnerState, reason_text, spending_message, upload_messages
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.models_pb2 import ClassScore, Score
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.releases_pb2 import (
    EraseRequest,
    EraseResponse,
    ReportStateRequest,
    WithdrawRequest,
    WithdrawResponse,
)
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError
from inpp.storage.space import lacks_room
from inpp.tables import Schema
from inpp.tables.guarantee import Spending


def spending_of(home: OwnerHome) -> Spending | None:
    """Give what the study is told of the budget: nothing, from an unsound ledger or policy."""
    with suppress(InppError):
        home.check_ledger()
        return budget_of(home).spending()
    return None


class Outbox:
    def __init__(self, home: OwnerHome, channel: grpc.Channel) -> None:
        self._home = home
        self._releases = ReleaseServiceStub(channel)
        self._models = ModelServiceStub(channel)

    def upload(self, recorded: ReleaseEntry | TalliesEntry, schema: Schema) -> None:
        """Send the bytes that the ledger holds for a release, from where the last try ended."""
        digest = recorded.digest
        with self._home.ledger.opened(recorded) as file:
            transfer = self._releases.Resume(Transfer(digest=digest), timeout=CALL_SECONDS)
            receipt = self._releases.Upload(
                upload_messages(
                    file, transfer, schema, spending_of(self._home), refuses_svm=self._refuses_svm()
                )
            )
        if receipt.digest != digest:
            raise InppError("The receipt is not for the release that was sent. Tell the operator.")
        self.confirm(recorded)

    def withdraw(self, recorded: WithdrawalEntry) -> WithdrawResponse:
        reply = self._releases.Withdraw(WithdrawRequest(entry=recorded.mark), timeout=CALL_SECONDS)
        self.confirm(recorded)
        return reply

    def erase(self, recorded: ErasureEntry, pseudonyms: np.ndarray) -> EraseResponse:
        parts = np.array_split(pseudonyms, 1 + pseudonyms.nbytes // CHUNK_BYTES)
        requests = (EraseRequest(entry=recorded.hash, pseudonyms=part.tobytes()) for part in parts)
        reply = self._releases.Erase(requests)
        self.confirm(recorded)
        return reply

    def confirm(self, recorded: Entry) -> None:
        """Note, once, that the computation party has what an entry sent."""
        if all(receipt.of != recorded.number for receipt in self._home.sent(ReceiptEntry)):
            self._home.record(ReceiptEntry(of=recorded.number))

    def notify(self, state: OwnerState, reason: str = "", held: str = "") -> None:
        """`reason` must speak of settings only. `held` is the digest that the study has."""
        notice = NoticeEntry(state=str(state), reason=reason_text(reason))
        earlier = [(each.state, each.reason) for each in self._home.sent(NoticeEntry)]
        if earlier[-1:] != [(notice.state, notice.reason)]:
            self._home.record(notice)
        request = ReportStateRequest(
            state=state,
            reason=notice.reason,
            spending=spending_message(spending_of(self._home)),
            refuses_svm=self._refuses_svm(),
            disk_is_full=lacks_room(self._home.folder),
        )
        if self._is_superseded(held):
            request.superseded_digest = held
        self._releases.ReportState(request, timeout=CALL_SECONDS)

    def notify_full_disk(self) -> None:
        self._releases.ReportState(ReportStateRequest(disk_is_full=True), timeout=CALL_SECONDS)

    def score(self, model: str, recorded: ScoreEntry) -> None:
        message = Score(model=model, declined=recorded.declined)
        if counts := recorded.counts:
            message.rows, message.correct = counts.rows, counts.correct
            message.classes.extend(
                ClassScore(name=name, rows=tally.rows, correct=tally.correct)
                for name, tally in counts.classes.items()
            )
        self._models.ReportScore(message, timeout=CALL_SECONDS)

    def _refuses_svm(self) -> bool:
        with suppress(InppError):
            return self._home.policy.refuse_svm
        return True

    def _releases_sent(self) -> list[ReleaseEntry | TalliesEntry]:
        return [e for e in self._home.sent(Entry) if isinstance(e, ReleaseEntry | TalliesEntry)]

    def _is_superseded(self, digest: str) -> bool:
        """Whether a later release was acknowledged, so that a restore must have revived this."""
        acknowledged = {receipt.of for receipt in self._home.sent(ReceiptEntry)}
        sent = self._releases_sent()
        last = max((entry.number for entry in sent if entry.digest == digest), default=0)
        return bool(last) and any(e.number > last and e.number in acknowledged for e in sent)
