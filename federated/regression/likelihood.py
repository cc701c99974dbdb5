"""A client's log-likelihood and its derivatives, with or without an intercept of its own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inpp.federated.regression.design import Design
from inpp.tables import Records, Schema

_ROWS_AT_ONCE = 8_192
_MOST_STEPS = 200
_LONGEST_STEP = 10.0
_SOLVED = 1e-12  # what a further step would add to the log-likelihood
_ROUNDING = 1e-12


class Derivatives(NamedTuple):
    """The log-likelihood and its derivatives.

    `scatter` sums the outer products of each person's own gradient.

    With site terms, the slopes' entries are those of the profile likelihood, and the intercepts'
    are of the sites' own. `overall` is then of the one intercept that predictions use. It has a
    row for each class: the observed count less the expected, and the expected count's gradient.

    Only a time or a measurement has `totals`, which `outcomes.py` explains.
    """

    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    scatter: np.ndarray | None
    overall: np.ndarray | None = None
    totals: np.ndarray | None = None

    def select(self, is_kept: np.ndarray) -> "Derivatives":
        square = np.ix_(is_kept, is_kept)
        return Derivatives(
            self.log_likelihood,
            self.gradient[is_kept],
            self.information[square],
            None if self.scatter is None else self.scatter[square],
            None if self.overall is None else self.overall[:, np.append(True, is_kept)],
            self.totals,
        )


def pooled_derivatives(
    schema: Schema, records: Records, design: Design, coefficients: np.ndarray
) -> Derivatives:
    """Differentiate at the flat `coefficients`, whose intercepts all sites share."""
    return _derivatives(schema, _in_doubt(records, design), design, _by_class(design, coefficients))


def profile_derivatives(
    schema: Schema, records: Records, design: Design, coefficients: np.ndarray
) -> Derivatives:
    """Differentiate at these slopes, and at the intercepts that fit this site best for them.

    With a for the intercepts, b for the slopes and H for the information, the slopes' scores
    become U_b − H_ba H_aa⁻¹ U_a. Their information is then the Schur complement of H_aa.
    A class that the site lacks has an intercept of −∞, and a site of one class gives zeros.
    """
    weights, rows = _by_class(design, coefficients), _in_doubt(records, design)
    is_intercept = ~design.is_slope
    shared = _derivatives(schema, records, design, weights)
    overall = np.column_stack([shared.gradient, shared.information])[is_intercept]

    if len(rows):
        weights[:, 0] = 0
        parts = [_logits(schema, part, design, weights)[1:] for part in _whole_people(rows)]
        weights[:, 0] = _own_intercepts(*map(np.concatenate, zip(*parts, strict=True)))
    own = _derivatives(schema, rows, design, weights)
    inverse = np.linalg.pinv(own.select(is_intercept).information, _ROUNDING, hermitian=True)
    across = np.ix_(design.is_slope, is_intercept)
    project = np.eye(len(coefficients))
    project[across] = -own.information[across] @ inverse
    return Derivatives(
        own.log_likelihood,
        project @ own.gradient,
        project @ own.information @ project.T,
        None if own.scatter is None else project @ own.scatter @ project.T,
        overall,
    )


def _derivatives(
    schema: Schema, records: Records, design: Design, weights: np.ndarray
) -> Derivatives:
    """Differentiate by the `weights` of each class but the first."""
    (others, width), size = design.shape, weights[1:].size
    log_likelihood, gradient = 0.0, np.zeros(size)
    information, scatter = np.zeros((2, size, size))
    blocks = information.reshape(others, width, others, width)
    for part in _whole_people(records):
        x, logits, is_class = _logits(schema, part, design, weights)
        logs = _log_chances(logits)
        chances = np.exp(logs[:, 1:])
        scores = ((is_class[:, 1:] - chances)[:, :, None] * x[:, None]).reshape(len(x), size)
        log_likelihood, gradient = log_likelihood + logs[is_class].sum(), gradient + scores.sum(0)
        for a, b in zip(*np.triu_indices(others), strict=True):
            blocks[a, :, b] += (x.T * (chances[:, a] * ((a == b) - chances[:, b]))) @ x
        if design.is_clustered:
            own = np.add.reduceat(scores, np.unique(part.person_numbers(), return_index=True)[1])
            scatter += own.T @ own
    information = np.triu(information) + np.triu(information, 1).T
    return Derivatives(
        log_likelihood, gradient, information, scatter if design.is_clustered else None
    )


def _own_intercepts(offsets: np.ndarray, is_class: np.ndarray) -> np.ndarray:
    """Solve for the intercept of each class, by Newton steps. Both arrays are (rows, classes)."""
    is_present = is_class.any(axis=0)
    offsets, is_class = offsets[:, is_present], is_class[:, is_present]
    counts = is_class.sum(axis=0)
    found = np.log(counts) - np.median(offsets, axis=0)
    best, step = -np.inf, np.zeros(len(counts))
    for _ in range(_MOST_STEPS):
        logs = _log_chances(offsets + found + step)
        if logs[is_class].sum() < best * (1 + _ROUNDING):
            step /= 2
            continue
        found, best, chances = found + step, logs[is_class].sum(), np.exp(logs)
        expected = chances.sum(axis=0)
        # Only the intercepts' differences matter, so without the ridge it would be singular.
        information = np.diag(expected + _ROUNDING * len(offsets)) - chances.T @ chances
        step = np.linalg.solve(information, counts - expected)
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        if step @ (counts - expected) < _SOLVED:
            break
    intercepts = np.full(is_present.shape, -np.inf)
    intercepts[is_present] = found + step
    return intercepts


def _by_class(design: Design, coefficients: np.ndarray) -> np.ndarray:
    """Give (classes, inputs), with zeros for the reference class."""
    return np.vstack([np.zeros(design.shape[1]), coefficients.reshape(design.shape)])


def _logits(
    schema: Schema, records: Records, design: Design, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each row's inputs, its logit of each class, and which class it has."""
    x = design.inputs(schema, records.boxes)
    logits = weights[:, 0] + x[:, 1:] @ weights[:, 1:].T
    logits[:, 1] += records.boxes.lo @ design.stand_ins
    return x, logits, ~records.labels.ruled_out[:, design.classes]


def _log_chances(logits: np.ndarray) -> np.ndarray:
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def _in_doubt(records: Records, design: Design) -> Records:
    return records[records.boxes.lo[:, design.is_separated].sum(axis=1) == 0]


def _whole_people(records: Records) -> Iterator[Records]:
    """Give the rows in parts, within which each person's follow one another."""
    person = records.person_numbers()
    order = np.argsort(person, kind="stable")
    starts = np.searchsorted(person[order], np.unique(person[order][::_ROWS_AT_ONCE]))
    return (records[rows] for rows in np.split(order, starts[1:]) if len(rows))
