"""Answers under differential privacy. Nothing of the rows shapes them but the noisy counts."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.sites.score_tallies import count_scores, score_spans
from inpp.parties.input.evidence.people import hides_labels
from inpp.parties.input.evidence.plans import Plan, subject_of
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private import spending
from inpp.parties.input.private.people import Counted, read_population
from inpp.privacy.evidence.cells import count_cells
from inpp.privacy.ledger.entries import ChargeEntry, ErasureEntry
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.storage.errors import plural
from inpp.tables import Records, Schema
from inpp.tables.answers import (
    Answer,
    ClassTally,
    Histogram,
    Question,
    ScoreTally,
    Summary,
    described_columns,
    noisy_ranges,
)
from inpp.tables.tallies import STEPS


def plan_summary(home: OwnerHome, schema: Schema, question: Question, seed: int | None) -> Plan:
    population, is_hidden = read_population(home, schema), hides_labels(home, home.cohorts())
    counted, blank = population.counted(), [n for n in schema.names if n in population.hidden]
    unsaid = {*blank, *[schema.label] * is_hidden}
    columns = [column for column in described_columns(schema) if column.name not in unsaid]
    found = count_cells(counted.records if is_hidden else counted.records.labelled(), schema)
    parts = [np.add.reduceat(found[c.name], [*noisy_ranges(c), c.cells]) for c in columns]
    settings = home.policy.disclosed(blank, by_person=counted.records.people is not None)

    def answer(counts: np.ndarray, noise: float) -> Answer:
        pieces = np.split(counts, np.cumsum([len(part) for part in parts]))
        histograms = (
            Histogram(column=column.name, counts=piece.tolist())
            for column, piece in zip(columns, pieces, strict=False)
        )
        return Answer(summary=Summary(noise=noise, histograms=(*histograms,), settings=settings))

    exact = STEPS * np.concatenate([np.arange(0), *parts])
    about = schema.hash, sorted(unsaid)
    what = f"{plural(len(columns), 'histogram')} and the policy's main settings"
    return _plan(home, counted, question, about, what, exact, max(len(columns), 1), answer, seed)


def plan_validation(
    home: OwnerHome, question: Question, bundle: Bundle, classes: list[int], seed: int | None
) -> Plan:
    population = read_population(home, bundle.schema)
    counted, spans = population.counted(), score_spans(bundle.model, classes)

    def answer(counts: np.ndarray, noise: float) -> Answer:
        tallies = (
            ClassTally(low=low, high=high, positives=positives, negatives=negatives)
            for (low, high), (positives, negatives) in zip(spans, counts.tolist(), strict=True)
        )
        return Answer(tally=ScoreTally(noise=noise, classes=(*tallies,)))

    exact = tally_scores(counted.records.labelled(), bundle, classes, spans)
    about = question.bundle, classes, population.hidden
    what = "counts of the classes in ranges of the model's score"
    return _plan(home, counted, question, about, what, exact, len(classes), answer, seed)


def tally_scores(
    records: Records, bundle: Bundle, classes: list[int], spans: np.ndarray
) -> np.ndarray:
    """(classes, 2, ranges), in steps. For each class, a person's rows weigh at most 1 together."""
    person, codes = records.person_numbers(), records.labels.codes
    chances = np.zeros((0, len(bundle.schema.classes)))
    if len(records):
        chances = replace(bundle, model=bundle.model.in_double_precision()).predict_proba(
            records.boxes
        )
    weights = STEPS // np.bincount(person)[person]
    pairs = zip(classes, spans, strict=True)
    return np.array([count_scores(codes == c, chances[:, c], weights, span) for c, span in pairs])


def _plan(
    home: OwnerHome,
    counted: Counted,
    question: Question,
    about: object,
    what: str,
    exact: np.ndarray,
    tables: int,
    answer: Callable[[np.ndarray, float], Answer],
    seed: int | None,
) -> Plan:
    """One person adds at most 1 to each of the `tables` in `exact`.

    A draw is repeated for free, unless people have been added or erased since.
    """
    rho, sensitivity = rho_of(question.guarantee), STEPS * math.sqrt(tables)
    noise = Gaussian.costing(rho, sensitivity).scale / STEPS
    people = counted.batches, len(home.ledger.entries(ErasureEntry))
    subject = f"{question.kind} {subject_of(about, str(question.guarantee), people)}"
    sentences = [f"It would send {what}. Every count gets noise of about {noise:.1f} people."]
    if any(charge.question == subject for charge in home.ledger.entries(ChargeEntry)):
        sentences.append("The noise has been drawn and paid for already.")
    else:
        budget = spending.budget_for(home, counted)
        budget.check(rho, counted.batches)
        spent, cap = budget.epsilon(budget.spent() + rho), home.policy.record_epsilon
        sentences.append(
            f"That costs {question.guarantee}, after which ε = {spent:.3g}"
            f"{f' of {cap:g}' if cap else ''} is spent. The noise is drawn only after your yes."
        )
    purpose = "a summary" if question.kind == "describe" else f"validating {question.model}"

    def give() -> Answer:
        drawn = spending.draw(home, counted, subject, rho, purpose, exact, sensitivity, seed)
        return answer((drawn / STEPS).round(3), noise)

    return Plan(subject, sentences, give)
