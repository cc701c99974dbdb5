"""Drawing the two steps' noise, and putting stored draws together as a release."""

from typing import Literal

import numpy as np

from inpp.disclosures.tallies.owner import proposals
from inpp.disclosures.tallies.owner.proposals import TallyProposal
from inpp.home.charges import prepare, stored
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, Population, read_population
from inpp.privacy.ledger.entries import ChargeEntry, Entry, TalliesEntry
from inpp.privacy.noise.gaussian import Gaussian
from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.storage.errors import InputError
from inpp.tables.tallies import ScoreQuestion, Tallies


def approve(home: OwnerHome, digest: str, page: str, adding: Adding | None = None) -> TalliesEntry:
    """Record the steward's yes to what `digest` names. It lapses if anything has changed since."""
    with home.lock:
        proposal = proposals.propose(home, home.study, by_steward=True, adding=adding)
        population = read_population(home, proposal.study.schema)
        if proposal.digest(home.recipient, population) != digest:
            raise InputError(
                "The table, the policy or the request changed while you were reading, so nothing "
                "was approved. Run `inpp input approve` again."
            )
        return record(home, proposal, population, approval="manual", page=page)


def check_nobody_has_gone(home: OwnerHome, proposal: TallyProposal, population: Population) -> None:
    unseen = {
        batch for charge in proposals.unseen_draws(home, proposal) for batch in charge.batches
    }
    if unseen & {*population.recorded_batch[population.gone].tolist()}:
        raise InputError(
            "The stored tallies count someone who is no longer in the table, so they go to no "
            "study anew. Run `inpp input erase` first."
        )


def record(
    home: OwnerHome,
    proposal: TallyProposal,
    population: Population,
    *,
    approval: Literal["manual", "auto"],
    page: str = "",
    seed: int | None = None,
) -> TalliesEntry:
    """Draw D_EN, and record it with its charge and its approval, all or none. Hold the lock."""
    budget, draws = proposals.check(home, proposal), dict(proposal.standing)
    check_nobody_has_gone(home, proposal, population)
    paid: tuple[Entry, ...] = ()
    if counted := proposal.counted(population):
        exact = Counter.of(counted.records, proposal.layout).columns()
        noise = noise_for(proposal.cost, proposal.layout)[0]
        purpose = "tallies of each column (D_EN)"
        payment = prepare(home, counted, proposal.question, purpose, exact, noise, seed)
        if proposal.cost != proposal.study.encoding.cost:
            payment = payment.reduced_to(proposal.cost)
        draws[len(budget.charges)], paid = payment.charge, payment.entries
    report = home.ledger.attach(page.encode()) if page else ""
    home.record(*paid, _entry(home, proposal, draws, approval, report))
    return home.sent(TalliesEntry)[-1]


def answer(
    home: OwnerHome,
    proposal: TallyProposal,
    population: Population,
    asked: np.ndarray,
    seed: int | None = None,
) -> None:
    """Draw D_IN for each approved draw that has none. Hold the lock."""
    layout, answered = proposal.layout, _answers(home)
    question = ScoreQuestion.from_vector(asked, layout)
    for place, first in proposals.approved_draws(home, proposal).items():
        if _about(place) not in answered:
            counted, noise = population.of_batches(first.batches), _noises(proposal, first)[1]
            exact = Counter.of(counted.records, layout).scores(question)
            purpose = "a tally of Model 1's scores (D_IN)"
            paid = prepare(home, counted, _about(place), purpose, exact, noise, seed, asked=asked)
            home.record(*paid.entries)


def in_force(home: OwnerHome, proposal: TallyProposal) -> TalliesEntry | None:
    """What the study should hold: the approved draws that were not erased, with their answers."""
    if not (draws := proposals.approved_draws(home, proposal)):
        return None
    last = home.sent(TalliesEntry)[-1]
    if (entry := _entry(home, proposal, draws, last.approval, last.report)).file != last.file:
        home.record(entry)
    return home.sent(TalliesEntry)[-1]


def _entry(
    home: OwnerHome,
    proposal: TallyProposal,
    draws: dict[int, ChargeEntry],
    approval: Literal["manual", "auto"],
    report: str,
) -> TalliesEntry:
    study, answered = proposal.study, _answers(home)
    answers = [stored(home, answered[_about(p)]) for p in draws if _about(p) in answered]
    noises = {place: _noises(proposal, charge) for place, charge in draws.items()}
    question_size, answer_size = ScoreQuestion.sizes(proposal.layout)
    tallies = Tallies(
        study.schema.hash,
        study.encoding,
        counts=np.array([stored(home, charge)["values"] for charge in draws.values()]),
        scales=np.array([first.scale for first, _ in noises.values()]),
        questions=np.reshape([each["asked"] for each in answers], (-1, question_size)),
        answers=np.reshape([each["values"] for each in answers], (-1, answer_size)),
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


def _noises(proposal: TallyProposal, first: ChargeEntry) -> tuple[Gaussian, Gaussian]:
    return noise_for(first.reduced_to or proposal.study.encoding.cost, proposal.layout)


def _about(place: int) -> str:
    return f"scores of charge {place}"


def _answers(home: OwnerHome) -> dict[str, ChargeEntry]:
    return {charge.question: charge for charge in home.ledger.entries(ChargeEntry)}
