"""A regression's first sum: the counts, means and spreads from which its terms are chosen."""

from typing import NamedTuple

import numpy as np

from inpp.federated.regression.plausible import numbers_in
from inpp.tables import Records, Schema

_RANGE_STEPS = 2**20  # for half of a column's range in the schema
_ROUNDING = 100 / _RANGE_STEPS  # the most that it could hide of a sum of squares


class Moments(NamedTuple):
    """The clients' rows in summary.

    `by_class` is (classes, features): the rows that certainly have each category.

    `given`, `means`, `spreads` and `is_flat` are for the numeric columns in turn.

    With site terms, only the `mixed_sites`, which have several classes or some event, tell of
    the effects, and only of the features that `vary` among the known values of one of them.
    """

    people: int
    classes: np.ndarray
    by_class: np.ndarray
    given: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    is_flat: np.ndarray
    mixed_sites: int | None
    vary: np.ndarray


def sum_moments(schema: Schema, records: Records, *, site_terms: bool) -> np.ndarray:
    """Give a client's part, in steps."""
    numeric, middle, half = _ranges(schema)
    is_class, is_certain = _classes_of(records), records.boxes.lo == 1
    is_certain[:, numeric] = False
    numbers = numbers_in(schema, records.boxes)
    x = (numbers[:, numeric] - middle) / half
    by_class = [is_certain[rows].sum(axis=0) for rows in is_class.T]
    parts = [[records.count_people()], is_class.sum(axis=0), *by_class, np.isfinite(x).sum(axis=0)]
    parts += [_RANGE_STEPS * np.nansum(x**power, axis=0) for power in (1, 2)]
    if site_terms:
        is_mixed = is_class.any(axis=0).sum() > 1
        if schema.axis:
            is_mixed = is_class[:, 1].any()
        varies = np.fmin.reduce(numbers, initial=np.inf) < np.fmax.reduce(numbers, initial=-np.inf)
        parts += [[is_mixed], is_mixed & varies]
    return np.concatenate(parts)


def _classes_of(records: Records) -> np.ndarray:
    if records.observed:
        return np.column_stack([records.observed.is_censored, records.observed.is_event])
    return ~records.labels.ruled_out


def count_classes(schema: Schema) -> int:
    """Count a regression's classes. Of a time or a measurement they are: censored, and seen."""
    return 2 if schema.axis else len(schema.classes)


def size_of_moments(schema: Schema, *, site_terms: bool) -> int:
    size = 1 + count_classes(schema) * (1 + schema.features) + 3 * len(schema.numeric())
    return size + 1 + schema.features if site_terms else size


def read_moments(total: np.ndarray, schema: Schema) -> Moments:
    (_, middle, half), classes = _ranges(schema), count_classes(schema)
    cuts = np.cumsum([1, classes, classes * schema.features, 3 * len(middle)])
    (people,), counts, by_class, numeric, of_sites = np.split(total, cuts)
    given, first, second = numeric.reshape(3, -1)
    mean, square = (each / _RANGE_STEPS / np.maximum(given, 1) for each in (first, second))
    deviations = np.maximum(square - mean**2, 0) * given
    variance = (deviations + _ROUNDING) / max(counts.sum(), 1)  # missing values at the mean
    return Moments(
        people=int(people),
        classes=counts,
        by_class=by_class.reshape(classes, -1),
        given=given,
        means=middle + half * mean,
        spreads=half * variance**0.5,
        is_flat=deviations <= _ROUNDING,
        mixed_sites=round(of_sites[0]) if len(of_sites) else None,
        vary=of_sites[1:] > 0.5 if len(of_sites) else np.ones(schema.features, bool),
    )


def _ranges(schema: Schema) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Give the numeric features, with the middle of each one's range and half its length."""
    low, high = (np.array([c.grid[end] for c, _ in schema.numeric()]) for end in (0, -1))
    return [at for _, at in schema.numeric()], (low + high) / 2, (high - low) / 2
