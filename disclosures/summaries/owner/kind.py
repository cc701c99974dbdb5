"""The kind of question that asks for a summary of the table: a histogram of each column."""

from dataclasses import replace
from functools import partial

import numpy as np

from inpp.disclosures.kind import Asked, Proposal, Quota, digest_of
from inpp.disclosures.questions.coverage import Covered, hides_labels, read_covered
from inpp.disclosures.questions.exact import ExactAnswer, given_before, least_people
from inpp.disclosures.questions.noisy import Counting, Drawn, NoisyAnswer
from inpp.disclosures.questions.proposals import adds_noise, answers_given, question_kind
from inpp.disclosures.summaries.owner.layout import SummaryLayout
from inpp.disclosures.summaries.owner.splits import split_by_outcome
from inpp.home.owner import OwnerHome
from inpp.home.population import hidden_columns
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.privacy.policy import Refusal
from inpp.privacy.remainders import has_small_remainder
from inpp.privacy.small_cells import histograms_of
from inpp.rendering.blocks import Block
from inpp.storage.errors import plural, quoted
from inpp.tables import NumericColumn, Records, Schema
from inpp.tables.answers import (
    NOISY_RANGES,
    Answer,
    Histogram,
    Question,
    Summary,
    described_columns,
)
from inpp.tables.columns import Column
from inpp.tables.statuses import records_at_horizon, schema_at_horizon
from inpp.tables.tallies import STEPS

_HERE = "This table"


def propose(home: OwnerHome, asked: Asked[Question]) -> Proposal:
    if adds_noise(home):
        return NoisyAnswer(home, asked, _counting(home, asked.terms))
    return _exact(home, asked.terms)


def _counting(home: OwnerHome, question: Question) -> Counting:
    schema = schema_at_horizon(home.study.schema)
    hidden, is_hidden = hidden_columns(home, schema), hides_labels(home, home.cohorts())
    blank = [name for name in schema.names if name in hidden]
    unsaid = {*blank, schema.label} if is_hidden else {*blank}
    columns = [column for column in described_columns(schema) if column.name not in unsaid]
    layout = SummaryLayout(schema, columns, by_outcome=question.by_outcome and not is_hidden)

    def count(records: Records) -> np.ndarray:
        records = records_at_horizon(records, home.study.schema)
        return STEPS * layout.count(records if is_hidden else records.labelled())

    def answer(drawn: Drawn) -> Answer:
        settings = home.policy.disclosed(blank, by_person=drawn.by_person)
        histograms = replace(layout, is_former="ranges" not in drawn.kept).histograms(drawn.counts)
        return Answer(summary=Summary(noise=drawn.noise, histograms=histograms, settings=settings))

    about: list[object] = [home.study.schema.hash, sorted(unsaid)]
    what = plural(len(columns), "histogram")
    if layout.by_outcome:
        about.append("by outcome")
        what += f", split by {schema.label!r},"
    what += " and the policy's main settings"
    kept = {"ranges": np.array([NOISY_RANGES])}
    return Counting(about, what, "a summary", max(len(columns), 1), count, answer, kept)


def _exact(home: OwnerHome, question: Question) -> ExactAnswer:
    schema, k = home.study.schema, least_people(home)
    earlier = [each for each in home.ledger.entries(AnswerEntry) if each.grids]
    if earlier and (summary := earlier[0].answer.summary):
        if k > summary.k:
            raise Refusal(
                f"The owner has described its people with k = {summary.k}, and now needs {k}. "
                "The difference of the two would show small cells, so keep the earlier k."
            )
        k = summary.k
    covered = read_covered(home, schema, k)
    records, schema = records_at_horizon(covered.records, schema), schema_at_horizon(schema)
    safeguards, unsaid = covered.safeguards, {*covered.safeguards.never_release}
    if hides_labels(home, home.cohorts()):
        unsaid.add(schema.label)
    found = histograms_of(records, schema, k)
    if question.by_outcome and schema.label not in unsaid:
        # A class's part of a sensitive column could be less diverse than the whole.
        split = split_by_outcome(found, records, schema, k)
        found |= {name: split[name] for name in split if name not in safeguards.sensitive}

    found = _beside_boxes(home, found, safeguards, k)

    histograms, grids = [], {}
    for column in described_columns(schema):
        name, grid = column.name, _grid_of(column)
        # Counts on two grids would differ by the few people between two nearby cuts.
        if (
            name in unsaid
            or name not in found
            or any(each.grids.get(name, grid) != grid for each in earlier)
        ):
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
    about: list[object] = [covered.digest(), grids]
    if summary.is_split:
        about.append([each.column for each in histograms if each.groups])
    subject = digest_of(*about)
    if (before := given_before(home, subject)) and before.summary:
        summary = summary.model_copy(update={"histograms": before.summary.histograms})
    answer = Answer(summary=summary)
    return ExactAnswer(
        home, question, subject, answer, covered, lambda: _describe(summary, covered, schema), grids
    )


def _beside_boxes(
    home: OwnerHome, found: dict[str, Histogram], safeguards: Safeguards, k: int
) -> dict[str, Histogram]:
    """Drop a split, or else a whole histogram, from which the boxes would leave a small count."""
    schema = home.study.schema
    grouped = (each for each in home.cohorts() if each.encoding.mechanism.is_k_anonymous)
    batches, kept = [each.in_terms_of(schema, safeguards) for each in grouped], {}
    for name, histogram in found.items():
        for option in (histogram, histogram.model_copy(update={"groups": ()})):
            if not has_small_remainder(option, batches, schema, k):
                kept[name] = option
                break
    return kept


def _describe(summary: Summary, covered: Covered, schema: Schema) -> list[Block]:
    """Show a steward the figures, as the operator will see them."""
    from inpp.disclosures.summaries import wording  # the server's half is slow to load
    from inpp.disclosures.summaries.server.description import Description

    sent = {each.column for each in summary.histograms}
    blocks: list[Block] = [
        f"It would send {plural(len(sent), 'histogram')} of {covered}, in which no count is from 1 "
        f"to {summary.k - 1}; how many were released, held out, withheld and erased; and the "
        "policy's main settings."
    ]
    if left_out := [c.name for c in described_columns(schema) if c.name not in sent]:
        blocks.append(f"It leaves out {quoted(left_out)}.")
    found = Description.of({_HERE: summary}, schema)
    if not summary.is_split:
        return [*blocks, *wording.site_grids(found)]
    blocks.append(f"They are also split by {schema.label!r}, under the same rule.")
    return [*blocks, wording.overall_grid(found, _HERE)]


def _grid_of(column: Column) -> str:
    if isinstance(column, NumericColumn):
        return digest_of(column.kind, column.grid)[:16]
    return digest_of(column.categories, column.other)[:16]


SUMMARY = question_kind(
    "describe",
    "a summary",
    propose,
    setting="summaries",
    quota=Quota("max_summaries", ("summary", "summaries"), partial(answers_given, "describe")),
)
