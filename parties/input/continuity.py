"""Holding a home to what its study remembers, and going on when the ledger cannot be restored."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
    name_marks,
    release_mark,
    run_mark,
    told_in,
)
from inpp.privacy.noise.budget import Costs
from inpp.privacy.noise.cost import epsilon_of, rho_of
from inpp.privacy.policy import Policy
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.client import ask_study
from inpp.protocol.messages import read_spending
from inpp.protocol.v1.releases_pb2 import Assignment
from inpp.storage.errors import InppError
from inpp.storage.files import sync_folder
from inpp.tables.guarantee import Guarantee


def marks_in(home: OwnerHome, remembered: Assignment) -> list[str]:
    """Give what the study remembers, and so the ledger must know."""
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
    """What a fresh start gives up: the marks `forgone`. A ledger that verifies `is_kept`.

    Everyone would be taken to have `spent` that ρ. It is the whole cap unless the cost `is_known`.
    """

    forgone: tuple[str, ...]
    is_kept: bool
    spent: float
    is_known: bool

    def epsilon(self, policy: Policy) -> float:
        return round(epsilon_of(self.spent, policy.delta), 3)


def remembered_by_study(home: OwnerHome, seconds: float = CALL_SECONDS) -> Assignment | None:
    """Ask the study what it has had. Gives None if it cannot be asked."""
    with suppress(InppError), connect(home.membership) as channel:
        return ask_study(channel, seconds)
    return None


def find_loss(home: OwnerHome) -> Loss | None:
    """Say what starting afresh would give up, or None if the ledger is sound."""
    # A study that cannot be asked now tells the daemon later, which then stops again.
    memories = [remembered_by_study(each) for each in home.studies()]
    for each, remembered in zip(home.studies(), memories, strict=True):
        if remembered:
            each.expect(marks_in(each, remembered))
            with suppress(BrokenLedger):
                reconcile(each, remembered)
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
    was_told = any(each and each.highest_costs for each in memories)
    is_known = None not in memories and (was_told or not home.expected)
    if not is_known and (cap := home.policy.cap):
        spent = max(spent, rho_of(cap))
    return Loss(tuple(forgone), is_kept, spent, is_known)


def start_afresh(folder: Path, loss: Loss, by: str) -> Path | None:
    """Go on in spite of `loss`. Returns where a broken ledger was put. No daemon may be running."""
    home, aside = OwnerHome(folder), None
    with home.lock:
        if not loss.is_kept:
            if home.ledger_folder.exists():
                aside = home.ledger_folder.rename(folder / f"ledger-broken-{secrets.token_hex(4)}")
                sync_folder(folder)
            Ledger.create(home.ledger_folder)
        home.record(FreshStartEntry(forgone=loss.forgone, spent=loss.spent), by=by)
    return aside


def describe_loss(loss: Loss, policy: Policy) -> str:
    """Tell a steward what starting afresh would risk."""
    said = [
        "The ledger is kept, but is behind." if loss.is_kept else "A new ledger begins.",
        f"It will not know of {name_marks(loss.forgone) or 'what was sent before'}.",
    ]
    if not policy.is_capped:
        said.append(
            "Rows that it does not know will be grouped again. Whoever has kept their earlier "
            "boxes, as the computation party may have even after a withdrawal, can intersect them "
            "with the new ones, and so narrow a record down to fewer than k. Hidden labels are "
            "drawn again, which spends their epsilon twice, and the count of scores may start "
            "again."
        )
    if policy.is_capped and not loss.is_known:
        said.append(
            "The study could not say what was spent, and an unknown cost counts as the whole "
            f"cap of {policy.record_epsilon:g}: nothing more can be asked. If the study is "
            "only unreachable, say no, and run this again when it is back."
        )
    elif spent := loss.epsilon(policy):
        said.append(
            f"The budget is not refilled: everyone is taken to have spent ε = {spent:g}, the "
            "most that the study or this home knows of. No earlier draw of noise is sent again."
        )
    said.append(
        "People who were erased since are no longer kept out. A backup of the ledger avoids "
        "all this."
    )
    return " ".join(said)
