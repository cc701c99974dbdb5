"""Drawing the two steps' noise, and putting stored draws together as a release."""

from typing import Literal

import numpy as np

from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private import proposals
from inpp.parties.input.private.proposals import TallyProposal
from inpp.parties.input.private.spending import prepare, stored
from inpp.privacy.ledger.entries import ChargeEntry, Entry, TalliesEntry
from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.storage.errors import InputError
from inpp.tables.tallies import ScoreQuestion, Tallies


def approve(home: OwnerHome, shown: TallyProposal, page: str) -> TalliesEntry:
    """The steward's yes to what was shown. It lapses if anything has changed since."""
    with home.lock:
        current = proposals.propose(home, home.study, by_steward=True)
        if current.digest != shown.digest:
            raise InputError(
                "The table, the policy or the request changed while you were reading, so nothing "
                "was approved. Run `inpp input approve` again."
            )
        return record(home, current, approval="manual", page=page)


def record(
    home: OwnerHome,
    proposal: TallyProposal,
    *,
    approval: Literal["manual", "auto"],
    page: str = "",
    seed: int | None = None,
) -> TalliesEntry:
    """Draw D_EN, and record it with its charge and its approval, all or none. Hold the lock."""
    budget, draws = proposals.check(home, proposal), dict(proposal.standing)
    paid: tuple[Entry, ...] = ()
    if counted := proposal.counted:
        exact = Counter.of(counted.records, proposal.layout).columns()
        noise = noise_for(proposal.study.encoding.cost, proposal.layout)[0]
        purpose = "tallies of each column (D_EN)"
        payment = prepare(home, counted, proposal.question, purpose, exact, noise, seed)
        draws[len(budget.charges)], paid = payment.charge, payment.entries
    report = home.ledger.attach(page.encode()) if page else ""
    home.record(*paid, _entry(home, proposal, draws, approval, report))
    return home.sent(TalliesEntry)[-1]


def answer(
    home: OwnerHome, proposal: TallyProposal, asked: np.ndarray, seed: int | None = None
) -> None:
    """Draw D_IN for each approved draw that has none. Hold the lock."""
    layout, answered = proposal.layout, _answers(home)
    question = ScoreQuestion.from_vector(asked, layout)
    noise = noise_for(proposal.study.encoding.cost, layout)[1]
    for place, first in proposals.approved_draws(home, proposal).items():
        if _about(place) not in answered:
            counted = proposal.population.counted(first.batches)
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
    first, second = noise_for(study.encoding.cost, proposal.layout)
    question_size, answer_size = ScoreQuestion.sizes(proposal.layout)
    tallies = Tallies(
        study.schema.hash,
        study.encoding,
        counts=np.array([stored(home, charge)["values"] for charge in draws.values()]),
        scales=np.array([first.scale] * len(draws)),
        questions=np.reshape([each["asked"] for each in answers], (-1, question_size)),
        answers=np.reshape([each["values"] for each in answers], (-1, answer_size)),
        answer_scales=np.array([second.scale] * len(answers)),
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


def _about(place: int) -> str:
    return f"scores of charge {place}"


def _answers(home: OwnerHome) -> dict[str, ChargeEntry]:
    return {charge.question: charge for charge in home.ledger.entries(ChargeEntry)}
