"""Holding a home to what its study remembers, and going on when the ledger cannot be restored."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import grpc

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.chain import BrokenLedger, Ledger
from inpp.privacy.ledger.entries import (
    FreshStartEntry,
    ReceiptEntry,
    ReturnEntry,
    WithdrawalEntry,
)
from inpp.privacy.ledger.expected import (
    answer_mark,
    cost_in,
    cost_mark,
    erasure_mark,
    release_mark,
    run_mark,
    told_in,
)
from inpp.privacy.noise.budget import Costs
from inpp.privacy.noise.cost import rho_of
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.messages import read_spending
from inpp.protocol.v1.releases_pb2 import Assignment, AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError
from inpp.storage.files import sync_folder
from inpp.tables.guarantee import Guarantee


def ask_study(channel: grpc.Channel, seconds: float = CALL_SECONDS) -> Assignment:
    stream = ReleaseServiceStub(channel).Attend(AttendRequest(), timeout=seconds)
    try:
        return next(stream)
    finally:
        stream.cancel()


def marks_in(home: OwnerHome, remembered: Assignment) -> list[str]:
    """What the study remembers, and so the ledger must know."""
    digests = filter(None, (*remembered.once_held, remembered.held_digest))
    runs = (run_mark(job, home.recipient) for job in remembered.runs_joined)
    others = *map(erasure_mark, remembered.erasures), *map(answer_mark, remembered.answers)
    told = filter(None, map(read_spending, remembered.highest_costs))
    costs = (cost_mark(each.epsilon, each.delta) for each in told if each.epsilon)
    return [*map(release_mark, digests), *runs, *others, *costs]


def reconcile(home: OwnerHome, remembered: Assignment) -> None:
    """Take in what the study remembers. It can only ever stop things from leaving.

    A withdrawal that the ledger lacks was made after this copy of the home, and stands, unless the
    study holds a release again, which a steward must have approved since.
    """
    with home.lock:
        home.expect(marks_in(home, remembered))
        mark, own = remembered.last_withdrawal, home.sent(WithdrawalEntry)
        if not mark or any(each.mark == mark for each in own):
            return
        delivered = {receipt.of for receipt in home.sent(ReceiptEntry)}
        is_on_its_way = own and own[-1].number not in delivered
        if not (home.has_withdrawn or is_on_its_way):
            ended = [ReturnEntry()] if remembered.held_digest else []
            home.record(WithdrawalEntry(reported=mark), *ended)


class Loss(NamedTuple):
    """`forgone` marks what has left, and would stay unknown. A ledger that verifies `is_kept`.

    Everyone would be taken to have `spent` that ρ. It is the whole cap unless the cost `is_known`.
    """

    forgone: tuple[str, ...]
    is_kept: bool
    spent: float
    is_known: bool


def remembered_by_study(home: OwnerHome, seconds: float = CALL_SECONDS) -> Assignment | None:
    """Ask the study what it has had. Gives None if it cannot be asked."""
    with suppress(InppError), connect(home.membership) as channel:
        return ask_study(channel, seconds)
    return None


def find_loss(home: OwnerHome) -> Loss | None:
    """Say what starting afresh would give up, or None if the ledger is sound."""
    # A study that cannot be asked now tells the daemon later, which then stops again.
    if remembered := remembered_by_study(home):
        home.expect(marks_in(home, remembered))
        with suppress(BrokenLedger):
            reconcile(home, remembered)
    try:
        own, forgone, is_kept = Costs.of(home.ledger.verify()).most, home.unaccounted(), True
    except BrokenLedger:
        own, forgone, is_kept = 0.0, sorted(home.expected), False
    if is_kept and not forgone:
        return None

    told = [
        rho_of(Guarantee.model_construct(epsilon=epsilon, delta=delta))
        for epsilon, delta in filter(None, map(told_in, home.expected))
    ]
    spent = max([own + sum(map(cost_in, forgone)), *told])
    is_known = remembered is not None and bool(remembered.highest_costs or not home.expected)
    if not is_known and (cap := home.policy.cap):
        spent = max(spent, rho_of(cap))
    return Loss(tuple(forgone), is_kept, spent, is_known)


def start_afresh(folder: Path, loss: Loss) -> Path | None:
    """Go on in spite of `loss`. Returns where a broken ledger was put. No daemon may be running."""
    home, aside = OwnerHome(folder), None
    with home.lock:
        if not loss.is_kept:
            if home.ledger_folder.exists():
                aside = home.ledger_folder.rename(folder / f"ledger-broken-{secrets.token_hex(4)}")
                sync_folder(folder)
            Ledger.create(home.ledger_folder)
        home.record(FreshStartEntry(forgone=loss.forgone, spent=loss.spent))
    return aside
