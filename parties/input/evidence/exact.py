"""Answers without noise. Every count and figure in them stands for at least k people."""

import hashlib

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.sites.performance import measure
from inpp.parties.input.evidence.people import Covered, hides_labels, read_covered
from inpp.parties.input.evidence.plans import Plan, subject_of
from inpp.parties.input.home import OwnerHome
from inpp.privacy.evidence.cells import LEAST_K, count_cells, histogram, suppress
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import plural, quoted
from inpp.tables import NumericColumn
from inpp.tables.answers import Answer, Question, Summary, described_columns
from inpp.tables.columns import Column
from inpp.tables.sets import count_distinct


def plan_summary(home: OwnerHome, study: Study) -> Plan:
    schema, k = study.schema, _least_people(home, study)
    earlier = [each for each in home.ledger.entries(AnswerEntry) if each.grids]
    if earlier and (summary := earlier[0].answer.summary):
        if k > summary.k:
            raise Refusal(
                f"The owner has described its people with k = {summary.k}, and now needs {k}. "
                "The difference of the two would show small cells, so keep the earlier k."
            )
        k = summary.k
    covered = read_covered(home, schema, k)
    safeguards, counts = covered.safeguards, count_cells(covered.records, schema)
    unsaid = {*safeguards.never_release, *[schema.label] * hides_labels(home, home.cohorts())}

    histograms, grids = [], {}
    for column in described_columns(schema):
        name, grid = column.name, _grid_of(column)
        # Counts on two grids would differ by the few people between two nearby cuts.
        if name in unsaid or any(each.grids.get(name, grid) != grid for each in earlier):
            continue
        found = histogram(column, counts[name], k)
        if np.count_nonzero(found.counts[:-1]) >= safeguards.sensitive.get(name, 0):
            histograms.append(found)
            grids[name] = grid
    blank = [name for name in schema.names if name in safeguards.never_release]
    summary = Summary(
        k=k,
        people=len(covered.people),
        histograms=tuple(histograms),
        flow=covered.flow,
        settings=home.policy.disclosed(blank, by_person=covered.records.people is not None),
    )
    left_out = [column.name for column in described_columns(schema) if column.name not in grids]
    sentences = [
        f"It would send {plural(len(grids), 'histogram')} of {_name_people(covered)}, in which no "
        f"count is from 1 to {k - 1}; how many were released, held out, withheld and erased; and "
        "the policy's main settings.",
        *[f"It leaves out {quoted(left_out)}."] * bool(left_out),
    ]
    subject, answer = subject_of(_digest(covered), grids), Answer(summary=summary)
    return Plan(subject, sentences, lambda: answer, answer, covered.people, grids)


def plan_validation(
    home: OwnerHome, study: Study, question: Question, bundle: Bundle, classes: list[int]
) -> Plan:
    k = _least_people(home, study)
    covered = read_covered(home, study.schema, k)
    records, count = covered.records, len(study.schema.classes)
    codes, person = records.labels.codes, records.person_numbers()
    # A figure tells the size of its class, so a class that a summary would hide gets none.
    sizes, _, host = suppress(count_distinct(codes, person, count), k)
    classes = [
        code
        for code in classes
        if sizes[code] and code != host and len(np.unique(person[codes != code])) >= k
    ]
    if not classes:
        raise Refusal(
            f"It gives no figure: the owner has only one class, or too few people of one (k = {k})."
        )
    figures = measure(codes, bundle.model.predict_any(records.boxes), person, classes)
    if not question.positive:
        figures = figures.model_copy(update={"observed_expected": None})
    sentence = (
        f"It would send the model's AUROC, calibration slope and ratio of observed to expected on "
        f"{_name_people(covered)}, each with its standard error."
    )
    subject = subject_of(
        _digest(covered), question.bundle, classes, covered.safeguards.never_release
    )
    answer = Answer(performance=figures)
    return Plan(subject, [sentence], lambda: answer, answer, covered.people)


def _least_people(home: OwnerHome, study: Study) -> int:
    grouped = (cohort.encoding.k for cohort in home.cohorts())
    return max(LEAST_K, home.policy.min_k, study.encoding.k, *grouped)


def _grid_of(column: Column) -> str:
    if isinstance(column, NumericColumn):
        return subject_of(column.kind, column.grid)[:16]
    return subject_of(column.categories, column.other)[:16]


def _digest(covered: Covered) -> str:
    return hashlib.sha256(covered.people.tobytes()).hexdigest()


def _name_people(covered: Covered) -> str:
    return f"{len(covered.people):,} {'rows' if covered.records.people is None else 'people'}"
