"""What a request for tallies would draw and cost. It follows from the ledger, and from no row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inpp.disclosures.kind import digest_of
from inpp.home.charges import budget_of, usable_charges
from inpp.home.owner import OwnerHome
from inpp.home.population import (
    Adding,
    Counted,
    Population,
    batches_in_use,
    hidden_columns,
)
from inpp.privacy.ledger.entries import ChargeEntry, ErasureEntry, TalliesEntry
from inpp.privacy.noise.budget import Budget
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.tallies import noise_for
from inpp.privacy.policy import Policy
from inpp.protocol.messages import Study
from inpp.tables.guarantee import Guarantee
from inpp.tables.tallies import TallyLayout

_LEAST_RECOUNT = 0.2  # of the request's cost. With less, one site's noise would drown the others.


@dataclass(frozen=True, eq=False)
class TallyProposal:
    """What a request for tallies would draw.

    `standing` are the draws that already answer the `question`, by their places among the
    charges. One more is drawn, at `cost`, for the `batches` that they lack and any that it is
    `adding`.
    """

    study: Study
    policy: Policy
    hidden: tuple[str, ...]
    question: str
    standing: dict[int, ChargeEntry]
    batches: tuple[int, ...]
    adding: Adding | None
    cost: Guarantee

    @property
    def layout(self) -> TallyLayout:
        return TallyLayout(self.study.schema)

    @property
    def is_drawn(self) -> bool:
        return bool(self.batches or self.adding)

    @property
    def rho(self) -> float:
        """Of both steps."""
        return sum(noise.rho for noise in noise_for(self.cost, self.layout))

    @property
    def payers(self) -> tuple[int, ...] | None:
        """The batches whose budget bounds the draw, or None if that is the dearest of all."""
        return self.batches if self.adding in (None, Adding.NEW_PEOPLE) else None

    def counted(self, population: Population) -> Counted | None:
        """Give the people who would be drawn for."""
        if self.adding:
            return population.adding(self.adding, self.batches)
        if self.batches and not self.standing:
            return population.of_all()
        return population.of_batches(self.batches) if self.batches else None

    def digest(self, recipient: str, population: Population) -> str:
        """Name all that a steward's yes is about."""
        counted = self.counted(population)
        people = counted and [counted.batches, counted.digest(), str(self.adding), str(self.cost)]
        settings = self.policy.model_dump(mode="json")
        return digest_of(recipient, self.question, [*self.standing], people, settings)


def propose(
    home: OwnerHome, study: Study, *, by_steward: bool = False, adding: Adding | None = None
) -> TallyProposal:
    """Work out the draw, or raise `Refusal`. A steward's for every batch adds the uncounted."""
    with home.lock:
        policy = home.policy
        policy.check(study.encoding, study.schema)
        asked, hidden = study.encoding.cost, hidden_columns(home, study.schema)
        question = f"tallies {digest_of(study.schema.hash, asked.epsilon, asked.delta, hidden)}"
        in_use, budget = batches_in_use(home, study.schema), budget_of(home)
        if not in_use:
            adding = Adding.EVERYONE
        standing = {} if adding == Adding.EVERYONE else _standing_draws(home, question, in_use)

    covered = {batch for charge in standing.values() for batch in charge.batches}
    batches = tuple(batch for batch in in_use if batch not in covered)
    if by_steward and not (adding or standing):
        adding = Adding.UNCOUNTED
    proposal = TallyProposal(study, policy, hidden, question, standing, batches, adding, asked)
    if any(charge.question == question for charge in budget.charges):
        return replace(proposal, cost=recount_cost(budget, asked, proposal.payers) or asked)
    return proposal


def recount_cost(
    budget: Budget, asked: Guarantee, batches: Sequence[int] | None = None
) -> Guarantee | None:
    """Give what counting again would cost: what is asked, or what is left, if that is enough."""
    left = budget.left(batches)
    if left >= rho_of(asked):
        return asked
    if left < _LEAST_RECOUNT * rho_of(asked):
        return None
    return Guarantee.of(budget.epsilon(left, up=False), budget.delta)


def _standing_draws(home: OwnerHome, question: str, in_use: range) -> dict[int, ChargeEntry]:
    """Give the draws that answer a question, by place. An erasure ends its batch's."""
    erasures = home.ledger.entries(ErasureEntry)
    return {
        place: charge
        for place, charge in usable_charges(home).items()
        if charge.question == question
        and {*charge.batches} <= {*in_use}
        and not any(e.number > charge.number and {*e.batches} & {*charge.batches} for e in erasures)
    }


def approved_draws(home: OwnerHome, proposal: TallyProposal) -> dict[int, ChargeEntry]:
    """Give the standing draws that this study may have."""
    approved = last.draws if isinstance(last := home.decision, TalliesEntry) else ()
    return {place: charge for place, charge in proposal.standing.items() if place in approved}


def unseen_draws(home: OwnerHome, proposal: TallyProposal) -> list[ChargeEntry]:
    """Give the standing draws that were made for another study, and never approved for this."""
    seen = {place for entry in home.sent(TalliesEntry) for place in entry.draws}
    return [charge for place, charge in proposal.standing.items() if place not in seen]


def is_pending(home: OwnerHome, proposal: TallyProposal) -> bool:
    return proposal.is_drawn or approved_draws(home, proposal) != proposal.standing
