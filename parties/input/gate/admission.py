"""The checks that every request passes, in order, before anything of it is in the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic

from inpp.disclosures.kind import Asked, Cost, Kind, P, Proposal, Quota, T
from inpp.disclosures.plans import grants
from inpp.disclosures.plans.grants import Grant
from inpp.disclosures.tallies.owner.draws import promised
from inpp.home import declines
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.home.partial_files import StillWritten
from inpp.privacy.ledger.entries import DeclineEntry, Entry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError, plural
from inpp.storage.notes import Note


@dataclass(frozen=True)
class Verdict(Generic[P]):
    """What became of a request. It has an `entry` to send, or else it `waits` for the steward.

    The steward may have said `no`. `reasons` say why the policy alone did not do, and stay at home.
    With a `grant`, the steward said yes ahead, to a plan.
    """

    proposal: P
    entry: Entry | None = None
    waits: bool = False
    no: DeclineEntry | None = None
    reasons: tuple[str, ...] = ()
    grant: Grant | None = None


def examine(home: OwnerHome, kind: Kind[T, P], asked: Asked[T]) -> P:
    """Give the proposal that meets a request, or raise `Refusal`. Nothing is recorded."""
    with home.lock:
        home.check_ledger()
        home.check_schema()
        # Approving a release is how a steward takes part again.
        if home.has_withdrawn and not (asked.by_steward and kind.topic == declines.RELEASE):
            raise Refusal("The owner has withdrawn from the study.", code="withdrawn")
        kind.check_setting(home.policy)
        proposal = kind.propose(home, asked)
        if kind.quota:
            _check_quota(home, kind.quota, proposal)
        if cost := proposal.cost:
            _check_budget(home, cost)
        return proposal


def judge(home: OwnerHome, kind: Kind[T, P], asked: Asked[T]) -> Verdict[P]:
    """Examine a request, and say whether it needs the steward. Nothing is recorded."""
    with home.lock:
        proposal = examine(home, kind, asked)
        recorded = proposal.recorded()
        no = declines.standing(home, kind.topic, kind.request(asked.terms).key)
        # A no to a release leaves the one that was approved: `withdraw` takes that back.
        if no and not (recorded and kind.topic == declines.RELEASE):
            return Verdict(proposal, waits=True, no=no)
        if recorded or proposal.is_approved:
            return Verdict(proposal, recorded)
        if grant := grants.unused(home, kind.grant_for(asked.terms)):
            return Verdict(proposal, grant=grant)
        if home.policy.approval == "manual":
            return Verdict(proposal, waits=True)
        objections = tuple(proposal.objections())
        return Verdict(proposal, waits=bool(objections), reasons=objections)


def admit(home: OwnerHome, kind: Kind[T, P], asked: Asked[T]) -> Verdict[P]:
    """Record what the policy or an earlier yes allows, with nobody there to ask.

    If the table stops it, the request waits. To the study, that looks like any other wait.
    """
    with home.lock:
        files = home.stamps()
        verdict = judge(home, kind, asked)
        if verdict.entry or verdict.waits:
            return verdict
        try:
            entries = [*verdict.proposal.commit("manual" if verdict.grant else "auto")]
        except Refusal:
            raise
        except InputError as error:
            return replace(verdict, waits=True, reasons=(Note(str(error), error.code),))
        if files != home.stamps():
            sign = "it changed while it was read"
            raise StillWritten("The table or the policy", sign, "It is read again.")
        if not verdict.grant:
            return replace(verdict, entry=_append(home, verdict.proposal, entries))
        entries[-1] = entries[-1].model_copy(update={"under": verdict.grant.key})
        _append(home, verdict.proposal, entries, verdict.grant.by)
        return admit(home, kind, asked)  # which now finds the steward's yes in the ledger


def approve(
    home: OwnerHome, kind: Kind[T, P], asked: Asked[T], digest: str, by: str
) -> Entry | None:
    """Record a steward's yes to what `digest` names. It lapses if anything has changed since."""
    with home.lock:
        entry = confirm(home, examine(home, kind, asked), digest, by)
        declines.take_back(home, kind.topic, by)
        return entry


def confirm(home: OwnerHome, proposal: Proposal, digest: str, by: str) -> Entry | None:
    """Record a proposal if it is still the one that was shown. Hold the lock since making it."""
    if proposal.digest != digest:
        raise InputError(
            "The table, the policy or the request changed while you were reading, so nothing was "
            "approved. Run `inpp input approve` again.",
            code="changed",
        )
    return proposal.recorded() or _append(home, proposal, proposal.commit("manual"), by)


def record_once(home: OwnerHome, entry: Entry) -> Entry:
    """Give the ledger's entry for a reply. It is a new one unless the last says just the same."""
    return home.repeated_by(entry) or home.record(entry)[0]


def _append(
    home: OwnerHome, proposal: Proposal, entries: Sequence[Entry], by: str = ""
) -> Entry | None:
    """Record a proposal's entries, all or none, and give the one that is to be sent."""
    if not entries:
        return None
    if len(entries) == 1 and (same := _earlier(home, entries[0])):
        return same
    recorded = home.record(*entries, by=by)[-1]
    proposal.tidy()
    return recorded


def _earlier(home: OwnerHome, entry: Entry) -> Entry | None:
    if entry.number:
        return entry
    return None if entry.about is None else home.repeated_by(entry)


def _check_quota(home: OwnerHome, quota: Quota, proposal: Proposal) -> None:
    used, most = quota.used(home), getattr(home.policy, quota.setting)
    if proposal.subject not in used and len(used) >= most:
        raise Refusal(
            f"The owner's `{quota.setting}` allows {plural(most, *quota.nouns)}, and none is left. "
            "Ask the steward to raise it.",
            code="quota",
        )


def _check_budget(home: OwnerHome, cost: Cost) -> None:
    """Refuse a cost that would leave too little for what another study has been promised."""
    owed = [charge for other in home.other_studies() for charge in promised(other)]
    budget = replace(budget_of(home, *owed), asked_delta=cost.delta)
    try:
        budget.check(cost.rho, cost.batches)
    except Refusal as refusal:
        shared = " The owner's other studies spend from the same budget."
        raise Refusal(f"{refusal}{shared if home.other_studies() else ''}", code="budget") from None
