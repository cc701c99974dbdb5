"""What a client adds up for a regression, and how the server reads the totals."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from inpp.federated.plan import WIDE, Refused, SumTask
from inpp.federated.regression.design import Design, numbers_in
from inpp.federated.vectors import STEP
from inpp.storage.arrays import Arrays
from inpp.tables import Records, Schema

_RANGE_STEPS = 2**20  # for half of a column's range in the schema
_MEAN_STEPS = 2**36  # for a mean of 1 over all clients' rows; a client's may reach 64
_ROWS_AT_ONCE = 8_192


class Moments(NamedTuple):
    """`by_class` is (classes, features): the rows that certainly have each category.

    The rest are for the numeric columns in turn: how many rows give one, their mean and spread.
    """

    people: int
    classes: np.ndarray
    by_class: np.ndarray
    given: np.ndarray
    means: np.ndarray
    spreads: np.ndarray


class Derivatives(NamedTuple):
    """Of the log-likelihood. `scatter` sums the outer products of each person's own gradient."""

    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    scatter: np.ndarray | None

    def select(self, is_kept: np.ndarray) -> "Derivatives":
        square = np.ix_(is_kept, is_kept)
        scatter = None if self.scatter is None else self.scatter[square]
        return Derivatives(self[0], self.gradient[is_kept], self.information[square], scatter)


class RegressionSums:
    """A client's answers. `disclose` puts the run in the ledger, and gives the rows it covers."""

    def __init__(self, schema: Schema, disclose: Callable[[], Records]) -> None:
        self._schema, self._rows = schema, cache(disclose)

    def __call__(self, task: SumTask, arrays: Arrays) -> np.ndarray:
        if task.kind == "moments":
            steps = sum_moments(self._schema, self._rows())
        elif task.kind == "newton":
            design = Design.from_arrays(arrays)
            steps = sum_derivatives(self._schema, self._rows(), design, arrays["coefficients"])
        else:
            raise Refused("The task is not of the kind of run that the owner accepted.")
        if not (np.abs(steps) <= WIDE.most_steps).all():
            raise Refused(
                "Its sums leave the range of a secure sum. Its steward should look for values "
                "far beyond the schema's ends, with `inpp schema check`."
            )
        return STEP * np.rint(steps)


def sum_moments(schema: Schema, records: Records) -> np.ndarray:
    """In steps."""
    numeric, middle, half = _ranges(schema)
    is_class, is_certain = ~records.labels.ruled_out, records.boxes.lo == 1
    is_certain[:, numeric] = False
    x = (numbers_in(schema, records.boxes)[:, numeric] - middle) / half
    by_class = [is_certain[rows].sum(axis=0) for rows in is_class.T]
    counts = [records.count_people()], is_class.sum(axis=0), *by_class, np.isfinite(x).sum(axis=0)
    return np.concatenate([*counts, *(_RANGE_STEPS * np.nansum(x**n, axis=0) for n in (1, 2))])


def size_of_moments(schema: Schema) -> int:
    return 1 + len(schema.classes) * (1 + schema.features) + 3 * len(schema.numeric())


def read_moments(total: np.ndarray, schema: Schema) -> Moments:
    (_, middle, half), classes = _ranges(schema), len(schema.classes)
    cuts = np.cumsum([1, classes, classes * schema.features])
    (people,), counts, by_class, numeric = np.split(total, cuts)
    given, first, second = numeric.reshape(3, -1)
    mean, square = (each / _RANGE_STEPS / np.maximum(given, 1) for each in (first, second))
    # Over all rows, with the gaps at the mean; and no less than rounding could hide.
    variance = (np.maximum(square - mean**2, 0) * given + 100 / _RANGE_STEPS) / max(counts.sum(), 1)
    by_class = by_class.reshape(classes, -1)
    return Moments(int(people), counts, by_class, given, middle + half * mean, half * variance**0.5)


def sum_derivatives(
    schema: Schema, records: Records, design: Design, coefficients: np.ndarray
) -> np.ndarray:
    """In steps, at the flat `coefficients`. Of each matrix only the upper triangle is sent."""
    (others, width), size = design.shape, len(coefficients)
    log_likelihood, gradient = 0.0, np.zeros(size)
    information, scatter = np.zeros((2, size, size))
    in_doubt = records.boxes.lo[:, design.is_separated].sum(axis=1) == 0
    for part in _whole_people(records[in_doubt]):
        x, is_class = design.inputs(schema, part.boxes), ~part.labels.ruled_out[:, design.classes]
        logits = np.column_stack([np.zeros(len(x)), x @ coefficients.reshape(design.shape).T])
        logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        chances = np.exp(logs[:, 1:])
        scores = ((is_class[:, 1:] - chances)[:, :, None] * x[:, None]).reshape(len(x), size)
        log_likelihood, gradient = log_likelihood + logs[is_class].sum(), gradient + scores.sum(0)
        blocks = information.reshape(others, width, others, width)
        for a, b in zip(*np.triu_indices(others), strict=True):
            blocks[a, :, b] += (x.T * (chances[:, a] * ((a == b) - chances[:, b]))) @ x
        if design.is_clustered:
            own = np.add.reduceat(scores, np.unique(part.person_numbers(), return_index=True)[1])
            scatter += own.T @ own
    (rows, people), upper = design.sizes, np.triu_indices(size)
    # A step that overshoots may be far worse than this, and needs only to be seen as worse.
    parts = [np.array([max(log_likelihood, -32 * rows)]), gradient, information[upper]]
    parts += [scatter[upper] * people / rows] * design.is_clustered
    return np.asarray(np.concatenate(parts) * (_MEAN_STEPS / rows))


def size_of_derivatives(coefficients: int, *, clustered: bool) -> int:
    return 1 + coefficients + (1 + clustered) * coefficients * (coefficients + 1) // 2


def read_derivatives(total: np.ndarray, design: Design) -> Derivatives:
    (rows, people), size = design.sizes, int(np.prod(design.shape))
    (log_likelihood,), gradient, triangles = np.split(total * (rows / _MEAN_STEPS), [1, 1 + size])
    matrices = np.zeros((1 + design.is_clustered, size, size))
    matrices[:, *np.triu_indices(size)] = triangles.reshape(len(matrices), -1)
    information, *scatter = (np.triu(each, 1).T + each for each in matrices)
    return Derivatives(
        float(log_likelihood),
        gradient,
        information,
        scatter[0] * rows / people if scatter else None,
    )


def _ranges(schema: Schema) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The numeric features, with the middle of each one's range and half its length."""
    low, high = (np.array([c.grid[end] for c, _ in schema.numeric()]) for end in (0, -1))
    return [at for _, at in schema.numeric()], (low + high) / 2, (high - low) / 2


def _whole_people(records: Records) -> Iterator[Records]:
    """The rows in parts, within which each person's follow one another."""
    person = records.person_numbers()
    order = np.argsort(person, kind="stable")
    starts = np.searchsorted(person[order], np.unique(person[order][::_ROWS_AT_ONCE]))
    return (records[rows] for rows in np.split(order, starts[1:]) if len(rows))
