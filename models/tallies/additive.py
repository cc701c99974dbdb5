"""A model in which each column adds its own log ratios, and the same as an ordinary network."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Network
from inpp.models.space import Space
from inpp.models.tallies.smoothing import Shares
from inpp.models.views import View
from inpp.tables import NumericColumn
from inpp.tables.tallies import TallyLayout

_EVEN = 0.05  # of an axis is spread evenly, so that an empty cell still has a length


@dataclass(frozen=True, eq=False)
class Additive:
    """A class's logit is its `bias` plus, for each column, `ratios` (lines, classes) of one line.

    `masses` are the shares of people in each line, among those without a gap in its column.
    """

    layout: TallyLayout
    ratios: np.ndarray
    bias: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, layout: TallyLayout, shares: Shares) -> Self:
        """Naive Bayes. A gap counts as what the network makes of one."""
        masses, ratios = shares.given_class @ shares.prior, np.zeros(layout.shape)
        for column, at in layout.columns():
            ratios[at] = np.log(shares.given_class[at] / masses[at, None])
            if isinstance(column, NumericColumn):
                ratios[at.stop] = _Curve.of(column, masses[at], ratios[at]).of_gap
            else:
                ratios[at.stop] = masses[at] @ ratios[at]
        return cls(layout, ratios, np.log(shares.prior), masses)

    def logits(self, lines: np.ndarray) -> np.ndarray:
        return sum((self.ratios[column] for column in lines.T), self.bias[None, :])

    def weighed(self, weights: np.ndarray | float, bias: np.ndarray) -> Self:
        """With each column's ratios times its weight."""
        each = np.broadcast_to(weights, len(self.layout.schema.columns))
        by_line = np.repeat(each, np.diff(self.layout.starts))
        return replace(self, ratios=self.ratios * by_line[:, None], bias=bias)

    def to_ensemble(self) -> Ensemble:
        """One hidden layer: a unit for each bend of a curve, and one a class for all categories."""
        schema, classes = self.layout.schema, len(self.bias)
        values, positions, prior = [np.empty(0)], [np.empty(0)], np.ones(schema.features)
        first, offsets = [np.zeros((schema.features, classes))], [np.zeros(classes)]
        second, bias = [np.eye(classes)], self.bias.copy()
        for (column, at), (_, span) in zip(self.layout.columns(), schema.layout(), strict=True):
            ratios = self.ratios[at]
            if isinstance(column, NumericColumn):
                curve = _Curve.of(column, self.masses[at], ratios)
                values.append(curve.values)
                positions.append(curve.positions)
                first.append(np.zeros((schema.features, len(curve.bends))))
                first[-1][span] = 1
                offsets.append(-curve.bends)
                slopes = np.diff(curve.heights, axis=0) / np.diff(curve.bends)[:, None]
                second.append(np.diff(slopes, axis=0, prepend=0, append=0))
                bias += curve.heights[0]
            else:
                prior[span] = self.masses[at]
                first[0][span] = ratios - ratios.min(axis=0)  # so that the unit is never cut off
                bias += ratios.min(axis=0)
        layers = [(np.hstack(first), np.concatenate(offsets)), (np.vstack(second), bias)]
        network = Network([(w.astype("f4"), b.astype("f4")) for w, b in layers], relu=True)
        unscaled = np.zeros(schema.features, "f4"), np.ones(schema.features, "f4")
        member = Member(View.of("midpoint"), {"from": "tallies"}, *unscaled, network)
        space = Space(schema, np.concatenate(values), np.concatenate(positions), prior)
        return Ensemble(space, [member], np.eye(classes), measured=False)


@dataclass(frozen=True, eq=False)
class _Curve:
    """A numeric column's ratios, joined by straight lines, on an axis on which people lie evenly.

    The grid's `values` are at `positions`. The curve has `heights` at its `bends`: at the middle of
    each range, and at the middle of the axis, where a model puts a gap.
    """

    values: np.ndarray
    positions: np.ndarray
    bends: np.ndarray
    heights: np.ndarray
    of_gap: np.ndarray

    @classmethod
    def of(cls, column: NumericColumn, masses: np.ndarray, ratios: np.ndarray) -> Self:
        edges = np.append(TallyLayout.first_cells(column), column.cells)
        reached = np.append(0, np.cumsum((1 - _EVEN) * masses + _EVEN / len(masses)))
        ends = (reached - 0.5) * np.sqrt(12)
        values = np.array(column.grid) - 0.5 * (column.kind == "integer")
        positions = np.interp(np.arange(column.cells + 1), edges, ends)
        bends, heights = (ends[:-1] + ends[1:]) / 2, ratios
        gap = np.interp([column.starts[0], column.ends[-1]], values, positions).mean()
        if np.abs(bends - gap).min() < 0.01 or not bends[0] < gap < bends[-1]:
            return cls(values, positions, bends, heights, ratios[np.abs(bends - gap).argmin()])
        after = int(np.searchsorted(bends, gap))
        beside = ratios[after - 1 : after + 1]
        of_gap = np.clip(0, beside.min(axis=0), beside.max(axis=0))  # as neutral as fits there
        bends, heights = np.insert(bends, after, gap), np.insert(heights, after, of_gap, axis=0)
        return cls(values, positions, bends, heights, of_gap)
