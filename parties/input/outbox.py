"""The only code that sends anything for an owner. It takes an entry that is in the ledger.

Two messages need none, so that they can be sent when the ledger cannot be written: the notice of a
full disk, and a withdrawal. Neither holds anything of the table.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

import grpc
import numpy as np

from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import (
    AnswerEntry,
    Entry,
    ErasureEntry,
    NoticeEntry,
    Released,
    RunEntry,
    ScoreEntry,
    WithdrawalEntry,
)
from inpp.protocol.arrays import CHUNK_BYTES
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import spending_message, upload_messages
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.evidence_pb2 import SendAnswerRequest
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceStub
from inpp.protocol.v1.federation_pb2 import OfferReply
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.protocol.v1.models_pb2 import ClassScore, Score
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.questions_pb2 import Answer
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
from inpp.tables.guarantee import Spending

if TYPE_CHECKING:
    from inpp.federated.tunnel import Tunnel


class Outbox:
    def __init__(self, home: OwnerHome, channel: grpc.Channel) -> None:
        self._home, self._channel = home, channel
        self._releases = ReleaseServiceStub(channel)

    def upload(self, recorded: Released) -> None:
        """Send the bytes that the ledger holds for a release, from where the last try ended."""
        self._check(recorded)
        with self._home.ledger.opened(recorded) as file:
            transfer = self._releases.Resume(Transfer(digest=recorded.digest), timeout=CALL_SECONDS)
            messages = upload_messages(
                file,
                transfer,
                recorded.study_schema,
                self._spending(),
                refuses_svm=self._refuses_svm(),
            )
            receipt = self._releases.Upload(messages)
        if receipt.digest != recorded.digest:
            raise InppError("The receipt is not for the release that was sent. Tell the operator.")

    def reply(self, recorded: Entry, to: str) -> None:
        """Answer the question, the model to score, or the session of a run that `to` names."""
        self._check(recorded)
        match recorded:
            case AnswerEntry():
                request = SendAnswerRequest(
                    question=to,
                    answer=Answer(**recorded.answer.model_dump(exclude_none=True)),
                    mark=recorded.mark,
                    spending=spending_message(self._spending()),
                )
                EvidenceServiceStub(self._channel).SendAnswer(request, timeout=CALL_SECONDS)
            case ScoreEntry():
                score = _score_message(recorded, to)
                ModelServiceStub(self._channel).ReportScore(score, timeout=CALL_SECONDS)
            case RunEntry(awaits_approval=True):
                self._reply_to_offer(OfferReply(session=to, awaits_approval=True))
            case RunEntry():
                self._reply_to_offer(OfferReply(session=to, declined=recorded.declined))
            case _:
                raise TypeError(f"a {recorded.KIND} answers no request")

    def announce_node(self, recorded: RunEntry, session: str, key: bytes) -> None:
        self._check(recorded)
        self._reply_to_offer(OfferReply(session=session, node_key=key))

    def open_tunnel(
        self, recorded: RunEntry, session: str, give_up: Callable[[str], NoReturn]
    ) -> "Tunnel":
        """Give the way out for the rounds of a run that the owner has joined."""
        from inpp.federated.tunnel import Tunnel  # it loads Flower

        self._check(recorded)
        return Tunnel(self._channel, session, give_up)

    def withdraw(self, recorded: WithdrawalEntry | None) -> WithdrawResponse:
        """Send a withdrawal. If it has no entry, the study tells the next ledger of it."""
        if recorded:
            self._check(recorded)
        mark = recorded.mark if recorded else secrets.token_hex(32)
        return self._releases.Withdraw(WithdrawRequest(entry=mark), timeout=CALL_SECONDS)

    def erase(self, recorded: ErasureEntry, pseudonyms: np.ndarray) -> EraseResponse:
        self._check(recorded)
        parts = np.array_split(pseudonyms, 1 + pseudonyms.nbytes // CHUNK_BYTES)
        requests = (EraseRequest(entry=recorded.hash, pseudonyms=part.tobytes()) for part in parts)
        return self._releases.Erase(requests)

    def notify(self, recorded: NoticeEntry, superseded: str = "") -> None:
        self._check(recorded)
        request = ReportStateRequest(
            state=recorded.state,
            reason=recorded.reason,
            spending=spending_message(self._spending()),
            refuses_svm=self._refuses_svm(),
            disk_is_full=lacks_room(self._home.folder),
            superseded_digest=superseded,
        )
        self._releases.ReportState(request, timeout=CALL_SECONDS)

    def notify_full_disk(self) -> None:
        self._releases.ReportState(ReportStateRequest(disk_is_full=True), timeout=CALL_SECONDS)

    def _check(self, entry: Entry) -> None:
        study = self._home.recipient
        is_ours = (
            entry.concerns(study) if isinstance(entry, ErasureEntry) else entry.recipient == study
        )
        if not (is_ours and self._home.ledger.holds(entry)):
            raise InppError(
                f"The ledger has no such {entry.KIND} for this study, so it was not sent.",
                code="unrecorded",
            )

    def _reply_to_offer(self, reply: OfferReply) -> None:
        FederationServiceStub(self._channel).Reply(reply, timeout=CALL_SECONDS)

    def _spending(self) -> Spending | None:
        """Give what the study is told of the budget: nothing, from an unsound ledger or policy."""
        with suppress(InppError):
            self._home.check_ledger()
            return budget_of(self._home).spending()
        return None

    def _refuses_svm(self) -> bool:
        with suppress(InppError):
            return self._home.policy.refuse_svm
        return True


def _score_message(recorded: ScoreEntry, model: str) -> Score:
    message = Score(model=model, declined=recorded.declined)
    message.awaits_approval = recorded.awaits_approval
    if counts := recorded.counts:
        message.rows, message.correct = counts.rows, counts.correct
        message.classes.extend(
            ClassScore(name=name, rows=tally.rows, correct=tally.correct)
            for name, tally in counts.classes.items()
        )
    return message
