"""A client's sums before noise. Each row adds a vector of length at most 1, times its weight.

A person's weights sum to 1, so all their rows together move a sum by at most 1. Nothing that a
row adds depends on another person's row.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.federated.plan import WIDE, PrivateSum
from inpp.federated.private.model import HIDDEN_SCALE, PrivateModel, public_inputs
from inpp.models.predictors.numerics import softmax
from inpp.tables import LabelSets, Records, Schema
from inpp.tables.tallies.outcome_cells import OutcomeCells

PERSON = 2**18  # in steps: the most by which one person moves a sum
SCORE_CELLS = 24  # each one unit of log odds wide, about 0

# For the means: what a row adds to the count, and the length of its inputs, for each √column.
_COUNT, _REACH = np.array([1 / 3, 1.2]) / math.hypot(1 / 3, 1.2), 1.2
# What is spread over all classes before a label set picks among them. Without it, a class that the
# model has given up on would never be tried again.
_DOUBT = 0.03
_ON_TALLY, _ON_HISTOGRAM = 0.8, 0.6  # their squares sum to 1
_ROWS_AT_ONCE = 1_024  # which stay in the processor's cache


@dataclass(frozen=True, eq=False)
class PrivateRows:
    """A client's rows, as the sums read them.

    `evidence` is `LabelSets.log_likelihood`. Each person's `weights` sum to 1.
    """

    schema: Schema
    inputs: np.ndarray
    evidence: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, schema: Schema, records: Records) -> Self:
        """Read the records. A row that says nothing of its class takes none of the weight."""
        records = records[records.labels.sizes > 0]
        person = records.person_numbers()
        inputs, evidence = public_inputs(schema, records.boxes), records.labels.log_likelihood()
        return cls(schema, inputs, evidence, 1 / np.bincount(person)[person])

    def __getitem__(self, rows: slice) -> Self:
        return replace(
            self, inputs=self.inputs[rows], evidence=self.evidence[rows], weights=self.weights[rows]
        )


def sum_before_noise(kind: PrivateSum, rows: PrivateRows, model: PrivateModel) -> np.ndarray:
    """Sum in whole steps. Adding or removing a person moves it by at most its `sensitivity`.

    It is clamped, which moves two sums no further apart, so no client ever has to withhold one.
    """
    total = np.zeros(size_of(kind, rows.schema, model))
    for start in range(0, len(rows.weights), _ROWS_AT_ONCE):
        total += _SUMS[kind](rows[start : start + _ROWS_AT_ONCE], model)
    room = WIDE.most_steps // 2  # the rest is for the noise
    return np.rint(PERSON * total).clip(-room, room).astype(np.int64)


def sensitivity(size: int) -> float:
    """Return the most steps by which one person moves a sum.

    Rounding moves each number of each of two sums by half a step at most.

    One step more covers the error of adding in double precision.
    """
    return PERSON + math.sqrt(size) + 1


def size_of(kind: PrivateSum, schema: Schema, model: PrivateModel) -> int:
    return {
        "means": 1 + len(model.centre),
        "spreads": len(schema.numeric()),
        "products": len(model.mixing) * (len(model.mixing) + 1) // 2,
        "gradient": len(model.parameters),
        "scores": 2 * SCORE_CELLS + (len(OutcomeCells(schema.axis)) if schema.axis else 0),
    }[kind]


def read_means(total: np.ndarray, schema: Schema) -> tuple[float, np.ndarray, float]:
    """Read the people, the sum of their standardised inputs, and the factor that scaled it."""
    factor = _REACH * math.sqrt(len(schema.columns)) / _COUNT[1]
    return total[0] / _COUNT[0], total[1:] * factor, factor


def read_products(total: np.ndarray, model: PrivateModel) -> np.ndarray:
    """Read the symmetric matrix of summed products, which are divided by the schema's columns."""
    upper = np.zeros(model.mixing.shape)
    upper[np.triu_indices(len(upper))] = total
    return (upper + np.triu(upper, 1).T) / _pair_factors(len(upper))


def read_outcome_tally(total: np.ndarray, noise: float) -> list[tuple[np.ndarray, float]]:
    """Read the tally, (2, cells), and the histogram of `_outcome_scores`, each with its noise."""
    tally, histogram = np.split(total, [2 * SCORE_CELLS])
    parts = (tally.reshape(2, -1), _ON_TALLY), (histogram, _ON_HISTOGRAM)
    return [(part / factor, noise / factor) for part, factor in parts]


def _means(rows: PrivateRows, model: PrivateModel) -> np.ndarray:
    x = model.standardise(rows.inputs) / (_REACH * math.sqrt(len(rows.schema.columns)))
    clipped = (rows.weights / np.sqrt(np.maximum(_squares(x), 1))) @ x
    return np.append(_COUNT[0] * rows.weights.sum(), _COUNT[1] * clipped)


def _spreads(rows: PrivateRows, model: PrivateModel) -> np.ndarray:
    """Sum each numeric input's distance from the centre, up to 2, less 1."""
    x = model.standardise(rows.inputs)[:, [at for _, at in rows.schema.numeric()]]
    return rows.weights @ (np.minimum(np.abs(x), 2) - 1) / math.sqrt(x.shape[1])


def _products(rows: PrivateRows, model: PrivateModel) -> np.ndarray:
    """Sum the products of each pair of inputs, of a row that is clipped to a length of 1.

    With those off the diagonal counted √2 times, they have the square of the row's length.
    """
    x = model.standardise(rows.inputs)[:, : len(model.mixing)] / math.sqrt(len(rows.schema.columns))
    products = (x.T * (rows.weights / np.maximum(_squares(x), 1))) @ x
    return np.asarray((products * _pair_factors(len(products)))[np.triu_indices(len(products))])


def _pair_factors(inputs: int) -> np.ndarray:
    return np.where(np.eye(inputs), 1, math.sqrt(2))


def _gradient(rows: PrivateRows, model: PrivateModel) -> np.ndarray:
    """Sum clipped gradients of the `log` loss, which for an exact label is the cross-entropy.

    A row's gradient in a layer is the outer product of the layer's input and the gradient at its
    output. So its length is the product of theirs, and it need never be formed.
    """
    x, projections, hidden, logits = model.forward(rows.inputs)
    chances = softmax(logits)
    errors = chances - softmax(np.log(chances + _DOUBT / chances.shape[1]) + rows.evidence)
    slopes = np.hstack([HIDDEN_SCALE * (errors @ model.second.T) * np.sign(projections), errors])
    squares = (_squares(x) + 1) * _squares(slopes) + _squares(hidden) * _squares(errors)
    weights = rows.weights / np.sqrt(np.maximum(squares, 1))
    parts = (x.T * weights) @ slopes, weights @ slopes, (hidden.T * weights) @ errors
    return np.concatenate([part.ravel() for part in parts])


def _scores(rows: PrivateRows, model: PrivateModel) -> np.ndarray:
    """Count, by the log odds of one class against another, the people in the other and the one.

    Of two classes that is the second against the first, and of more, the likeliest against the
    next. A row with a label set is shared among the classes by its posterior.
    """
    logits = model.forward(rows.inputs).logits
    pair, shares = logits, softmax(logits + rows.evidence)
    if rows.schema.axis:
        return _outcome_scores(rows, model, shares, OutcomeCells(rows.schema.axis))
    if logits.shape[1] > 2:
        likeliest = np.argsort(logits, axis=1)[:, -2:]
        pair, shares = (np.take_along_axis(each, likeliest, axis=1) for each in (logits, shares))
    return _tally(pair, shares, rows.weights)


def _outcome_scores(
    rows: PrivateRows, model: PrivateModel, posteriors: np.ndarray, cells: OutcomeCells
) -> np.ndarray:
    """Count a time's or a measurement's two classes by the model's score, and then its cells."""
    if rows.schema.time:
        posteriors = np.eye(len(cells))[cells.of(LabelSets(rows.evidence < 0))]
    pair = model.as_score(rows.schema).forward(rows.inputs).logits
    tally = _tally(pair, posteriors @ cells.shares, rows.weights)
    return np.append(_ON_TALLY * tally, _ON_HISTOGRAM * rows.weights @ posteriors)


def _tally(pair: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    cells = np.floor(pair[:, -1] - pair[:, 0] + SCORE_CELLS // 2).clip(0, SCORE_CELLS - 1)
    return np.concatenate(
        [np.bincount(cells.astype(int), weights * share, SCORE_CELLS) for share in shares.T]
    )


def _squares(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", x, x))


_SUMS = {
    "means": _means,
    "spreads": _spreads,
    "products": _products,
    "gradient": _gradient,
    "scores": _scores,
}
