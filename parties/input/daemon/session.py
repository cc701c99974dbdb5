"""One connection of an owner's daemon. It keeps the study's copy equal to what was approved."""

import logging
import math
import queue
import sqlite3
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

import grpc

from inpp.disclosures.boxes.owner import proposals
from inpp.disclosures.boxes.owner.advice import advise
from inpp.disclosures.boxes.owner.reviews import review_objections
from inpp.disclosures.scores.owner import record_score
from inpp.disclosures.tallies.owner import proposals as tally_proposals
from inpp.home import declines
from inpp.home.misfits import fit_objections
from inpp.home.owner import OwnerHome
from inpp.home.partial_files import StillWritten
from inpp.home.population import Population, read_population
from inpp.parties.input import erasure
from inpp.parties.input.continuity import reconcile
from inpp.parties.input.daemon.respondent import Respondent
from inpp.parties.input.daemon.room import RoomWait
from inpp.parties.input.gate import lost_releases
from inpp.parties.input.outbox import Outbox
from inpp.parties.input.private.releasing import TallySender
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.entries import (
    DECISIONS,
    ChargeEntry,
    DeclineEntry,
    ErasureEntry,
    ReleaseEntry,
    WithdrawalEntry,
)
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import is_server_full
from inpp.protocol.client import download_bundle
from inpp.protocol.joining import is_renewal_due
from inpp.protocol.messages import OwnerState, Study
from inpp.protocol.v1.releases_pb2 import Assignment, AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError, describe, is_disk_full
from inpp.storage.space import lacks_room

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_RETRY_SECONDS = 30
_UNFINISHED_SECONDS = 2
_RENEWAL_SECONDS = 3_600  # between tries, since by a wrong clock a renewal is due again at once
# A model that was deleted or held back since it was listed is no reason to dial again.
_PASSING = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)
_LOCAL_PROBLEM = "The owner's daemon has a local problem. Its log gives the cause and the fix."
_WAITS_FOR_ROOM = "Its release is approved, and waits because the computation party's disk is full."


class Session:
    def __init__(self, home: OwnerHome, channel: grpc.Channel, seed: int | None) -> None:
        self._home, self._channel, self._seed = home, channel, seed
        self._outbox = Outbox(home, channel)
        self._news = self._remembered = Assignment()  # the latest, and the latest taken in
        self._held = self._last_withdrawal = ""
        self._decided = 0
        self._retry_at, self._is_table_unfinished = math.inf, False
        self._read: tuple[Changes, Safeguards] | None = None
        self._population: Population | None = None
        self._advice: list[str] = []
        self._erasures = 0
        self._said: set[str] = set()
        self._room, self._waits_for_server = RoomWait(home.folder), False
        self._renew_from = time.monotonic() + _RENEWAL_SECONDS

    def run(self) -> None:
        """Returns only when the certificate is due for renewal. A full disk does not end it."""
        inbox: queue.Queue[Assignment | Exception] = queue.Queue()
        stream = ReleaseServiceStub(self._channel).Attend(AttendRequest())
        threading.Thread(target=_relay, args=(stream, inbox), daemon=True).start()
        self._news = _next_in(inbox, timeout=None)
        log.info("Connected to the study %r.", self._news.study.name)
        while True:
            try:
                return self._follow(inbox)
            except Exception as error:
                if not (is_disk_full(error) or is_server_full(error)):
                    raise
                self._await_room(at_server=is_server_full(error))

    def _await_room(self, *, at_server: bool) -> None:
        """Stay connected meanwhile, so that the operator sees the cause and not an absence."""
        self._room.warn(at_server=at_server)
        if not at_server:
            self._outbox.notify_full_disk()
        time.sleep(self._room.next_seconds())

    def _follow(self, inbox: queue.Queue[Assignment | Exception]) -> None:
        """Act on the study's latest news, and then on each change, here or there."""
        while not inbox.empty():
            self._news = _next_in(inbox, timeout=None)
        study, unscored = self.hear(self._news), list(self._news.models_to_score)
        respondent = Respondent(self._home, self._channel, self._seed)
        seen = settled = ledger = decisions = None
        while True:
            with suppress(queue.Empty):
                self._news = _next_in(inbox, timeout=_TICK_SECONDS)
                study, unscored = self.hear(self._news), list(self._news.models_to_score)
                continue

            # Act only once the files have stood still for a tick: one may be half written.
            files, before = self._home.stamps(), seen
            seen = files
            if files != before:
                continue
            if (written := self._home.ledger_stamps()) != ledger:  # reading it costs more with age
                ledger, decisions = written, self._decisions()
            study = self._home.study  # the steward may have accepted another schema
            asked = study, self._remembered.study, tuple(self._remembered.score_question)
            if is_full := lacks_room(self._home.folder):
                self._room.warn(at_server=False)
            now = (files, asked, is_full, self._held, self._last_withdrawal, decisions)
            if now != settled or time.monotonic() > self._retry_at:
                self.settle(study, files)
                settled = (files, asked, is_full, self._held, self._last_withdrawal, self._decided)
                ledger = None
            if not self._is_table_unfinished:
                while unscored:
                    self._score(study, unscored.pop(0))
                respondent.attend(study, self._remembered.questions)
            if not (is_full or self._waits_for_server):
                self._room.end()
            if time.monotonic() > self._renew_from and is_renewal_due(self._home.membership):
                return

    def hear(self, news: Assignment) -> Study:
        if news.study != self._remembered.study:
            self._home.hear(Study.from_message(news.study))
        self._held, self._last_withdrawal = news.held_digest, news.last_withdrawal
        self._remembered = news
        return self._home.study

    def _decisions(self) -> int:
        try:
            return len(
                self._home.ledger.entries(*DECISIONS, ErasureEntry, ChargeEntry, DeclineEntry)
            )
        except BrokenLedger:
            return -1

    def settle(self, study: Study, files: object) -> None:
        """Bring the computation party up to date, and tell the operator where things stand."""
        self._retry_at, self._is_table_unfinished = math.inf, False
        self._waits_for_server = False
        with self._home.lock:
            if self._decisions() >= 0:
                reconcile(self._home, self._remembered)
                self._deliver_withdrawal()  # no state may be reported before these have arrived
                self._deliver_erasures()
            try:
                state, reason = self._release(study, files), ""
            except StillWritten as error:
                self._await_table(error)
                state, reason = OwnerState.PREPARING, ""
            except Refusal as refusal:
                self._say(logging.WARNING, str(refusal))
                state, reason = OwnerState.REFUSED, str(refusal)
            except grpc.RpcError as error:
                state, reason = OwnerState.BLOCKED, self._why_not_taken(error)
            except Exception as error:
                if is_disk_full(error):
                    raise
                self._say(logging.ERROR, describe(error))
                state, reason = OwnerState.BLOCKED, _LOCAL_PROBLEM
                if isinstance(error, OSError | sqlite3.Error | MemoryError):  # these may pass
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
            if not (self._held or self._is_table_unfinished):
                self._send_again()
            self._advise(study)
            self._decided, self._read, self._population = self._decisions(), None, None
            if self._decided >= 0:
                state, reason = declines.as_reported(self._home, study, state, reason)
                self._outbox.notify(state, reason, self._held)

    def _why_not_taken(self, error: grpc.RpcError) -> str:
        """Give the reason to report for an upload that failed, or raise if it is the connection."""
        if is_server_full(error):
            self._room.warn(at_server=True)
            self._retry_at = time.monotonic() + self._room.next_seconds()
            self._waits_for_server = True
            return _WAITS_FOR_ROOM
        if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
            raise error
        self._say(logging.ERROR, reason := f"The upload was refused. {error.details()}")
        return reason

    def _await_table(self, error: StillWritten) -> None:
        self._say(logging.INFO, str(error))
        self._retry_at, self._is_table_unfinished = time.monotonic() + _UNFINISHED_SECONDS, True

    def _send_again(self) -> None:
        """What the study has lost does not wait for new rows or a new request to be approved."""
        try:
            if entry := lost_releases.send_again(
                self._home, self._outbox, self._remembered.once_held
            ):
                self._held = entry.digest
                log.warning("The study had lost release %s. It was sent again.", entry.digest[:12])
        except StillWritten as error:
            self._await_table(error)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            self._say(logging.WARNING, f"The study's lost release was refused. {error.details()}")
        except Exception as error:
            if is_disk_full(error):
                raise
            self._say(logging.ERROR, describe(error))

    def _advise(self, study: Study) -> None:
        """The same sentence is said again if it ceased to be true in between.

        After an erasure it may speak of other people, though no look found it untrue.
        """
        try:
            advice = advise(self._home, study, self._read, self._population)
            erasures = len(self._home.sent(ErasureEntry))
        except StillWritten as error:
            self._await_table(error)
            return
        except Exception as error:  # as a rule, the very one that stopped the release
            self._say(logging.ERROR, describe(error))
            return
        for sentence in advice:
            if sentence not in self._advice or erasures != self._erasures:
                log.warning("%s", sentence)
        self._advice, self._erasures = advice, erasures

    def _deliver_withdrawal(self) -> None:
        """Even one that a later release followed: it also deletes the models that hold boxes."""
        for entry in self._home.sent(WithdrawalEntry)[-1:]:
            if entry.mark != self._last_withdrawal or (self._held and self._home.has_withdrawn):
                self._outbox.withdraw(entry)
                self._held, self._last_withdrawal = "", entry.mark
            self._outbox.confirm(entry)

    def _deliver_erasures(self) -> None:
        if erasure.due(self._home):
            delivery = erasure.deliver_erasures(self._home, self._channel)
            self._held = delivery.held
            for warning in delivery.warnings:
                self._say(logging.WARNING, warning)

    def _release(self, study: Study, files: object) -> OwnerState:
        home = self._home
        if home.has_withdrawn:
            self._say(logging.INFO, "Withdrawn. `inpp input approve` takes part again.")
            return OwnerState.WITHDRAWN
        home.check_ledger()
        home.check_schema()
        if home.policy.is_federated_only:
            self._say(logging.INFO, "No rows leave. This owner is ready for federated runs.")
            return OwnerState.FEDERATED_ONLY
        if home.policy.is_validation_only:
            self._say(logging.INFO, "No rows leave. This owner is ready to validate models.")
            return OwnerState.VALIDATION_ONLY
        if study.encoding.mechanism.is_tallied:
            return self._tally(study, files)

        proposal = proposals.propose(home, study, self._seed)
        if self._home.stamps() != files:
            return OwnerState.PREPARING
        self._read = proposal.changes, proposal.safeguards
        for note in (
            *proposal.matched.records.notes,
            *proposal.draft.census.sentences(study.encoding.k),
        ):
            self._say(logging.WARNING, note)
        if proposal.policy.approval == "auto":
            if objections := review_objections(home, proposal):
                self._say(logging.WARNING, " ".join([*objections, "It waits for the steward."]))
            else:
                proposals.record(home, proposal, approval="auto")
        if not proposals.is_approved(home, proposal):
            self._say(
                logging.INFO,
                f"Release {proposal.digest[:12]} is ready. "
                f"Review it with `inpp input approve --home {home.folder}`.",
            )
            return OwnerState.AWAITING_APPROVAL
        recorded = home.sent(ReleaseEntry)[-1]
        if self._held != proposal.digest:
            self._outbox.upload(recorded, study.schema)
            self._held = proposal.digest
            log.info("Released %s (%s).", proposal.digest[:12], study.encoding)
        self._outbox.confirm(recorded)  # the receipt may have been lost with a connection
        return OwnerState.RELEASED

    def _tally(self, study: Study, files: object) -> OwnerState:
        proposal = tally_proposals.propose(self._home, study)
        self._population = population = self._read_population(study)
        if self._home.stamps() != files:
            return OwnerState.PREPARING
        how = self._held, self._say, self._seed
        sender = TallySender(self._home, self._outbox, proposal, population, *how)
        try:
            return sender.settle(self._remembered.score_question)
        finally:
            self._held = sender.held

    def _read_population(self, study: Study) -> Population | None:
        """Give None if the table cannot be read. That is said here, and not to the study."""
        try:
            population = read_population(self._home, study.schema)
        except StillWritten as error:
            self._await_table(error)
            return None
        except Exception as error:
            self._say(logging.ERROR, describe(error))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return None
        for note in (*population.records.notes, *fit_objections(population.misfits)):
            self._say(logging.WARNING, note)
        return population

    def _score(self, study: Study, model: str) -> None:
        try:
            _, content = download_bundle(self._channel, model)
            entry = record_score(self._home, study, model, content)
        except grpc.RpcError as error:
            if error.code() not in _PASSING:
                raise
            return
        except Exception as error:
            if is_disk_full(error):
                raise
            log.error("Cannot score %s: %s", model, describe(error))
            return
        self._outbox.score(model, entry)
        log.info("Answered for %s. %s", model, entry.declined or "Only counts left.")

    def _say(self, level: int, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.log(level, "%s", message)


def _next_in(inbox: queue.Queue[Assignment | Exception], timeout: float | None) -> Assignment:
    if isinstance(news := inbox.get(timeout=timeout), Exception):
        raise news
    return news


def _relay(stream: Iterable[Assignment], inbox: queue.Queue[Assignment | Exception]) -> None:
    try:
        for assignment in stream:
            inbox.put(assignment)
        inbox.put(InppError("The computation party closed the connection."))
    except grpc.RpcError as error:
        inbox.put(error)
