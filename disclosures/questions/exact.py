"""Answers without noise. Every count and figure in them stands for at least k people."""

import hashlib

import numpy as np

from inpp.disclosures.questions.coverage import Covered, hides_labels, read_covered
from inpp.disclosures.questions.proposals import Plan, subject_of
from inpp.disclosures.summaries.owner.splits import split_by_outcome
from inpp.disclosures.validation.owner.performance import expected_people, measure
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.privacy.policy import Refusal
from inpp.privacy.small_cells import LEAST_K, histograms_of, suppress
from inpp.protocol.messages import Study
from inpp.storage.errors import plural, quoted
from inpp.tables import NumericColumn
from inpp.tables.answers import Answer, Performance, Question, Summary, described_columns
from inpp.tables.columns import Column
from inpp.tables.sets import count_distinct


def plan_summary(home: OwnerHome, study: Study, question: Question) -> Plan:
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
    safeguards, unsaid = covered.safeguards, {*covered.safeguards.never_release}
    if hides_labels(home, home.cohorts()):
        unsaid.add(schema.label)
    found = histograms_of(covered.records, schema, k)
    if question.by_outcome and schema.label not in unsaid:
        # A class's part of a sensitive column could be less diverse than the whole.
        split = split_by_outcome(found, covered.records, schema, k)
        found |= {name: split[name] for name in split if name not in safeguards.sensitive}

    histograms, grids = [], {}
    for column in described_columns(schema):
        name, grid = column.name, _grid_of(column)
        # Counts on two grids would differ by the few people between two nearby cuts.
        if name in unsaid or any(each.grids.get(name, grid) != grid for each in earlier):
            continue
        if np.count_nonzero(found[name].counts[:-1]) >= safeguards.sensitive.get(name, 0):
            histograms.append(found[name])
            grids[name] = grid
    blank = [name for name in schema.names if name in safeguards.never_release]
    summary = Summary(
        k=k,
        people=len(covered.people),
        histograms=tuple(histograms),
        flow=covered.flow,
        settings=home.policy.disclosed(blank, by_person=covered.records.people is not None),
    )
    about: list[object] = [_digest(covered), grids]
    sentences = [
        f"It would send {plural(len(grids), 'histogram')} of {_name_people(covered)}, in which no "
        f"count is from 1 to {k - 1}; how many were released, held out, withheld and erased; and "
        "the policy's main settings."
    ]
    if summary.is_split:
        about.append([each.column for each in histograms if each.groups])
        sentences.append(f"They are also split by {schema.label!r}, under the same rule.")
    if left_out := [c.name for c in described_columns(schema) if c.name not in grids]:
        sentences.append(f"It leaves out {quoted(left_out)}.")
    subject = subject_of(*about)
    if (before := _given_before(home, subject)) and before.summary:
        summary = summary.model_copy(update={"histograms": before.summary.histograms})
    answer = Answer(summary=summary)
    return Plan(subject, sentences, lambda: answer, answer, covered.people, grids)


def plan_validation(
    home: OwnerHome, study: Study, question: Question, bundle: Bundle, classes: list[int]
) -> Plan:
    k = _least_people(home, study)
    covered = read_covered(home, study.schema, k)
    codes, person = covered.records.labels.codes, covered.records.person_numbers()
    probabilities = bundle.model.predict_any(covered.records.boxes)
    figures, scored = score_rows(codes, probabilities, person, classes, k)
    # An answer that only bounds a class has none that was scored.
    about = scored or (classes, k)
    subject = subject_of(_digest(covered), question.bundle, about, covered.safeguards.never_release)
    answer = _given_before(home, subject) or Answer(performance=figures)
    if figures.too_few:
        which = "are" if figures.too_few == "events" else "are not"
        sentence = (
            f"It would send that fewer than {figures.least} of {_name_people(covered)} {which} of "
            f"the class {question.positive!r}, and how many the model expects."
        )
    else:
        sentence = (
            "It would send the model's AUROC and calibration on "
            f"{_name_people(covered)}, with standard errors"
        )
        sentence += f", and how many rows are {question.positive!r}." if question.positive else "."
    return Plan(subject, [sentence], lambda: answer, answer, covered.people)


def score_rows(
    codes: np.ndarray, probabilities: np.ndarray, person: np.ndarray, classes: list[int], k: int
) -> tuple[Performance, list[int]]:
    """Give a model's figures, and those of `classes` that they are of. Raises `Refusal`.

    A figure tells the size of its class, so a class that a summary would hide gets none. If that
    is the one class that was asked for, the answer is that it is small.
    """
    count, people = probabilities.shape[1], len(np.unique(person))
    shown, _, host = suppress(sizes := count_distinct(codes, person, count), k)
    others = {code: len(np.unique(person[codes != code])) for code in classes}
    # Among more than two classes, a summary may hide one of k people too.
    least = k if count == 2 or len(classes) > 1 else k + 1
    if people <= 2 * least:  # a bound, beside a summary, could then give a small count away
        raise Refusal(f"It gives no figure: the owner has {2 * least} people or fewer to score.")
    large = [code for code in classes if min(sizes[code], others[code]) >= least]
    if len(classes) == 1 and not large:
        bound = Performance(
            rows=len(codes),
            people=people,
            least=least,
            too_few="events" if sizes[classes[0]] < least else "others",
            expected=expected_people(probabilities[:, classes[0]], person),
        )
        return bound, []
    if not (scored := [code for code in large if shown[code] and code != host]):
        raise Refusal(f"It gives no figure, since that would show a class of fewer than {k}.")
    figures = measure(codes, probabilities, person, scored)
    if len(classes) == 1:
        return figures.model_copy(update={"least": least}), scored
    return figures.model_copy(update={"observed_expected": None, "events": None}), scored


def _given_before(home: OwnerHome, subject: str) -> Answer | None:
    """A subject is approved once, so it leaves as it did, whatever a later inpp would add."""
    return next((e.answer for e in home.ledger.entries(AnswerEntry) if e.subject == subject), None)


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
