"""Answers under differential privacy. The table is read only after the budget and the yes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from inpp.disclosures.questions.coverage import hides_labels
from inpp.disclosures.questions.proposals import Plan, subject_of
from inpp.disclosures.summaries.owner.layout import SummaryLayout
from inpp.disclosures.validation.owner.score_tallies import count_scores, score_spans
from inpp.home import charges
from inpp.home.owner import OwnerHome
from inpp.home.population import (
    batches_in_use,
    hidden_columns,
    read_population,
)
from inpp.models.bundle.archive import Bundle
from inpp.privacy.ledger.entries import ErasureEntry, FreshStartEntry, PeopleEntry
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.storage.arrays import Arrays
from inpp.storage.errors import plural
from inpp.tables import Records, Schema
from inpp.tables.answers import (
    NOISY_RANGES,
    Answer,
    ClassTally,
    Question,
    ScoreTally,
    Summary,
    described_columns,
)
from inpp.tables.tallies import STEPS


@dataclass(frozen=True, eq=False)
class _Draw:
    """What a noisy answer counts. A person adds at most 1 to each of its `tables`, in steps.

    `kept` is stored with the noise, and tells `answer` how the counts were laid out. What release
    0.2 drew lacks it.
    """

    about: object
    what: str
    tables: int
    count: Callable[[Records], np.ndarray]
    kept: Arrays
    answer: Callable[[np.ndarray, float, Arrays], Answer]


def plan_summary(home: OwnerHome, schema: Schema, question: Question, seed: int | None) -> Plan:
    hidden, is_hidden = hidden_columns(home, schema), hides_labels(home, home.cohorts())
    blank = [name for name in schema.names if name in hidden]
    unsaid = {*blank, schema.label} if is_hidden else {*blank}
    columns = [column for column in described_columns(schema) if column.name not in unsaid]
    layout = SummaryLayout(schema, columns, by_outcome=question.by_outcome and not is_hidden)

    def count(records: Records) -> np.ndarray:
        return STEPS * layout.count(records if is_hidden else records.labelled())

    def answer(counts: np.ndarray, noise: float, kept: Arrays) -> Answer:
        by_person = home.ledger.entries(PeopleEntry)[-1].known_by == "person"
        settings = home.policy.disclosed(blank, by_person=by_person)
        histograms = replace(layout, is_former="ranges" not in kept).histograms(counts)
        return Answer(summary=Summary(noise=noise, histograms=histograms, settings=settings))

    about: list[object] = [schema.hash, sorted(unsaid)]
    what = plural(len(columns), "histogram")
    if layout.by_outcome:
        about.append("by outcome")
        what += f", split by {schema.label!r},"
    what += " and the policy's main settings"
    kept = {"ranges": np.array([NOISY_RANGES])}
    draw = _Draw(about, what, max(len(columns), 1), count, kept, answer)
    return _plan(home, schema, question, draw, seed)


def plan_validation(
    home: OwnerHome, question: Question, bundle: Bundle, classes: list[int], seed: int | None
) -> Plan:
    schema, spans = bundle.schema, score_spans(bundle.model, classes)

    def count(records: Records) -> np.ndarray:
        return tally_scores(records.labelled(), bundle, classes, spans)

    def answer(counts: np.ndarray, noise: float, kept: Arrays) -> Answer:
        own = kept["spans"] if "spans" in kept else score_spans(bundle.model, classes, narrow=True)
        tallies = (
            ClassTally(low=low, high=high, positives=positives, negatives=negatives)
            for (low, high), (positives, negatives) in zip(own, counts.tolist(), strict=True)
        )
        return Answer(tally=ScoreTally(noise=noise, classes=(*tallies,)))

    about = question.bundle, classes, hidden_columns(home, schema)
    whom = f"{question.positive!r} and of the rest" if question.positive else "the classes"
    what = f"counts of {whom} in ranges of the model's score"
    draw = _Draw(about, what, len(classes), count, {"spans": spans}, answer)
    return _plan(home, schema, question, draw, seed)


def tally_scores(
    records: Records, bundle: Bundle, classes: list[int], spans: np.ndarray
) -> np.ndarray:
    """(classes, 2, ranges), in steps. For each class, a person's rows weigh at most 1 together."""
    person, codes = records.person_numbers(), records.labels.codes
    chances = bundle.model.predict_any(records.boxes)
    weights = STEPS // np.bincount(person)[person]
    pairs = zip(classes, spans, strict=True)
    return np.array([count_scores(codes == c, chances[:, c], weights, span) for c, span in pairs])


def _plan(
    home: OwnerHome, schema: Schema, question: Question, draw: _Draw, seed: int | None
) -> Plan:
    rho = rho_of(question.guarantee)
    noise = Gaussian.costing(rho, STEPS * math.sqrt(draw.tables))
    subject = f"{question.kind} {subject_of(draw.about, str(question.guarantee), _whom(home))}"
    spread = noise.scale / STEPS
    sentences = [f"It would send {draw.what}. Every count gets noise of about {spread:.1f} people."]
    if charges.paid_for(home, subject):
        sentences.append("The noise has been drawn and paid for already.")
    else:
        budget = replace(charges.budget_of(home), asked_delta=question.guarantee.delta)
        budget.check(noise.rho)
        spent, cap = budget.epsilon(budget.spent() + rho), home.policy.record_epsilon
        sentences.append(
            f"That costs {question.guarantee}, after which ε = {spent:.3g}"
            f"{f' of {cap:g}' if cap else ''} is spent. The noise is drawn only after your yes."
        )
    purpose = "a summary" if question.kind == "describe" else f"validating {question.model}"

    def give() -> Answer:
        if not (paid := charges.paid_for(home, subject)):
            counted = read_population(home, schema).of_all()
            exact = draw.count(counted.records)
            payment = charges.prepare(
                home, counted, subject, purpose, exact, noise, seed, **draw.kept
            )
            home.record(*payment.entries)
            paid = payment.charge
        stored = charges.stored(home, paid)
        return draw.answer((stored["values"] / STEPS).round(3), spread, stored)

    return Plan(subject, sentences, give)


def _whom(home: OwnerHome) -> object:
    """Name the people whom an answer is about. Once that changes, it is drawn and charged anew."""
    erasures = [each for each in home.ledger.entries(ErasureEntry) if not each.keeps_counts]
    starts = [each for each in home.ledger.entries(FreshStartEntry) if each.spent is not None]
    return [*batches_in_use(home)] or [0], len(erasures) + len(starts)
