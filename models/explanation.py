"""What a model uses. It is worked out from the model alone, so it discloses nothing more."""

from typing import Any, NamedTuple

import numpy as np

from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear
from inpp.tables import NumericColumn

_PREDICTIONS = 12_000
_ROWS = (100, 1_000)
_QUARTILE = 0.6745


class Contrast(NamedTuple):
    """What a change of one column, from `before` to `after`, adds to each class's logit."""

    column: str
    before: float | str
    after: float | str
    logits: np.ndarray

    def log_odds_ratio(self, code: int, against: int) -> float:
        return float(self.logits[code] - self.logits[against])


def importances(model: Ensemble) -> dict[str, float]:
    """Measure how much probability moves when each column is shuffled, largest first.

    It is the mean total variation distance, over made-up rows whose columns are independent.
    """
    schema = model.space.schema
    rows = int(np.clip(_PREDICTIONS // len(schema.columns), *_ROWS))
    lo, hi = model.space.place(model.space.typical_rows(rows, ranges=model.measured))
    usual, moved = model.outcome_placed(lo, hi), {}
    for column, at in schema.layout():
        ends = lo.copy(), hi.copy()
        for end in ends:
            end[:, at] = np.roll(end[:, at], 1, axis=0)
        moved[column.name] = float(np.abs(model.outcome_placed(*ends) - usual).sum() / (2 * rows))
    return dict(sorted(moved.items(), key=lambda item: -item[1]))


def linear_member(model: Ensemble) -> Member | None:
    """Return the first linear member: its search's best, or a personalised model's joint one."""
    return next((member for member in model.members if isinstance(member.predictor, Linear)), None)


def contrasts(model: Ensemble, member: Member) -> list[Contrast]:
    """Contrast each category with the commonest, and each numeric column's low with its high.

    A model's axis is linear only between grid points, so a ratio belongs to two stated values.
    """
    space, found = model.space, []
    assert isinstance(member.predictor, Linear)
    axes = {at: (positions, values) for at, values, positions in space.axes()}
    for column, at in space.schema.layout():
        names: list[Any]
        if isinstance(column, NumericColumn):
            names = low_and_high(column, np.interp([-_QUARTILE, _QUARTILE], *axes[at.start]))
            ends = np.interp(names, *axes[at.start][::-1])[:, None]
        else:
            order = np.argsort(-space.prior[at], kind="stable")
            names, ends = [column.categories[n] for n in order], np.eye(column.cells)[order]
        rows = np.zeros((len(ends), space.schema.features))
        rows[:, at] = ends
        logits = member.inverse_temperature * member.inputs(rows, rows) @ member.predictor.weight
        found += [
            Contrast(column.name, names[0], name, each - logits[0])
            for name, each in zip(names[1:], logits[1:], strict=True)
            if name != names[0]
        ]
    return found


def low_and_high(column: NumericColumn, quartiles: np.ndarray) -> list[float]:
    """Round values near the quartiles, or the column's ends if those are one value."""
    ends = [float(column.starts[0]), float(column.ends[-1])]
    low, high = quartiles.clip(ends[0], ends[1])
    if low == high:
        return ends
    digits = 1 - int(np.floor(np.log10(high - low)))
    digits = min(digits, 0) if column.kind == "integer" else digits
    rounded = [round(float(value), digits) for value in (low, high)]
    return rounded if rounded[0] < rounded[1] else ends
