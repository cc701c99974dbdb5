"""Reading an existing score from a user's table, whether or not the schema lists it."""

import numpy as np

from inpp.storage.errors import InputError, Problems
from inpp.tables.columns import CategoryColumn
from inpp.tables.existing_scores import ExistingScore
from inpp.tables.reading.checks.missing import likely_missing
from inpp.tables.reading.checks.numbers import describe_codes
from inpp.tables.reading.columns.measures import read_ranges, report_unread
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.reader import bind
from inpp.tables.reading.table import RawTable
from inpp.tables.records import Misfit, require_fit
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary


def read_score(table: RawTable, name: str, schema: Schema, options: ReadOptions) -> np.ndarray:
    """Give each row's score, or NaN where it has none. A range counts at its middle."""
    if Vocabulary([schema.label], headers=True).matches(name):
        raise InputError(
            f"--compare names {name!r}, which is the label. Name a column of scores.",
            code="score-is-label",
        )
    wide = schema.with_outcomes()
    position = Vocabulary(wide.names, headers=True).find(name)
    column = None if position is None else wide.columns[position]
    if isinstance(column, CategoryColumn):
        table.require(column.name, "for --compare")
        alone = schema.model_copy(update={"columns": (column,), "outcomes": ()})
        records = bind(table, alone, options, labelled=False)
        require_fit({table.source: records.misfits})
        return ExistingScore.named(name, schema).values(records.boxes, alone)

    ranges = read_ranges(table, name, column)
    if ranges is None:
        table.require(name, "for --compare")
    assert ranges is not None
    problems = Problems(table.source)
    report_unread(table, name, ranges, problems)
    problems.raise_if_any()
    lo = np.where(np.isfinite(ranges.lo), ranges.lo, ranges.hi)
    hi = np.where(np.isfinite(ranges.hi), ranges.hi, lo)
    scores = np.where(ranges.given, lo / 2 + hi / 2, np.nan)
    written = (scores if ranges.unscaled is None else ranges.unscaled)[ranges.given]
    if len(written) and not Vocabulary(options.accept_misfits, headers=True).matches(name):
        codes = [code for code in likely_missing(written) if code]  # 0 is a usual score
        require_fit(
            {table.source: [Misfit(name, m) for m in describe_codes(name, codes, written, 1)]}
        )
    return scores
