"""How often the true label can be inferred from a release of label sets, by the release alone."""

from typing import NamedTuple

import numpy as np

from inpp.storage.values import Value
from inpp.tables import Groups, LabelSets, Records, RecordSets, Schema
from inpp.tables.estimates import Estimate, share
from inpp.tables.geometry import split_into_blocks, squared_distances

_NEIGHBOURS = 6
_BLOCK = 3_000
_STEPS = 30
_PRIOR_RECORDS = 0.05  # so that no class is ever quite impossible


class LabelInference(Value):
    """How often a record's class is guessed, by an attacker with more and more to go on."""

    records: int
    without_release: Estimate
    own_set: Estimate
    with_group: Estimate
    with_neighbours: Estimate

    @property
    def best(self) -> Estimate:
        return max(self.own_set, self.with_group, self.with_neighbours, key=lambda e: e.value)


class Posteriors(NamedTuple):
    """Estimated shares of the classes: (classes,) overall, and else (boxes, classes)."""

    overall: np.ndarray
    in_group: np.ndarray
    with_neighbours: np.ndarray


def box_posteriors(groups: Groups, sets: RecordSets, schema: Schema) -> Posteriors:
    """Expectation-maximisation of each box's mix of classes, given its records' sets."""
    known = ~groups.labels.ruled_out * (groups.counts * (groups.labels.codes >= 0))[:, None]
    if not len(sets):
        return Posteriors(_normalised(known.sum(axis=0)), *[_normalised(known)] * 2)
    likelihood = np.exp(sets.labels.log_likelihood())

    def fit(sources: np.ndarray | None) -> np.ndarray:
        """Each box pools the expected counts of the boxes in its row of `sources`, or of all."""
        shares = np.ones(known.shape)
        for _ in range(_STEPS):
            counts = known + _PRIOR_RECORDS / known.shape[1]
            np.add.at(counts, sets.boxes, _normalised(likelihood * shares[sets.boxes]))
            pooled = counts.sum(axis=0) if sources is None else counts[sources].sum(axis=1)
            shares = np.broadcast_to(_normalised(pooled), known.shape)
        return np.where(known.any(axis=1, keepdims=True), _normalised(known + 1e-12), shares)

    own = np.arange(len(groups))[:, None]
    near = np.hstack([own, own, _nearest(groups, schema)])  # a box's own sets count thrice
    return Posteriors(fit(None)[sets.boxes[0]], fit(own), fit(near))


def infer_labels(
    groups: Groups, posteriors: Posteriors, home: np.ndarray, drawn: LabelSets, members: Records
) -> LabelInference | None:
    """Infer the class from one row of each person who has a set and a known class, if any."""
    truth = members.labels
    rows = np.flatnonzero((groups.labels.codes[home] < 0) & (truth.codes >= 0))
    if not len(rows):
        return None
    rows = rows[np.unique(members.person_numbers()[rows], return_index=True)[1]]
    codes, boxes, likelihood = truth.codes[rows], home[rows], np.exp(drawn[rows].log_likelihood())

    def right(prior: np.ndarray) -> Estimate:
        return share((likelihood * prior).argmax(axis=1) == codes)

    return LabelInference(
        records=len(codes),
        without_release=share(codes == np.bincount(codes).argmax()),
        own_set=right(posteriors.overall),
        with_group=right(posteriors.in_group[boxes]),
        with_neighbours=right(posteriors.with_neighbours[boxes]),
    )


def _nearest(groups: Groups, schema: Schema) -> np.ndarray:
    """(boxes, neighbours): the boxes with the nearest centres, the box itself among them."""
    cells = schema.to_cells(groups.boxes)
    centres = (cells.lo + cells.hi) / 2
    centres /= np.maximum(centres.std(axis=0), 0.5)
    count = min(_NEIGHBOURS, len(groups))
    nearest = np.empty((len(groups), count), np.int64)
    for rows in split_into_blocks(centres, _BLOCK):
        distances = squared_distances(centres[rows], centres[rows])
        nearest[rows] = rows[np.argpartition(distances, count - 1, axis=1)[:, :count]]
    return nearest


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)
