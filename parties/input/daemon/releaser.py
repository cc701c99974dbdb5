"""Keeping the study's copy of an owner's release equal to what the steward has approved."""

import logging
import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import numpy as np

from inpp.disclosures.kind import Asked
from inpp.disclosures.releases.advice import advise
from inpp.disclosures.releases.kinds import release_kind
from inpp.disclosures.releases.proposals import ReleaseProposal
from inpp.disclosures.tallies.owner.kind import SECOND_UPLOAD, TALLIES, SecondQuestion
from inpp.home import declines
from inpp.home.misfits import fit_objections
from inpp.home.owner import OwnerHome
from inpp.home.partial_files import StillWritten
from inpp.parties.input.continuity import reconcile
from inpp.parties.input.daemon.journal import Journal
from inpp.parties.input.daemon.room import RoomWait
from inpp.parties.input.gate import erasures, lost_releases
from inpp.parties.input.gate.admission import admit
from inpp.parties.input.gate.dispatch import LOCAL_PROBLEM, Gate
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import (
    DECISIONS,
    ChargeEntry,
    DeclineEntry,
    Entry,
    ErasureEntry,
    Released,
    WithdrawalEntry,
)
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import is_server_full
from inpp.protocol.messages import OwnerState, Study
from inpp.protocol.v1.releases_pb2 import Assignment
from inpp.storage.errors import describe, is_disk_full

_RETRY_SECONDS = 30
_UNFINISHED_SECONDS = 2
_WAITS_FOR_ROOM = "Its release is approved, and waits because the computation party's disk is full."


class Releaser:
    """Sends one study its release. `settled_on` are the `grounds` on which it last acted."""

    def __init__(
        self, home: OwnerHome, channel: grpc.Channel, seed: int | None, room: RoomWait
    ) -> None:
        self._home, self._channel, self._seed, self._room = home, channel, seed, room
        self._gate, self._log = Gate(home, channel), Journal(home)
        self._news = Assignment()
        self._held = self._last_withdrawal = ""
        self._retry_at = math.inf
        self._advice, self._erasures = list[str](), 0
        self._proposal: ReleaseProposal | None = None
        self.settled_on: object = None
        self.is_table_unfinished = self.waits_for_server = False

    def hear(self, news: Assignment) -> None:
        if news.study != self._news.study:
            self._home.hear(Study.from_message(news.study))
        self._news, self._held, self._last_withdrawal = news, news.held_digest, news.last_withdrawal

    def grounds(self, study: Study | None = None) -> object:
        """Give all but the table and the policy that decides what the study should hold."""
        asked = study or self._home.study, self._news.study, tuple(self._news.score_question)
        return asked, self._held, self._last_withdrawal, self._decisions()

    @property
    def is_retry_due(self) -> bool:
        return time.monotonic() > self._retry_at

    def settle(self) -> None:
        """Bring the computation party up to date, and tell the operator where things stand."""
        self._retry_at, self._proposal = math.inf, None
        self.is_table_unfinished = self.waits_for_server = False
        with self._home.lock:
            study = self._home.study
            if self._decisions() is not None:
                reconcile(self._home, self._news)
                self._deliver_withdrawal()  # no state may be reported before these have arrived
                self._deliver_erasures()
            state, reason = self._try_release(study)
            if not (self._held or self.is_table_unfinished):
                self._send_again()
            with self._at_home():
                self._advise(study)
            self.settled_on, self._proposal = self.grounds(study), None
            if self._decisions() is not None:
                state, reason = declines.as_reported(self._home, study, state, reason)
                self._gate.notify(state, reason, self._held)

    def _decisions(self) -> int | None:
        """Count the entries that may change what is due, or give None if the ledger is broken."""
        try:
            kinds = *DECISIONS, ErasureEntry, ChargeEntry, DeclineEntry
            return len(self._home.ledger.entries(*kinds))
        except BrokenLedger:
            return None

    def _try_release(self, study: Study) -> tuple[OwnerState, str]:
        try:
            return self._release(study), ""
        except StillWritten as error:
            self._await_table(error)
            return OwnerState.PREPARING, ""
        except Refusal as refusal:
            self._log.once(logging.WARNING, str(refusal))
            return OwnerState.REFUSED, str(refusal)
        except grpc.RpcError as error:
            return OwnerState.BLOCKED, self._why_not_taken(error)
        except Exception as error:
            if is_disk_full(error):
                raise
            self._log.once(logging.ERROR, describe(error))
            if isinstance(error, OSError | sqlite3.Error | MemoryError):  # these may pass
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            return OwnerState.BLOCKED, LOCAL_PROBLEM

    def _release(self, study: Study) -> OwnerState:
        home = self._home
        if home.has_withdrawn:
            self._log.once(logging.INFO, "Withdrawn. `inpp input approve` takes part again.")
            return OwnerState.WITHDRAWN
        home.check_ledger()
        home.check_schema()
        if home.policy.is_federated_only:
            self._log.once(logging.INFO, "No rows are sent. It is ready for federated runs.")
            return OwnerState.FEDERATED_ONLY
        if home.policy.is_validation_only:
            self._log.once(logging.INFO, "No rows are sent. It is ready to validate models.")
            return OwnerState.VALIDATION_ONLY

        kind = release_kind(study)
        if kind is TALLIES:  # what was approved goes first, since what is asked anew may be refused
            self._send(self._approved_tallies(study))
        verdict = admit(home, kind, Asked(study, seed=self._seed))
        self._proposal = proposal = verdict.proposal
        with self._at_home():
            reading = proposal.reading()
            for note in (*reading.notes, *fit_objections(reading.misfits), *proposal.warnings()):
                self._log.once(logging.WARNING, note)
        if verdict.waits:
            self._log.ask_steward(kind.request(study).what, verdict.reasons)
            return OwnerState.AWAITING_APPROVAL
        self._send(verdict.entry)
        return OwnerState.RELEASED

    def _approved_tallies(self, study: Study) -> Entry | None:
        """Give them with their second upload, or without it if that cannot be drawn now."""

        def admit_with(vector: np.ndarray) -> Entry | None:
            asked = Asked(SecondQuestion(study, vector), seed=self._seed)
            verdict = admit(self._home, SECOND_UPLOAD, asked)
            for reason in verdict.reasons:
                self._log.once(logging.WARNING, f"{reason} The second upload waits.")
            return verdict.entry

        if self._held and self._news.score_question:
            with self._at_home():
                if entry := admit_with(np.array(self._news.score_question)):
                    return entry
        return admit_with(np.empty(0))

    def _send(self, recorded: Entry | None) -> None:
        if not isinstance(recorded, Released):
            return
        if self._held != recorded.digest:
            self._gate.upload(recorded)
            self._held = recorded.digest
            self._log.write(logging.INFO, f"Released {recorded.describe()}")
        self._gate.confirm(recorded)  # the receipt may have been lost with a connection

    @contextmanager
    def _at_home(self) -> Iterator[None]:
        """Log what goes wrong with the table. It never changes the state that the study is told."""
        try:
            yield
        except StillWritten as error:
            self._await_table(error)
        except Exception as error:
            if is_disk_full(error) or isinstance(error, grpc.RpcError):
                raise
            self._log.once(logging.ERROR, describe(error))
            self._retry_at = min(self._retry_at, time.monotonic() + _RETRY_SECONDS)

    def _await_table(self, error: StillWritten) -> None:
        self._log.once(logging.INFO, str(error))
        self._retry_at, self.is_table_unfinished = time.monotonic() + _UNFINISHED_SECONDS, True

    def _why_not_taken(self, error: grpc.RpcError) -> str:
        """Give the reason to report for an upload that failed, or raise if it is the connection."""
        if is_server_full(error):
            self._room.warn(at_server=True)
            self._retry_at = time.monotonic() + self._room.next_seconds()
            self.waits_for_server = True
            return _WAITS_FOR_ROOM
        if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
            raise error
        reason = f"The upload was refused. {error.details()}"
        self._log.once(logging.ERROR, reason)
        return reason

    def _send_again(self) -> None:
        """Send what the study has lost, without waiting for anything new to be approved."""
        try:
            with self._at_home():
                if entry := lost_releases.send_again(self._home, self._gate, self._news.once_held):
                    self._held = entry.digest
                    said = f"The study had lost release {entry.digest[:12]}. It was sent again."
                    self._log.write(logging.WARNING, said)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            said = f"The study's lost release was refused. {error.details()}"
            self._log.once(logging.WARNING, said)

    def _advise(self, study: Study) -> None:
        """Log advice that is new, or that may speak of other people since an erasure."""
        advice = self._proposal.advice() if self._proposal else advise(self._home, study)
        erased = len(self._home.ledger.entries(ErasureEntry))
        for sentence in advice:
            if sentence not in self._advice or erased != self._erasures:
                self._log.write(logging.WARNING, sentence)
        self._advice, self._erasures = advice, erased

    def _deliver_withdrawal(self) -> None:
        """Send the last, even if a release followed: it also deletes the models that hold boxes."""
        for entry in self._home.sent(WithdrawalEntry)[-1:]:
            if entry.mark != self._last_withdrawal or (self._held and self._home.has_withdrawn):
                self._gate.withdraw()
                self._held, self._last_withdrawal = "", entry.mark
            self._gate.confirm(entry)

    def _deliver_erasures(self) -> None:
        if erasures.due(self._home):
            delivery = erasures.deliver_erasures(self._home, self._channel)
            self._held = delivery.held
            for warning in delivery.warnings:
                self._log.once(logging.WARNING, warning)
