"""Cox's regression for a time, stratified by site, and least squares for a measurement.

Each takes the shape of a logistic regression of two classes, so that the rounds are the same.
"""

import numpy as np

from inpp.federated.regression.design import Design
from inpp.federated.regression.likelihood import (
    Derivatives,
    pooled_derivatives,
    profile_derivatives,
)
from inpp.federated.regression.plausible import measured_values
from inpp.models.cox import partial_likelihood
from inpp.models.links import Link, NormalErrors, ProportionalHazards
from inpp.tables import Records, Schema
from inpp.tables.axes import Axis

_MOST_MEAN = 32  # a step that overshoots must stay within a secure sum's range
_HIGHEST_SCORE = 30


def derivatives(
    schema: Schema, records: Records, design: Design, coefficients: np.ndarray, *, site_terms: bool
) -> Derivatives:
    """Differentiate a client's part of the log-likelihood that its outcome has."""
    if schema.time:
        return _cox(schema, records, design, coefficients)
    if schema.measured:
        return _least_squares(schema, records, design, coefficients, site_terms=site_terms)
    derive = profile_derivatives if site_terms else pooled_derivatives
    return derive(schema, records, design, coefficients)


def size_of_totals(schema: Schema) -> int:
    """Count the `totals` of the derivatives, from which `link_of` makes predictions absolute."""
    return 2 * schema.time.column.cells if schema.time else 2 if schema.measured else 0


def link_of(schema: Schema, totals: np.ndarray | None) -> Link | None:
    """Give the hazard in each range, or the spread of the errors, over all the sites together."""
    if totals is None:
        return None
    counts, sums = totals.reshape(2, -1)
    if schema.measured:
        middle, half = middle_and_half(schema.measured)
        return NormalErrors(middle, half, half * max(sums[0] / counts[0], 1e-12) ** 0.5)
    return ProportionalHazards((counts.round().clip(0) / np.maximum(sums, 1e-6)).cumsum())


def middle_and_half(axis: Axis) -> tuple[float, float]:
    """Give the public centre and unit in which a measurement is fitted."""
    low, high = axis.edges[[0, -1]].tolist()
    return (low + high) / 2, (high - low) / 2


def _cox(schema: Schema, records: Records, design: Design, coefficients: np.ndarray) -> Derivatives:
    """Differentiate the site's partial likelihood, in which times count only by their order.

    The totals are each public range's events and its exposure, Σ exp(score). Whoever left in a
    range counts for half of it, so no exact time is in them. The intercept means nothing by itself:
    `overall` has it keep the whole exposure steady while the slopes move.
    """
    time, observed = schema.time, records.observed
    assert time
    assert observed
    x, times, events = design.inputs(schema, records.boxes), observed.values, observed.is_event
    scores = x @ coefficients + records.boxes.lo @ design.stand_ins
    rows = records.boxes.lo[:, design.is_separated].sum(axis=1) == 0
    found = partial_likelihood(x[rows] * design.is_slope, scores[rows], times[rows], events[rows])
    found.information[0, 0] = events.sum()  # the scale by which other terms are judged

    is_in = time.ranges_of(times)[:, None] == np.arange(time.column.cells)
    has_ended = is_in & events[:, None]
    shares = np.where((times[:, None] >= time.edges[1:]) & ~has_ended, 1, is_in / 2)
    exposures = shares * np.exp(scores.clip(max=_HIGHEST_SCORE))[:, None]
    most = _MOST_MEAN * design.sizes[0]
    return Derivatives(
        found.logarithm,
        found.gradients.sum(axis=0),
        found.information,
        _scatter(found.gradients, records[rows], design),
        np.append(0, exposures.mean(axis=1) @ x).clip(-most, most)[None],
        np.append(has_ended.sum(axis=0), exposures.sum(axis=0).clip(max=most)),
    )


def _least_squares(
    schema: Schema, records: Records, design: Design, coefficients: np.ndarray, *, site_terms: bool
) -> Derivatives:
    """Differentiate −½ Σ error². A site's own intercept takes the means out of the rest.

    The totals are the rows, and their squared errors under the one intercept that predictions use.
    """
    assert schema.measured
    middle, half = middle_and_half(schema.measured)
    x = design.inputs(schema, records.boxes)
    errors = (measured_values(schema, records) - middle) / half - x @ coefficients
    totals, overall = np.array([len(x), errors @ errors]), None
    if site_terms:
        overall = np.append(errors.sum(), x.sum(axis=0))[None]
        x, errors = x - x.mean(axis=0) * design.is_slope, errors - errors.mean()
    scatter = _scatter(x * errors[:, None], records, design)
    return Derivatives(-errors @ errors / 2, errors @ x, x.T @ x, scatter, overall, totals)


def _scatter(gradients: np.ndarray, records: Records, design: Design) -> np.ndarray | None:
    if not design.is_clustered:
        return None
    own = np.zeros_like(gradients)
    np.add.at(own, records.person_numbers(), gradients)
    return np.asarray(own.T @ own)
