"""The owner's daemon. It dials out, and keeps the study's copy equal to what was approved."""

import logging
import queue
import random
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import grpc

from inpp.parties.input import proposals
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.parties.input.scoring import record_score
from inpp.privacy.ledger import BrokenLedger
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import Denied, connect
from inpp.protocol.client import download_bundle
from inpp.protocol.messages import OwnerState, Study
from inpp.protocol.v1.releases_pb2 import Assignment, AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.tables import InppError
from inpp.tables.errors import describe

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 30
_LOCAL_PROBLEM = "The owner's daemon has a local problem. Its log gives the cause and the fix."


def serve(home: OwnerHome, seed: int | None = None) -> None:
    """Run until interrupted or revoked, dialling again whenever the connection is lost."""
    failures = 0
    while True:
        started = time.monotonic()
        try:
            with connect(home.membership) as channel:
                _Session(home, channel, seed).run()
        except Denied:
            raise
        except InppError as error:
            failures = 1 if time.monotonic() - started > _LONGEST_WAIT_SECONDS else failures + 1
            # Jitter keeps the owners of a restarted server from all calling at once.
            wait = min(2 ** min(failures, 10) / 2, _LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1)
            log.warning("%s Trying again in %.1f s.", error, wait)
            time.sleep(wait)


class _Session:
    """One connection."""

    def __init__(self, home: OwnerHome, channel: grpc.Channel, seed: int | None) -> None:
        self._home, self._channel, self._seed = home, channel, seed
        self._outbox = Outbox(home, channel)
        self._table = Path(home.source.path)
        self._held = ""
        self._decided = 0
        self._said: set[str] = set()

    def run(self) -> None:
        inbox: queue.Queue[Assignment | Exception] = queue.Queue()
        stream = ReleaseServiceStub(self._channel).Attend(AttendRequest())
        threading.Thread(target=_relay, args=(stream, inbox), daemon=True).start()

        study: Study | None = None
        unscored: list[str] = []
        seen = settled = None
        while True:
            try:
                news = inbox.get(timeout=_TICK_SECONDS)
                if isinstance(news, Exception):
                    raise news
                if study is None:
                    log.info("Connected to the study %r.", news.study.name)
                study = Study.from_message(news.study)
                self._home.set_study(study)
                self._held, unscored = news.held_digest, list(news.models_to_score)
                continue
            except queue.Empty:
                if study is None:
                    continue

            # Act only once the files have stood still for a tick: one may be half written.
            files, before = self._files(), seen
            seen = files
            if files != before:
                continue
            if (files, study, self._held, self._decisions()) != settled:
                self._settle(study, files)
                settled = (files, study, self._held, self._decided)
            while unscored:
                self._score(study, unscored.pop(0))

    def _files(self) -> list[tuple[int, int, int] | None]:
        stats = [
            path.stat() if path.exists() else None for path in (self._table, self._home.policy_file)
        ]
        return [stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]

    def _decisions(self) -> int:
        try:
            return len(self._home.ledger.entries("release", "withdrawal"))
        except BrokenLedger:
            return -1

    def _settle(self, study: Study, files: object) -> None:
        """Bring the computation party up to date, and tell the operator where things stand."""
        with self._home.lock:
            try:
                state, reason = self._release(study, files), ""
            except Refusal as refusal:
                self._say(logging.WARNING, str(refusal))
                state, reason = OwnerState.REFUSED, str(refusal)
            except grpc.RpcError:
                raise
            except Exception as error:
                self._say(logging.ERROR, describe(error))
                state, reason = OwnerState.BLOCKED, _LOCAL_PROBLEM
            self._decided = self._decisions()
            if self._decided >= 0:
                self._outbox.notify(state, reason)

    def _release(self, study: Study, files: object) -> OwnerState:
        home = self._home
        decision = proposals.standing_decision(home)
        if decision is not None and decision.kind == "withdrawal":
            if self._held or not any(e.body["of"] == decision.number for e in home.sent("receipt")):
                self._outbox.withdraw(decision)
                self._held = ""
            self._say(logging.INFO, "Withdrawn. `inpp input approve` releases again.")
            return OwnerState.WITHDRAWN
        if self._held and self._held not in {e.body["digest"] for e in home.sent("release")}:
            raise BrokenLedger(
                home.ledger.folder, "the study holds a release that it does not list"
            )

        proposal = proposals.propose(home, study, self._seed)
        if self._files() != files:
            return OwnerState.PREPARING
        for note in (
            *proposal.roll.records.notes,
            *proposal.draft.census.sentences(study.encoding.k),
        ):
            self._say(logging.WARNING, note)
        if proposal.policy.approval == "auto":
            proposals.record(home, proposal, approval="auto")
        if not proposals.is_approved(home, proposal):
            self._say(
                logging.INFO,
                f"Release {proposal.digest[:12]} is ready. "
                f"Review it with `inpp input approve --home {home.folder}`.",
            )
            return OwnerState.AWAITING_APPROVAL
        if self._held != proposal.digest:
            self._outbox.upload(home.sent("release")[-1], study.schema)
            self._held = proposal.digest
            log.info("Released %s (%s).", proposal.digest[:12], study.encoding)
        return OwnerState.RELEASED

    def _score(self, study: Study, model: str) -> None:
        _, content = download_bundle(self._channel, model)
        try:
            entry = record_score(self._home, study, model, content)
        except Exception as error:
            log.error("Cannot score %s: %s", model, describe(error))
            return
        self._outbox.score(model, entry)
        log.info("Answered for %s. %s", model, entry.body.get("declined", "Only counts left."))

    def _say(self, level: int, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.log(level, "%s", message)


def _relay(stream: Iterable[Assignment], inbox: queue.Queue[Assignment | Exception]) -> None:
    try:
        for assignment in stream:
            inbox.put(assignment)
        inbox.put(InppError("The computation party closed the connection."))
    except grpc.RpcError as error:
        inbox.put(error)
