"""The `groups` encoder: each box stands for at least k similar people of one class."""

from collections.abc import Collection

import numpy as np
from threadpoolctl import threadpool_limits

from inpp.privacy.encoders.batch import Batch
from inpp.privacy.encoders.clustering import centres_of, cluster
from inpp.privacy.encoders.diversity import diversify
from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.randomness import Randomness
from inpp.tables import Boxes, Encoding, Groups, LabelSets, NumericColumn, Records, Schema
from inpp.tables.geometry import even_axis
from inpp.tables.sets import number_in_order

_FLOOR = 0.15
_POWER = 0.5


def encode_groups(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    randomness: Randomness,
) -> Batch:
    """Fine groups of at least k people, and D_EN boxes that each hull two or more of them.

    A class of fewer than k people is withheld, and one of fewer than 2k forms a single box. All of
    a person's rows of one class share a group: in several, they could be intersected.
    """
    cells, codes = schema.to_cells(records.boxes), records.labels.codes
    with threadpool_limits(1):  # the matrices are small, and threads only get in each other's way
        home, parents = _group(
            cells, codes, records.person_numbers(), schema, encoding.k, safeguards
        )

    # Renumber at random, so that neither order nor refinement says how the groups were found.
    released = home >= 0
    order = randomness.permutation(len(parents))
    parents = randomness.permutation(parents.max(initial=-1) + 1)[parents]
    order = order[np.argsort(parents[order], kind="stable")]
    home[released], parents = np.argsort(order)[home[released]], parents[order]

    fine = safeguards.widen(cells[released].hulls(home[released]), schema, randomness)

    def as_groups(boxes: Boxes, member_of: np.ndarray) -> Groups:
        _, first, counts = np.unique(member_of, return_index=True, return_counts=True)
        labels = LabelSets.exact(codes[released][first], len(schema.classes))
        return Groups(schema.from_cells(boxes), labels, counts)

    coarse = as_groups(fine.hulls(parents), parents[home[released]])
    return Batch(coarse, as_groups(fine, home[released]), parents, home, records.labels)


def _group(
    cells: Boxes,
    codes: np.ndarray,
    people: np.ndarray,
    schema: Schema,
    k: int,
    safeguards: Safeguards,
) -> tuple[np.ndarray, np.ndarray]:
    """Each record's fine group, or -1, and each fine group's box."""
    points = embed(cells, codes, schema, ignored=safeguards.sensitive)
    sensitive = [schema.names.index(name) for name in safeguards.sensitive]
    home = np.full(len(cells), -1)
    parents = np.empty(0, np.int64)
    for code in np.flatnonzero(np.bincount(codes[codes >= 0]) >= k):
        rows = np.flatnonzero(codes == code)
        person = number_in_order(people[rows])
        if (count := person.max() + 1) < k:
            continue
        own = points[rows] if count == len(rows) else centres_of(points[rows], person)
        group = cluster(own, k)
        if sensitive:
            least = list(safeguards.sensitive.values())
            values = _one_value_each(schema.middle_cells(cells[rows])[:, sensitive], person)
            if (diverse := diversify(own, group, values, least)) is None:
                continue
            group = diverse
        centres = centres_of(own, group)
        pairs = cluster(centres, min(2, len(centres)))
        home[rows] = len(parents) + group[person]
        parents = np.concatenate([parents, parents.max(initial=-1) + 1 + pairs])
    return home, parents


def _one_value_each(values: np.ndarray, person: np.ndarray) -> np.ndarray:
    """(people, columns): each one's first value that is no gap, so that l values take l people."""
    first = np.full((person.max() + 1, values.shape[1]), -1)
    for column, cells in enumerate(values.T):
        given = np.flatnonzero(cells >= 0)
        who, at = np.unique(person[given], return_index=True)
        first[who, column] = cells[given[at]]
    return first


def embed(cells: Boxes, codes: np.ndarray, schema: Schema, ignored: Collection[str]) -> np.ndarray:
    """A point for each record, so that near points make narrow boxes where narrowness matters.

    Every column has unit variance, times a weight that grows with what it tells about the class.
    A gap is a place of its own, since one gap in a group opens the whole group's range.
    """
    parts, relevance = [np.zeros((len(cells), 1), np.float32)], [0.0]
    for column, at in schema.layout():
        if column.name in ignored:
            continue
        lo, hi = cells.lo[:, at], cells.hi[:, at]
        if isinstance(column, NumericColumn):
            positions = even_axis(column)[1]
            start, end = positions[lo], positions[hi + 1]
            part, value = (start + end) / 2, (lo + hi)[:, 0]
            if (lo != hi).any():
                part = np.hstack([part, np.where(lo != hi, end - start, 0) / 2])
        else:
            part, value = hi / hi.sum(axis=1, keepdims=True), hi.argmax(axis=1)
        if spread := np.sqrt(part.var(axis=0).sum()):
            parts.append(((part - part.mean(axis=0)) / spread).astype(np.float32))
            relevance.append(_information(value, codes))

    weights = (np.array(relevance) / (max(relevance) or 1)) ** _POWER + _FLOOR
    for part, weight in zip(parts, weights, strict=True):
        part *= weight
    return np.hstack(parts)


def _information(values: np.ndarray, codes: np.ndarray) -> float:
    """Mutual information in nats, less what chance alone would give."""
    values, codes = ((np.bincount(part) > 0).cumsum()[part] - 1 for part in (values, codes))
    rows, columns = values.max() + 1, codes.max() + 1
    joint = np.bincount(values * columns + codes, minlength=rows * columns) / len(values)
    apart = np.outer(np.bincount(values), np.bincount(codes)).ravel() / len(values) ** 2
    seen = joint > 0
    chance = (rows - 1) * (columns - 1) / (2 * len(values))
    return max(float(joint[seen] @ np.log(joint[seen] / apart[seen])) - chance, 0.0)
