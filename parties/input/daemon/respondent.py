"""The daemon's part in questions and scores: it puts each open one to the gate."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial

import grpc

from inpp.disclosures.kind import Asked
from inpp.disclosures.questions.proposals import answer_entry
from inpp.disclosures.registry import KINDS
from inpp.disclosures.scores.owner import SCORES, ScoreRequest
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.home.partial_files import STILL_WRITTEN
from inpp.parties.input.daemon.journal import Journal
from inpp.parties.input.gate import inbox
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.protocol.client import download_bundle, download_fold
from inpp.protocol.messages import read_value
from inpp.protocol.v1 import questions_pb2
from inpp.protocol.v1.releases_pb2 import Assignment
from inpp.storage.errors import InputError
from inpp.storage.files import stamp
from inpp.tables.answers import Answer, Question

_RETRY_SECONDS, _UNFINISHED_SECONDS = 30, 2
# A model that was deleted or held back since it was listed is no reason to dial again.
_PASSING = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)
_UNKNOWN = "The owner's inpp does not know this kind of question. It needs an upgrade."


class Respondent:
    def __init__(self, home: OwnerHome, channel: grpc.Channel, seed: int | None) -> None:
        self._home, self._channel, self._seed = home, channel, seed
        self._gate, self._log = Gate(home, channel), Journal(home)
        self._answered: set[str] = set()
        self._looked_at: object = None
        self._retry_at = math.inf

    def attend(self, news: Assignment) -> None:
        """Answer what is open. What waits is tried again when the home's files change."""
        home = self._home
        questions = [each for each in news.questions if each.id not in self._answered]
        models = [each for each in news.models_to_score if each not in self._answered]
        is_open = questions or models
        written = stamp(home.ledger_folder / "head")
        grounds = is_open and (questions, models, home.study, home.stamps(), written)
        if grounds == self._looked_at and time.monotonic() < self._retry_at:
            return
        self._looked_at, self._retry_at = grounds, math.inf
        for question in questions:
            self._attempt(partial(self._answer, question))
        for model in models:  # oldest first, so that the steward sees the latest
            self._attempt(partial(self._score, model))
        still_open = {each.kind for each in questions if each.id not in self._answered}
        if {*models} - self._answered:
            still_open.add(SCORES.topic)
        for topic in {kind.topic for kind in KINDS.values()} - still_open - {declines.RUNS}:
            inbox.discard(home, topic)

    def _attempt(self, respond: Callable[[], None]) -> None:
        try:
            respond()
        except (BrokenLedger, InputError) as error:
            self._log.once(logging.ERROR, f"Cannot answer the study yet. {error}")
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        except grpc.RpcError as error:
            if error.code() not in _PASSING:
                raise
            self._log.once(logging.WARNING, f"Cannot answer the study yet. {error.details()}")
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _answer(self, message: questions_pb2.Question) -> None:
        question = read_value(Question, message, "The study's question")
        if question.kind not in KINDS or KINDS[question.kind].terms is not Question:
            self._gate.tell(answer_entry(question, Answer(declined=_UNKNOWN)), question.id)
            self._answered.add(question.id)
            return
        bundle = download_fold(self._channel, question.id) if question.bundle else b""
        self._put(question.kind, Asked(question, bundle, self._seed), question.id)

    def _score(self, model: str) -> None:
        _, bundle = download_bundle(self._channel, model)
        self._put("scores", Asked(ScoreRequest(model=model), bundle), model)

    def _put(self, name: str, asked: Asked[Question] | Asked[ScoreRequest], to: str) -> None:
        reply = self._gate.answer(name, asked, to)
        if reply.waits:
            self._log.ask_steward(KINDS[name].request(asked.terms).what, reply.problems)
            if any(getattr(each, "code", "") == STILL_WRITTEN for each in reply.problems):
                self._retry_at = time.monotonic() + _UNFINISHED_SECONDS
            return
        for problem in reply.problems:
            self._log.write(logging.ERROR, f"Cannot answer the study. {problem}")
        self._answered.add(to)
        self._log.write(logging.INFO, f"Answered the study: {reply.entry.describe()}")
