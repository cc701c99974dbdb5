"""Where an owner stands, from its own home alone. Nothing is sent, recorded or charged."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from filelock import Timeout
from pydantic import Field

from inpp.disclosures.kind import Request
from inpp.disclosures.registry import KINDS
from inpp.disclosures.releases.advice import advise
from inpp.disclosures.releases.proposals import Reading, Rows
from inpp.disclosures.tallies.owner.kind import counted_rows
from inpp.home import declines
from inpp.home.charges import budget_of
from inpp.home.misfits import leaving_misfits
from inpp.home.outcomes import outcome_notes
from inpp.home.owner import OwnerHome
from inpp.home.population import batches_in_use, read_population
from inpp.parties.input.gate import erasures
from inpp.parties.input.steward import requests
from inpp.parties.lifetime import has_daemon, is_connected
from inpp.privacy.ledger import entries as ledger
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import InppError, describe
from inpp.storage.notes import Note
from inpp.storage.space import lacks_room
from inpp.storage.values import Value
from inpp.tables.guarantee import Spending

_PATIENCE_SECONDS = 10


class Sent(Value):
    """The latest of `times` entries of one kind. It `is_on_its_way` until it is confirmed."""

    kind: str
    times: int
    entry: int
    time: str
    what: str
    is_on_its_way: bool


class Declined(Value):
    """A steward's no. It `is_outdated` once the study has asked for another release."""

    topic: str
    what: str
    time: str
    reason: str
    is_outdated: bool


class Allowance(Value):
    of: str
    used: int
    most: int


class Overview(Value):
    """Where an owner stands in one study.

    `state` and `reason` are what the daemon last reported, and `asks_for` what it last heard.
    `actions` are the commands that the `notes` call for.
    `refusal` says why the request cannot be met, and `problem` what stops the table from being
    read. While the daemon `is_busy`, neither is known, nor `waiting` and `rows`.
    """

    owner: str
    study: str
    address: str
    daemon_is_running: bool
    table: str | None
    state: str | None
    reason: str
    has_withdrawn: bool
    sent: list[Sent]
    other_studies: list[str]
    declined: tuple[Declined, ...] = ()
    approval: str | None = None
    releases_rows: bool = True
    spending: Spending | None = None
    allowances: dict[str, Allowance] = Field(default_factory=dict)
    asks_for: str | None = None
    waiting: tuple[Request, ...] = ()
    misfits: tuple[str, ...] = ()
    rows: Rows | None = None
    notes: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    refusal: str | None = None
    problem: str | None = None
    is_busy: bool = False
    is_connected: bool = False


def survey(home: OwnerHome) -> Overview:
    """Give whatever can be known, even with a broken policy or without the table."""
    entries, notices = home.ledger.entries(ledger.Entry), home.sent(ledger.NoticeEntry)
    found: dict[str, Any] = {
        "owner": home.membership.name,
        "study": home.membership.study,
        "address": home.membership.address,
        "daemon_is_running": has_daemon(home.folder),
        "is_connected": is_connected(home.study_folder),
        "table": home.table_path and str(home.table_path),
        "state": notices[-1].state if notices else None,
        "reason": notices[-1].reason if notices else "",
        "has_withdrawn": home.has_withdrawn,
        "sent": list(_sent(home)),
        "other_studies": sorted({e.study for e in entries if e.recipient != home.recipient}),
    }
    try:
        home.check_ledger()
        found["approval"], found["allowances"] = home.policy.approval, _allowances(home)
        found["releases_rows"] = home.policy.releases_rows and not home.has_withdrawn
        found["spending"] = budget_of(home).spending()
        found["asks_for"] = str(home.study.encoding) if home.has_heard_of_study else None
        with home.lock.acquire(timeout=_PATIENCE_SECONDS):
            found["declined"] = list(_declined(home))
            if home.has_heard_of_study:
                _add_requests(home, found)
    except Timeout:
        found["is_busy"] = True
    except (InppError, OSError) as error:
        found["problem"] = describe(error)
    if lacks_room(home.folder):
        found["problem"] = "The disk is full, so nothing new can be sent. Free some space."
    return Overview(**found)


def _declined(home: OwnerHome) -> Iterator[Declined]:
    for entry in requests.declined(home):
        is_outdated = entry.topic == "release" and entry.request != declines.request_of(home.study)
        yield Declined(
            topic=entry.topic,
            what=requests.topics()[entry.topic],
            time=entry.time,
            reason=entry.reason,
            is_outdated=is_outdated,
        )


def _add_requests(home: OwnerHome, found: dict[str, Any]) -> None:
    """Fill `found` step by step, so that what is known stays if the table cannot be read."""
    found["waiting"] = [r for r in requests.in_inbox(home) if not requests.is_declined(home, r)]
    try:
        home.check_schema()
        release = requests.propose_release(home)
    except Refusal as refusal:
        found["refusal"], release = str(refusal), None
    if release:
        reading = release.reading()
        found["rows"], misfits = release.rows(), reading.misfits
        notes = [*reading.notes, *release.advice()]
        for request in requests.release_request(home, release):
            if not requests.is_declined(home, request):
                found["waiting"].insert(0, request)
    else:
        found["rows"], notes = _rows_of_private_runs(home), advise(home, home.study)
        misfits = []
        if not (home.has_withdrawn or "refusal" in found):
            with suppress(Refusal):
                misfits = read_table(home, home.study).misfits
    if not home.has_withdrawn:
        notes = [*notes, *outcome_notes(home)]
    found["notes"], found["misfits"] = notes, [str(misfit) for misfit in misfits]
    found["actions"] = [note.action for note in notes if isinstance(note, Note) and note.action]


def _rows_of_private_runs(home: OwnerHome) -> Rows | None:
    """Account for the rows of an owner that releases none, once a run has counted its people."""
    schema = home.study.schema
    if home.has_withdrawn or not (home.policy.federated and batches_in_use(home, schema)):
        return None
    population = read_population(home, schema)
    return counted_rows(population, population.batch >= 0)


def read_table(home: OwnerHome, study: Study) -> Reading:
    """Read the table as a run or an answer would, whether or not anything may be released."""
    policy, schema = home.policy, study.schema
    if policy.is_capped or study.encoding.mechanism.reads_row_by_row:
        population = read_population(home, schema)
        records, hidden = population.records, population.hidden
    else:
        matched, safeguards = home.read_matched(schema, policy, home.cohorts())
        records, hidden = matched.records, safeguards.never_release
    return Reading(len(records), [*records.notes], leaving_misfits(records, schema, hidden, policy))


def _sent(home: OwnerHome) -> Iterator[Sent]:
    confirmed = {receipt.of for receipt in home.sent(ledger.ReceiptEntry)}
    by_kind: dict[str, list[ledger.Entry]] = {}
    for entry in home.ledger.entries(ledger.Entry):
        is_erasure = isinstance(entry, ledger.ErasureEntry) and entry.concerns(home.recipient)
        if (is_erasure or entry.recipient == home.recipient) and (kind := _kind_of(entry)):
            by_kind.setdefault(kind, []).append(entry)
    for kind, (*earlier, last) in by_kind.items():
        is_due = last == home.decision or last in erasures.due(home)
        is_learned = bool(getattr(last, "reported", ""))
        yield Sent(
            kind=kind,
            times=len(earlier) + 1,
            entry=last.number,
            time=last.time,
            what=last.describe(),
            is_on_its_way=is_due and not is_learned and last.number not in confirmed,
        )


def _kind_of(entry: ledger.Entry) -> str:
    """Name an entry's kind. It is empty for what only keeps the books, and for a no."""
    match entry:
        case ledger.ReleaseEntry() | ledger.TalliesEntry() | ledger.RegressionEntry():
            return entry.KIND
        case ledger.WithdrawalEntry() | ledger.ErasureEntry():
            return entry.KIND
        case ledger.KeyEntry():
            return "key for labellers"
        case ledger.ScoreEntry() if entry.counts:
            return "score"
        case ledger.RunEntry() if entry.plan:
            return "federated run"
        case ledger.AnswerEntry() if entry.answer.has_figures:
            return requests.topics().get(entry.topic, entry.topic).removeprefix("a ")
    return ""


def _allowances(home: OwnerHome) -> dict[str, Allowance]:
    """Give each quota by its setting, over all studies, for what the policy allows at all."""
    found = {}
    for kind in KINDS.values():
        is_allowed = not kind.setting or getattr(home.policy, kind.setting)
        if (quota := kind.quota) and is_allowed and quota.applies(home):
            used, most = len(quota.used(home)), getattr(home.policy, quota.setting)
            found[quota.setting] = Allowance(of=quota.nouns[1], used=used, most=most)
    return found
