"""What a request for tallies would read and cost. No noise is drawn here."""

import hashlib
from dataclasses import dataclass, replace

from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private.people import Counted, Population, read_population
from inpp.parties.input.private.spending import budget_for, budget_of
from inpp.privacy.ledger.entries import ChargeEntry, ErasureEntry, TalliesEntry
from inpp.privacy.noise.budget import Budget
from inpp.privacy.noise.tallies import noise_for
from inpp.privacy.policy import Policy
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError
from inpp.storage.values import canonical_json
from inpp.tables.tallies import TallyLayout


@dataclass(frozen=True, eq=False)
class TallyProposal:
    """`standing` are the draws that already answer the `question`, by their places among the
    charges. `counted` are the people whom none of them covers, and who would be drawn for.
    """

    study: Study
    policy: Policy
    population: Population
    question: str
    standing: dict[int, ChargeEntry]
    counted: Counted | None
    digest: str

    @property
    def layout(self) -> TallyLayout:
        return TallyLayout(self.study.schema)

    @property
    def rho(self) -> float:
        """Of both steps."""
        return sum(noise.rho for noise in noise_for(self.study.encoding.cost, self.layout))


def propose(home: OwnerHome, study: Study, *, by_steward: bool = False) -> TallyProposal:
    """Only a steward adds people to those who were counted. Raises `Refusal`."""
    with home.lock:
        (policy := home.policy).check(study.encoding, study.schema)
        population = read_population(home, study.schema, anew=by_steward)
        cost, hidden = study.encoding.cost, population.hidden
        question = f"tallies {_digest(study.schema.hash, cost.epsilon, cost.delta, hidden)}"
        standing = {
            place: charge
            for place, charge in _standing_draws(home, question).items()
            if {*charge.batches} <= {*population.batches}
        }
    covered = {batch for charge in standing.values() for batch in charge.batches}
    uncovered = [batch for batch in population.batches_left if batch not in covered]
    newcomers = not population.batches or (by_steward and population.uncounted > 0)
    counted = None
    if uncovered or newcomers:
        counted = population.counted(uncovered, newcomers=newcomers)
    elif not standing:
        raise InputError(
            "Everyone who was counted has been erased. Once the table has new people, run "
            "`inpp input approve`."
        )
    people = counted and [counted.batches, counted.digest()]
    digest = _digest(home.recipient, question, [*standing], people, policy.model_dump(mode="json"))
    return TallyProposal(study, policy, population, question, standing, counted, digest)


def with_ledger(home: OwnerHome, recorded: TallyProposal) -> TallyProposal:
    """A proposal once it has been recorded, without reading the table again."""
    return replace(recorded, standing=_standing_draws(home, recorded.question), counted=None)


def _standing_draws(home: OwnerHome, question: str) -> dict[int, ChargeEntry]:
    """By their places among the charges. One that read a batch of an erased person is gone."""
    erasures = home.ledger.entries(ErasureEntry)
    return {
        place: charge
        for place, charge in enumerate(home.ledger.entries(ChargeEntry))
        if charge.question == question
        and not any(e.number > charge.number and {*e.batches} & {*charge.batches} for e in erasures)
    }


def approved_draws(home: OwnerHome, proposal: TallyProposal) -> dict[int, ChargeEntry]:
    """The standing draws that this study may have."""
    approved = last.draws if isinstance(last := home.decision, TalliesEntry) else ()
    return {place: charge for place, charge in proposal.standing.items() if place in approved}


def is_pending(home: OwnerHome, proposal: TallyProposal) -> bool:
    return bool(proposal.counted) or approved_draws(home, proposal) != proposal.standing


def check(home: OwnerHome, proposal: TallyProposal) -> Budget:
    """Raise unless a pending proposal may be approved. Returns the budget before its cost."""
    population, approved = proposal.population, approved_draws(home, proposal)
    again = [b for p, c in proposal.standing.items() if p not in approved for b in c.batches]
    if {*again} & {*population.recorded_batch[population.gone].tolist()}:
        raise InputError(
            "The stored tallies count someone who is no longer in the table, so they go to no "
            "study anew. Run `inpp input erase` first."
        )
    if not (counted := proposal.counted):
        return budget_of(home)
    (budget := budget_for(home, counted)).check(proposal.rho, counted.batches)
    return budget


def _digest(*parts: object) -> str:
    return hashlib.sha256(canonical_json(parts)).hexdigest()
