"""Reads a regression's formula from its options and the schema alone."""

import math
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from inpp.models.bundle.choices import RunChoices
from inpp.models.bundle.formula import MOST_KNOTS, Formula
from inpp.storage.errors import InputError, Problems, quoted
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.columns import Column

_FEWEST_KNOTS = 3
_USUAL_KNOTS = 0.05, 0.35, 0.65, 0.95  # Harrell's quantiles, here of the grid's cut points


def read_formula(choices: RunChoices, schema: Schema, leave_out: Collection[str] = ()) -> Formula:
    """Read the options. Raises one `InputError` with every problem."""
    columns = {each.name: each for each in schema.columns if each.name not in leave_out}
    reader = _Reader(columns)
    for entry in choices.spline:
        reader.spline(entry)
    for entry in choices.interaction:
        reader.interaction(entry)
    for entry in choices.reference:
        reader.reference(entry)
    reader.problems.raise_if_any()
    return Formula(
        knots=reader.knots, interactions=(*reader.interactions,), references=reader.references
    )


class _Reader:
    """Gathers the entries of the three options, and what is wrong with them."""

    def __init__(self, columns: dict[str, Column]) -> None:
        self._columns = columns
        self.problems = Problems("The regression")
        self.knots: dict[str, tuple[float, ...]] = {}
        self.interactions: list[tuple[str, str]] = []
        self.references: dict[str, str] = {}

    def spline(self, entry: str) -> None:
        name, listed = self._split(entry, "=")
        column = self._columns.get(name)
        if not isinstance(column, NumericColumn):
            self._add_unknown("--spline", name, "numeric predictor", NumericColumn)
        elif name in self.knots:
            self.problems.add(f"--spline names {name!r} twice. Name it once.")
        else:
            try:
                self.knots[name] = _read_knots(column, listed) if listed else usual_knots(column)
            except InputError as error:
                self.problems.add(str(error))

    def interaction(self, entry: str) -> None:
        cuts = (at for at, mark in enumerate(entry) if mark == ":")
        pairs = ((entry[:at].strip(), entry[at + 1 :].strip()) for at in cuts)
        pair = next((each for each in pairs if {*each} <= {*self._columns}), None)
        if pair is None or pair[0] == pair[1]:
            self.problems.add(
                f"--interaction {entry!r} must name two different predictors, as A:B. Use any of "
                f"{quoted([*self._columns])}."
            )
        elif {pair, pair[::-1]}.isdisjoint(self.interactions):
            self.interactions.append(pair)

    def reference(self, entry: str) -> None:
        name, level = self._split(entry, "=")
        column = self._columns.get(name)
        if not isinstance(column, CategoryColumn):
            self._add_unknown("--reference", name, "predictor with categories", CategoryColumn)
        elif level not in column.categories:
            self.problems.add(
                f"--reference must give a category of {name!r}, as {name}=LEVEL. Use one of "
                f"{quoted(column.categories)}."
            )
        elif self.references.setdefault(name, level) != level:
            self.problems.add(f"--reference gives {name!r} two levels. Give one.")

    def _split(self, entry: str, mark: str) -> tuple[str, str]:
        """Part a column's name, which may hold the mark too, from what follows it."""
        for at in (len(entry), *(at for at, each in enumerate(entry) if each == mark)):
            if entry[:at].strip() in self._columns:
                return entry[:at].strip(), entry[at + 1 :].strip()
        name, _, rest = entry.partition(mark)
        return name, rest

    def _add_unknown(self, flag: str, name: str, what: str, kind: type) -> None:
        names = [each.name for each in self._columns.values() if isinstance(each, kind)]
        fix = f"Use any of {quoted(names)}." if names else "The model has none, so leave it out."
        self.problems.add(f"{flag} names {name!r}, which is no {what}. {fix}")


def usual_knots(column: NumericColumn) -> tuple[float, ...]:
    """Place four round knots along a column's grid."""
    cuts = np.append(column.starts, column.ends[-1])
    knots = np.quantile(cuts, _USUAL_KNOTS)
    closest = np.diff(knots).min()
    digits = 1 - math.floor(math.log10(closest)) if closest else 0
    if column.kind == "integer":
        digits = min(digits, 0)
    rounded = np.unique(knots.round(digits).clip(cuts[0], cuts[-1]))
    if len(rounded) < _FEWEST_KNOTS:
        raise InputError(f"{column.name!r} has too few values for a spline. Leave it linear.")
    return tuple(rounded.tolist())


def _read_knots(column: NumericColumn, listed: str) -> tuple[float, ...]:
    try:
        knots = tuple(float(each) for each in listed.split(","))
    except ValueError:
        knots = ()
    low, high = column.starts[0], column.ends[-1]
    is_rising = all(before < after for before, after in pairwise(knots))
    if not (_FEWEST_KNOTS <= len(knots) <= MOST_KNOTS and is_rising):
        raise InputError(
            f"the knots of {column.name!r} must be {_FEWEST_KNOTS} to {MOST_KNOTS} rising "
            "numbers, parted by commas."
        )
    if not low <= knots[0] <= knots[-1] <= high:
        raise InputError(
            f"the knots of {column.name!r} must lie within its ends, {low:g} and {high:g}."
        )
    return knots
