"""Where an owner stands, from its own home alone. Nothing is sent, recorded or charged."""

from collections.abc import Iterator
from typing import Any

from filelock import Timeout
from pydantic import Field

from inpp.disclosures.boxes.owner.advice import advise
from inpp.disclosures.questions.proposals import LIMITS
from inpp.home import declines
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.parties.input.approval import requests
from inpp.parties.input.approval.requests import Request, Rows
from inpp.parties.lifetime import has_daemon
from inpp.privacy.ledger import entries as ledger
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InppError, describe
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
    """`is_outdated` once the study has asked for another release than the one that was declined."""

    topic: ledger.Topic
    time: str
    reason: str
    is_outdated: bool


class Allowance(Value):
    used: int
    most: int


class Overview(Value):
    """`state` and `reason` are what the daemon last reported, and `asks_for` what it last heard.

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
    refusal: str | None = None
    problem: str | None = None
    is_busy: bool = False


def survey(home: OwnerHome) -> Overview:
    """Whatever can be known is given, even with a broken policy or without the table."""
    entries, notices = home.ledger.entries(ledger.Entry), home.sent(ledger.NoticeEntry)
    found: dict[str, Any] = {
        "owner": home.membership.name,
        "study": home.membership.study,
        "address": home.membership.address,
        "daemon_is_running": has_daemon(home.folder),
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
        found["releases_rows"] = requests.releases_rows(home)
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
            topic=entry.topic, time=entry.time, reason=entry.reason, is_outdated=is_outdated
        )


def _add_requests(home: OwnerHome, found: dict[str, Any]) -> None:
    """Into `found` step by step, so that what is known stays if the table cannot be read."""
    standing = {each.topic for each in found["declined"] if not each.is_outdated}
    found["waiting"] = [r for r in requests.open_questions(home) if r.topic not in standing]
    try:
        home.check_schema()
        release = requests.release_state(home)
    except Refusal as refusal:
        found["refusal"], release = str(refusal), requests.ReleaseState()
    found["rows"] = release.rows or requests.rows_of_private_runs(home)
    found["notes"] = release.notes if release.rows else advise(home, home.study)
    misfits = release.misfits
    if misfits is None and not (home.has_withdrawn or "refusal" in found):
        misfits = requests.misfits(home)
    found["misfits"] = [str(misfit) for misfit in misfits or ()]
    if release.request and "release" not in standing:
        found["waiting"].insert(0, release.request)


def _sent(home: OwnerHome) -> Iterator[Sent]:
    confirmed = {receipt.of for receipt in home.sent(ledger.ReceiptEntry)}
    by_kind: dict[str, list[ledger.Entry]] = {}
    for entry in home.sent(ledger.Entry):
        if kind := _kind_of(entry):
            by_kind.setdefault(kind, []).append(entry)
    for kind, (*earlier, last) in by_kind.items():
        is_due = last == home.decision or getattr(last, "concerns_study", False)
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
    """Empty for what only keeps the books, and for an answer that was a no."""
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
            return "summary" if entry.answer.summary else "validation"
    return ""


def _allowances(home: OwnerHome) -> dict[str, Allowance]:
    """By the policy's setting, over all studies, for what it allows at all."""
    policy, answers = home.policy, home.ledger.entries(ledger.AnswerEntry)
    used = {}
    if policy.allows_scoring and home.ledger.entries(ledger.BatchEntry):
        used["max_scores"] = sum(bool(e.counts) for e in home.ledger.entries(ledger.ScoreEntry))
    if policy.pooled_regression:
        used["max_regressions"] = len(home.ledger.entries(ledger.RegressionEntry))
    for topic, is_allowed in (("describe", policy.summaries), ("validate", policy.validation)):
        if is_allowed:
            used[LIMITS[topic]] = len({e.subject for e in answers if e.topic == topic} - {""})
    return {name: Allowance(used=n, most=getattr(policy, name)) for name, n in used.items()}
