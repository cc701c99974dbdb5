"""Drawing the two steps' noise, and putting stored draws together as a release."""

from collections.abc import Iterator, Sequence

import numpy as np

from inpp.disclosures.tallies.owner import proposals
from inpp.disclosures.tallies.owner.proposals import TallyProposal
from inpp.home.charges import prepare, stored
from inpp.home.owner import OwnerHome
from inpp.home.population import Population
from inpp.privacy.ledger.entries import Approval, ChargeEntry, Entry, TalliesEntry
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.tallies import Tallies, TallyLayout, earlier


def check_nobody_has_gone(home: OwnerHome, proposal: TallyProposal, population: Population) -> None:
    unseen = {
        batch for charge in proposals.unseen_draws(home, proposal) for batch in charge.batches
    }
    if unseen & {*population.recorded_batch[population.gone].tolist()}:
        raise InputError(
            "The stored tallies count someone who is no longer in the table, so they go to no "
            "study anew. Run `inpp input erase` first."
        )


def draw_first(
    home: OwnerHome,
    proposal: TallyProposal,
    population: Population,
    *,
    approval: Approval,
    page: str = "",
    seed: int | None = None,
) -> list[Entry]:
    """Draw the first upload, and give its charge and its approval to record. Hold the lock."""
    draws = dict(proposal.standing)
    check_nobody_has_gone(home, proposal, population)
    paid: tuple[Entry, ...] = ()
    if counted := proposal.counted(population):
        exact = Counter.of(counted.records, proposal.layout).columns()
        noise = noise_for(proposal.cost, proposal.layout)[0]
        purpose = "tallies of each column (D_EN)"
        payment = prepare(home, counted, proposal.question, purpose, exact, noise, seed)
        if proposal.cost != proposal.study.encoding.cost:
            payment = payment.reduced_to(proposal.cost)
        draws[len(home.ledger.entries(ChargeEntry))], paid = payment.charge, payment.entries
    report = home.ledger.attach(page.encode()) if page else ""
    return [*paid, _entry(home, proposal, draws, approval, report)]


def draw_second(
    home: OwnerHome,
    proposal: TallyProposal,
    population: Population,
    asked: np.ndarray,
    seed: int | None = None,
) -> Iterator[ChargeEntry]:
    """Draw the second upload for each approved first that has none. Hold the lock."""
    layout, answered = proposal.layout, _answers(home)
    question = earlier.read_question(asked, layout)
    asked = question.to_vector()
    for place, first in proposals.approved_draws(home, proposal).items():
        if _about(place) not in answered:
            counted = population.of_batches(first.batches)
            noise = _noises(first, proposal.study.encoding, layout)[1]
            exact = Counter.of(counted.records, layout).sums(question)
            purpose = "sums of columns and of their products (D_IN)"
            paid = prepare(home, counted, _about(place), purpose, exact, noise, seed, asked=asked)
            yield paid.charge


def in_force(
    home: OwnerHome, proposal: TallyProposal, drawn: Sequence[ChargeEntry] = ()
) -> TalliesEntry | None:
    """Give what the study should hold: the approved draws that stand, with their answers.

    `drawn` are answers that are yet to be recorded. So is the entry, if it is not the last one.
    """
    if not (draws := proposals.approved_draws(home, proposal)):
        return None
    last = home.sent(TalliesEntry)[-1]
    entry = _entry(home, proposal, draws, last.approval, last.report, drawn)
    return last if entry.file == last.file else entry


def unanswered(home: OwnerHome, proposal: TallyProposal) -> bool:
    answered = _answers(home)
    return any(_about(place) not in answered for place in proposals.approved_draws(home, proposal))


def promised(home: OwnerHome) -> list[ChargeEntry]:
    """Give what the second uploads that this study's approval covers will yet be charged."""
    if not isinstance(last := home.decision, TalliesEntry):
        return []
    charges, answered = home.ledger.entries(ChargeEntry), _answers(home)
    layout, owed = TallyLayout(last.study_schema), []
    for place in last.draws:
        if _about(place) not in answered:
            second = _noises(charges[place], last.encoding, layout)[1]
            owed.append(charges[place].model_copy(update={"rho": second.rho}))
    return owed


def _entry(
    home: OwnerHome,
    proposal: TallyProposal,
    draws: dict[int, ChargeEntry],
    approval: Approval,
    report: str,
    drawn: Sequence[ChargeEntry] = (),
) -> TalliesEntry:
    study, answered = proposal.study, _answers(home) | {each.question: each for each in drawn}
    answers = [stored(home, answered[_about(p)]) for p in draws if _about(p) in answered]
    noises = {
        place: _noises(charge, study.encoding, proposal.layout) for place, charge in draws.items()
    }
    questions, sums = earlier.stack([(a["asked"], a["values"]) for a in answers], proposal.layout)
    tallies = Tallies(
        study.schema.hash,
        study.encoding,
        counts=np.array([stored(home, charge)["values"] for charge in draws.values()]),
        scales=np.array([first.scale for first, _ in noises.values()]),
        questions=questions,
        answers=sums,
        answer_scales=np.array([noises[p][1].scale for p in draws if _about(p) in answered]),
    )
    return TalliesEntry(
        file=home.ledger.attach(tallies.to_bytes()),
        report=report,
        schema=study.schema.to_toml(),
        encoding=study.encoding,
        draws=tuple(draws),
        answers=len(answers),
        approval=approval,
    )


def _noises(first: ChargeEntry, asked: Encoding, layout: TallyLayout) -> tuple[Gaussian, Gaussian]:
    """Give a draw's noises. D_IN gets what its D_EN left of the cost, whatever today's share is."""
    cost = first.reduced_to or asked.cost
    return noise_for(cost, layout, round(1 - first.rho / rho_of(cost), 2))


def _about(place: int) -> str:
    return f"scores of charge {place}"


def _answers(home: OwnerHome) -> dict[str, ChargeEntry]:
    return {charge.question: charge for charge in home.ledger.entries(ChargeEntry)}
