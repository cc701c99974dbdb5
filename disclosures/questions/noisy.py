"""Answers under differential privacy. The table is read only after the budget and the yes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from inpp.disclosures import in_short
from inpp.disclosures.kind import Asked, Cost, digest_of
from inpp.disclosures.questions.proposals import AnswerProposal
from inpp.home import charges
from inpp.home.owner import OwnerHome
from inpp.home.population import batches_in_use, read_population
from inpp.privacy.ledger.entries import (
    Approval,
    ChargeEntry,
    Entry,
    ErasureEntry,
    FreshStartEntry,
    PeopleEntry,
)
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.rendering.blocks import Block
from inpp.storage.arrays import Arrays
from inpp.tables import Records
from inpp.tables.answers import Answer, NoisyCounts, Question
from inpp.tables.tallies import STEPS


class Drawn(NamedTuple):
    """Noisy counts and their standard deviation, in people, and what was `kept` with them."""

    counts: np.ndarray
    noise: float
    kept: Arrays
    by_person: bool

    def as_counts(self) -> Answer:
        return Answer(counts=NoisyCounts(noise=self.noise, values=self.counts.ravel().tolist()))


@dataclass(frozen=True, eq=False)
class Counting:
    """What a noisy answer counts. A person adds at most `STEPS` to each of its `tables`.

    `about` is all else that decides the counts, and `what` names them for a steward. `kept` is
    stored with the noise, and tells `answer` how the counts were laid out. Release 0.2 kept none.
    """

    about: object
    what: str
    purpose: str
    tables: float
    count: Callable[[Records], np.ndarray]
    answer: Callable[[Drawn], Answer] = Drawn.as_counts
    kept: Arrays = field(default_factory=dict)
    share: float = 1.0  # of the question's cost


class NoisyAnswer(AnswerProposal):
    protection = in_short.NOISY

    def __init__(self, home: OwnerHome, asked: Asked[Question], counting: Counting) -> None:
        question = asked.terms
        about = digest_of(counting.about, str(question.guarantee), _whom(home))
        super().__init__(home, question, f"{question.kind} {about}")
        self._counting, self._seed = counting, asked.seed
        sensitivity = STEPS * math.sqrt(counting.tables)
        self._noise = Gaussian.costing(counting.share * rho_of(question.guarantee), sensitivity)
        self._paid = charges.paid_for(home, self.subject)

    @property
    def cost(self) -> Cost | None:
        return None if self._paid else Cost(self._noise.rho, self._question.delta)

    def objections(self) -> list[str]:
        return charges.cap_objections(self._home)

    def known_answer(self) -> Answer | None:
        return self._answer_from(self._paid) if self._paid else None

    def blocks(self) -> list[Block]:
        spread, guarantee = self._noise.scale / STEPS, self._question.guarantee
        sent = f"It would send {self._counting.what}. "
        sent += f"Every count gets noise of about {spread:.1f} people."
        if self._paid:
            return [sent, "The noise has been drawn and paid for already."]
        budget = replace(charges.budget_of(self._home), asked_delta=guarantee.delta)
        spent, cap = (
            budget.epsilon(budget.spent() + rho_of(guarantee)),
            budget.policy.record_epsilon,
        )
        return [
            sent,
            f"That costs {guarantee}, after which ε = {spent:.3g}{f' of {cap:g}' if cap else ''} "
            "is spent. The noise is drawn only after your yes.",
        ]

    def commit(self, approval: Approval) -> list[Entry]:
        if self._paid:
            return [self._entry(self._answer_from(self._paid))]
        home, counting = self._home, self._counting
        counted = read_population(home, home.study.schema).of_all()
        exact = counting.count(counted.records)
        payment = charges.prepare(
            home,
            counted,
            self.subject,
            counting.purpose,
            exact,
            self._noise,
            self._seed,
            **counting.kept,
        )
        return [*payment.entries, self._entry(self._answer_from(payment.charge, payment.batch))]

    def _answer_from(self, paid: ChargeEntry, new: Sequence[PeopleEntry] = ()) -> Answer:
        kept = charges.stored(self._home, paid)
        batch = [*self._home.ledger.entries(PeopleEntry), *new][paid.batches[-1]]
        counts, spread = (kept["values"] / STEPS).round(3), self._noise.scale / STEPS
        return self._counting.answer(Drawn(counts, spread, kept, batch.known_by == "person"))


def _whom(home: OwnerHome) -> object:
    """Name the people whom an answer is about. Once that changes, it is drawn and charged anew."""
    erasures = [each for each in home.ledger.entries(ErasureEntry) if not each.keeps_counts]
    starts = [each for each in home.ledger.entries(FreshStartEntry) if each.spent is not None]
    batches = batches_in_use(home, home.study.schema)
    return [*batches] or [batches.start], len(erasures) + len(starts)
