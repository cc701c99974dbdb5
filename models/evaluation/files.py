"""Evaluating a model on a user's table. Nothing leaves."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.comparison import Rivals, ScoreComparison
from inpp.models.evaluation.forecasts import Forecast, ForecastScores, forecast_of
from inpp.models.evaluation.positive import check_threshold, reported_class
from inpp.models.evaluation.scores import Scores, known_codes, known_people, score
from inpp.models.evaluation.swaps import reversed_pairs
from inpp.storage.errors import InputError, name_rows, plural
from inpp.storage.values import Value
from inpp.tables import Records, Schema
from inpp.tables.existing_scores import NEEDS_AN_EVENT
from inpp.tables.reading import RawTable, ReadOptions, bind, read_table
from inpp.tables.reading.columns.labels import class_spellings, labelled_rows
from inpp.tables.reading.queries import require_fit_to_predict
from inpp.tables.reading.scores import read_score
from inpp.tables.spelling import Vocabulary, fold, natural_order

BLANK = "(blank)"

_MOST_GROUPS = 1_000
_MOST_UNKNOWN = 0.05


class Group(Scores):
    name: str


class Swap(Value):
    """Two classes that look as if each had the other's code, in one `group` or in all rows."""

    classes: tuple[str, str]
    group: str | None


class Evaluation(Scores):
    """A model's scores on a table. `groups` repeat them for each value of the column `by`."""

    model: str
    label: str
    class_names: tuple[str, ...]
    positive: str | None
    threshold: float | None
    by: str | None
    groups: tuple[Group, ...]
    compared: ScoreComparison | None = None
    swapped: tuple[Swap, ...]
    notes: tuple[str, ...]


class ForecastGroup(ForecastScores):
    name: str


class ForecastEvaluation(ForecastScores):
    """The same for a time or a measurement."""

    model: str
    label: str
    horizon: float | None
    by: str | None
    groups: tuple[ForecastGroup, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's probabilities beside the true classes, and each row's group, if any."""

    bundle: Bundle
    class_names: tuple[str, ...]
    codes: np.ndarray
    probabilities: np.ndarray
    people: np.ndarray | None
    by: str | None
    groups: dict[str, np.ndarray]
    notes: tuple[str, ...]
    existing: tuple[str, np.ndarray] | None = None  # a score's name, and each row's

    def evaluate(self, positive: str | None = None, threshold: float | None = None) -> Evaluation:
        if threshold is not None:
            check_threshold(threshold)
        names, code = self.class_names, reported_class(self.bundle)
        if positive is not None:
            code = self.bundle.schema.find_class(positive, names)

        def scores(rows: np.ndarray | slice) -> dict[str, Any]:
            people = None if self.people is None else self.people[rows]
            given = self.codes[rows], self.probabilities[rows]
            return dict(score(*given, names, code, threshold, people))

        return Evaluation(
            **scores(slice(None)),
            model=self.bundle.card.model,
            label=self.bundle.schema.label,
            class_names=names,
            positive=None if code is None else names[code],
            threshold=threshold,
            by=self.by,
            groups=tuple(Group(name=name, **scores(rows)) for name, rows in self.groups.items()),
            compared=self._compare(code, threshold),
            swapped=self._swaps(),
            notes=self.notes,
        )

    def _compare(self, code: int | None, threshold: float | None) -> ScoreComparison | None:
        if not self.existing:
            return None
        if code is None:
            raise InputError(NEEDS_AN_EVENT, code="score-needs-event")
        name, scores = self.existing
        rivals = Rivals(self.codes == code, self.probabilities[:, code], scores, self.people)
        return rivals.compare(name, self.groups, threshold)

    def _swaps(self) -> tuple[Swap, ...]:
        """Name the groups that have a swap, unless all or none of them show it."""

        def found(rows: np.ndarray | slice, looks: int) -> list[tuple[str, str]]:
            people = None if self.people is None else self.people[rows]
            pairs = reversed_pairs(self.codes[rows], self.probabilities[rows], people, looks)
            return [(self.class_names[one], self.class_names[other]) for one, other in pairs]

        by_group = [
            Swap(classes=pair, group=name)
            for name, rows in self.groups.items()
            for pair in found(rows, len(self.groups))
        ]
        for pair in found(slice(None), 1):
            named = [swap for swap in by_group if swap.classes == pair]
            if len(named) in (0, len(self.groups)):
                by_group = [swap for swap in by_group if swap not in named]
                by_group.append(Swap(classes=pair, group=None))
        return tuple(by_group)


def answer_file(
    bundle: Bundle,
    path: Path | RawTable,
    reading: ReadOptions | None = None,
    by: str | None = None,
    compare: str | None = None,
) -> Answers:
    """Predict the rows that have labels. `notes` counts and names the others."""
    schema, reading = bundle.schema, reading or ReadOptions()
    table = read_table(path, schema.with_outcomes() if compare else schema, reading)
    # Beside two classes, a third is a misspelling or "unknown", and would pass for a negative.
    table, records = bind_test_rows(table, schema, reading, allow_unknown=len(schema.classes) > 2)
    groups = _groups(table, by)
    names, codes = tuple(reading.own_spellings(schema.classes)), known_codes(records, schema)
    notes = (*records.notes, *require_fit_to_predict(table.source, records.misfits))
    if (codes == codes[0]).all():
        notes += (
            f"{table.source}: every row is of the class {names[codes[0]]!r}, so the figures that "
            "compare classes are undefined.",
        )
    probabilities = bundle.predict_proba(records.boxes)
    existing = (compare, read_score(table, compare, schema, reading)) if compare else None
    people = known_people(records)
    return Answers(bundle, names, codes, probabilities, people, by, groups, notes, existing)


def evaluate_forecast(
    bundle: Bundle, path: Path | RawTable, reading: ReadOptions, by: str | None
) -> tuple[ForecastEvaluation, Forecast]:
    """Measure a model of a time or a measurement on the rows whose outcome is known."""
    schema = bundle.schema
    table = read_table(path, schema, reading)
    table, records = bind_test_rows(table, schema, reading, allow_unknown=False)
    notes = (*records.notes, *require_fit_to_predict(table.source, records.misfits))
    forecast, people = forecast_of(bundle.model, records), known_people(records)
    groups = (
        ForecastGroup.of(forecast[rows], None if people is None else people[rows], name=name)
        for name, rows in _groups(table, by).items()
    )
    about = {"model": bundle.card.model, "label": schema.label, "by": by, "notes": notes}
    horizon = schema.time.horizon if schema.time else None
    found = ForecastEvaluation.of(forecast, people, **about, horizon=horizon, groups=(*groups,))
    return found, forecast


def _groups(table: RawTable, by: str | None) -> dict[str, np.ndarray]:
    groups = rows_by_value(table, by, "for --by") if by else {}
    if len(groups) > _MOST_GROUPS:
        raise InputError(
            f"--by {by!r} would make {len(groups):,} groups, and the most is {_MOST_GROUPS:,}. "
            "Name a column of sites or subgroups."
        )
    return groups


def bind_test_rows(
    table: RawTable, schema: Schema, reading: ReadOptions, *, allow_unknown: bool
) -> tuple[RawTable, Records]:
    """Return the rows that have labels, as a table and as records.

    A rare class may turn up only in a test. Many such rows are a misspelling, and so an error.
    """
    if schema.axis:
        records = bind(table, schema, reading, allow_absent=False, to_release=False)
        return table.with_rows(records.row_numbers), records
    table = labelled_rows(table, schema.label, reading, schema)
    spellings, which = class_spellings(table, schema.label, reading, schema)
    known = Vocabulary(schema.classes)
    is_new = np.array([not known.matches(text) for text in spellings])
    rows = table.rows[is_new[which]]
    if allow_unknown and 0 < len(rows) <= _MOST_UNKNOWN * len(table):
        note = (
            f"{table.source}: {plural(len(rows), 'row')} of untrained classes will count as wrong "
            f"({name_rows(rows)}). If one is misspelt, use --map-class YOURS=THEIRS."
        )
        table = replace(table, notes=(*table.notes, note))
        extra = dict.fromkeys(np.array(spellings, object)[is_new])
        schema = schema.model_copy(update={"classes": (*schema.classes, *extra)})
    records = bind(table, schema, reading, allow_absent=False, to_release=False)
    return table.with_rows(records.row_numbers), records


def rows_by_value(table: RawTable, column: str, purpose: str) -> dict[str, np.ndarray]:
    """Group the rows by value, in any spelling, under its commonest. Blanks are a group."""
    spellings, which = table.distinct(table.require(column, purpose))
    # `NA` may be North America, so each way of writing "missing" stays a group of its own.
    keys = [fold(text) for text in spellings]
    names: dict[str, str] = {}
    for number in np.argsort(-np.bincount(which), kind="stable"):
        names.setdefault(keys[number], spellings[number].strip() if keys[number] else BLANK)
    ordered = natural_order(names.values())
    place = {name: number for number, name in enumerate(ordered)}
    group = np.array([place[names[key]] for key in keys])[which]
    parts = np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])
    return dict(zip(ordered, parts, strict=True))
