"""The daemon's part in describing and validating: it answers each open question once."""

import logging
import math
import time
from collections.abc import Sequence

import grpc

from inpp.disclosures.questions.proposals import record
from inpp.home.owner import OwnerHome
from inpp.parties.input.evidence import answering
from inpp.parties.input.gate import inbox
from inpp.parties.input.outbox import spending_of
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.protocol.arrays import open_stream, receive_bytes
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import Study, read_value, spending_message
from inpp.protocol.v1 import questions_pb2
from inpp.protocol.v1.evidence_pb2 import SendAnswerRequest
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceStub
from inpp.protocol.v1.models_pb2 import ModelReference
from inpp.storage.errors import InputError, describe, is_disk_full
from inpp.tables.answers import Answer, Question

log = logging.getLogger(__name__)

_RETRY_SECONDS = 30
_LOCAL_PROBLEM = "Its daemon has a local problem. The owner's log gives the cause and the fix."
_PASSING = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)


class Respondent:
    def __init__(self, home: OwnerHome, channel: grpc.Channel, seed: int | None) -> None:
        self._home, self._seed = home, seed
        self._stub = EvidenceServiceStub(channel)
        self._answered: set[str] = set()
        self._looked_at: object = None
        self._retry_at = math.inf

    def attend(self, study: Study, questions: Sequence[questions_pb2.Question]) -> None:
        """One that waits is looked at again when the table, the policy or the ledger changes."""
        questions = [each for each in questions if each.id not in self._answered]
        grounds = questions and (questions, study, self._home.stamps(), self._head())
        if grounds == self._looked_at and time.monotonic() < self._retry_at:
            return
        self._looked_at, self._retry_at = grounds, math.inf
        for message in questions:
            try:
                self._respond(study, read_value(Question, message, "The study's question"))
            except (BrokenLedger, InputError) as error:
                log.error("Cannot answer the study. %s", error)
            except grpc.RpcError as error:
                if error.code() not in _PASSING:
                    raise
                log.warning("Cannot answer the study yet. %s", error.details())
                self._retry_at = time.monotonic() + _RETRY_SECONDS
        with self._home.lock:
            inbox.discard(self._home, but=[q.kind for q in questions if q.id not in self._answered])

    def _respond(self, study: Study, question: Question) -> None:
        home, content = self._home, b""
        if question.bundle:
            header, chunks = open_stream(self._stub.FetchFold(ModelReference(id=question.id)))
            content = bytes(receive_bytes(chunks, header.size))
        asked = answering.Asked(question, content)
        with home.lock:  # until it is sent, so that no erasure comes in between
            try:
                entry = answering.answer(home, study, asked, self._seed)
            except BrokenLedger:
                raise
            except Exception as error:
                if is_disk_full(error):  # which passes, so it is no ground to decline
                    raise
                log.error("Cannot answer the study. %s", describe(error))
                entry = record(home, question, Answer(declined=_LOCAL_PROBLEM))
            if entry.answer.awaits_approval:
                inbox.keep(home, asked)
            message = questions_pb2.Answer(**entry.answer.model_dump(exclude_none=True))
            request = SendAnswerRequest(question=question.id, answer=message, mark=entry.mark)
            if spending := spending_message(spending_of(home)):
                request.spending.CopyFrom(spending)
            self._stub.SendAnswer(request, timeout=CALL_SECONDS)
        if entry.answer.awaits_approval and entry.answer.declined:
            log.info("Told the study: %s", entry.describe())
        elif entry.answer.awaits_approval:
            log.info(
                "A question waits. Review it with `inpp input approve --home %s`.", home.folder
            )
        else:
            self._answered.add(question.id)
            log.info("Answered the study: %s", entry.describe())

    def _head(self) -> str:
        head = self._home.ledger_folder / "head"
        return head.read_text() if head.exists() else ""
