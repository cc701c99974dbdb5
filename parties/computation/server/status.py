"""Where the study stands."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from operator import itemgetter

from inpp.models.bundle.card import Contribution
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.server.disks import FullDisks
from inpp.parties.computation.store import catalogue, files, spending
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState, encoding_message, spending_message
from inpp.protocol.v1.study_pb2 import Party, ReleaseSummary, Status
from inpp.protocol.versions import PROTOCOL

_UNCONFIRMED = "Restored from a backup. Run `inpp compute confirm` or `inpp compute revoke`."
_AWAITED = "Restored from a backup. Nothing of it is used until its daemon connects, or it submits."
_OUTDATED = "Its last call came from an older inpp. It must upgrade."
_OF_A_PARTY = (
    *("id", "name", "role", "state", "reason"),
    *("revoked", "confirmed", "awaited", "holder", "protocol"),
)
_REDIAL_SECONDS = 35  # a daemon waits up to 30 between tries


class Attendance:
    """Which owners' daemons are connected, and which a full disk holds up."""

    def __init__(self, disks: FullDisks) -> None:
        self.disks = disks
        self._streams: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._started, self._left = time.monotonic(), dict[str, float]()

    def __contains__(self, name: object) -> bool:
        return self._streams[str(name)] > 0

    def expects(self, name: str) -> bool:
        """Whether it is connected, or has yet to dial again after a cut or the server's start."""
        since = time.monotonic() - self._left.get(name, self._started)
        return name in self or since < _REDIAL_SECONDS

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        with self._lock:
            self._streams[name] += 1
        try:
            yield
        finally:
            with self._lock:
                self._streams[name] -= 1
                self._left[name] = time.monotonic()


def status(home: ComputeHome, attendance: Attendance) -> Status:
    study, parties = home.study, []
    stored = home.database.query_at_once(("owner", "contribution", "received"), "releases")
    held = {row["owner"]: _summary(row["contribution"], row["received"]) for row in stored}
    totals = home.database.query("SELECT labeller, sum(records) FROM submissions GROUP BY 1")
    sets = {row[0]: row[1] for row in totals}
    spent, declined = spending.by_owner(home), _waiting_questions(home)
    latest = "parties WHERE id IN (SELECT max(id) FROM parties GROUP BY name)"
    for row in sorted(home.database.query_at_once(_OF_A_PARTY, latest), key=itemgetter("id")):
        party = Party(
            name=row["name"],
            role=row["role"],
            state="revoked",
            spending=spending_message(spent.get(row["name"])),
        )
        if not row["revoked"]:
            party.state = row["state"]
            party.reason = " ".join([row["reason"], *declined.get(party.name, ())]).strip()
            party.connected, party.label_sets = party.name in attendance, sets.get(party.name, 0)
            party.protocol = row["protocol"] if row["holder"] else 0
            takes_part = party.role == Role.INPUT and party.state != OwnerState.WITHDRAWN
            if not row["confirmed"]:
                party.state, party.reason = "unconfirmed", _UNCONFIRMED
            elif takes_part and (why := attendance.disks.why_blocked(row["id"])):
                party.state, party.reason = OwnerState.BLOCKED, why
            elif row["awaited"]:
                party.reason = _AWAITED
            elif 0 < party.protocol < PROTOCOL:
                party.reason = _OUTDATED
        if party.name in held:
            party.release.CopyFrom(held[party.name])
        parties.append(party)
    return Status(
        study=study.name,
        encoding=encoding_message(study.encoding),
        parties=parties,
        jobs=queue.list_jobs(home),
        models=catalogue.list_models(home),
        warnings=[*attendance.disks.warnings(), *map(str, files.disagreements(home))],
        protocol=PROTOCOL,
        plan=home.database.query("SELECT plan FROM study")[0][0],
    )


def _waiting_questions(home: ComputeHome) -> dict[str, list[str]]:
    """Describe each owner's questions that wait. A declined one does, for a change of mind."""
    said = defaultdict(list)
    for owner, model, declined in home.database.query(
        "SELECT owner, model, json_extract(answer, '$.declined') FROM questions "
        "WHERE is_open AND answer NOTNULL ORDER BY kind"
    ):
        what = f"The validation of {model}" if model else "Its summary"
        said[owner].append(declined or f"{what} waits for its steward's approval.")
    return said


@lru_cache(maxsize=4_096)  # with many owners, making these anew would be most of a call's work
def _summary(stored: str, received: str) -> ReleaseSummary:
    contribution = Contribution.model_validate_json(stored)
    return ReleaseSummary(
        **contribution.model_dump(exclude={"owner", "encoding"}),
        encoding=encoding_message(contribution.encoding),
        received=received,
    )
