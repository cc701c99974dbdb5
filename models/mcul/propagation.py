"""Spreading evidence over a neighbour graph, so that unlabelled rows show where classes lie."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax

from inpp.models.mcul.evidence import Evidence
from inpp.tables.geometry import split_into_blocks, squared_distances

_NEIGHBOURS = 15
_REACH = 0.995
_AMPLITUDE = 2.5
_STEPS = 150
_CONFIDENCE = 4.0
_BALANCING_STEPS = 30
_MOST_BOXES = 60_000  # the network that imitates the guesses carries them to all the others
_BLOCK = 1_500
_PARTITIONS = 4
_DIMENSIONS = 40


class Propagation:
    """Guesses the class of every box. The graph is built once, when it is first needed."""

    def __init__(
        self, points: np.ndarray, weights: np.ndarray, labelled: np.ndarray, seed: int
    ) -> None:
        """`labelled` are the boxes with evidence. In a large table they get half of the graph."""
        self._points, self._weights = points, weights
        self._rng = np.random.default_rng(seed)
        keys = self._rng.random(len(points))
        keys[self._rng.permutation(labelled)[: _MOST_BOXES // 2]] = -1
        self._boxes = np.sort(np.argsort(keys)[:_MOST_BOXES])

    @cached_property
    def _graph(self) -> csr_array:
        return neighbour_graph(self._points[self._boxes], _NEIGHBOURS, self._rng)

    def guess(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Guess chances (boxes, classes), and weigh the boxes, at 0 outside the graph."""
        node_of = np.full(len(self._points), -1)
        node_of[self._boxes] = np.arange(len(self._boxes))
        evidence = evidence[node_of[evidence.box_of] >= 0]
        shares, weights = evidence.class_shares(), self._weights[self._boxes]
        base = np.log(shares).astype(np.float32)
        field = smooth_logits(self._graph, node_of[evidence.box_of], evidence, base)
        # Away from the evidence the field fades long before it changes its mind.
        strength = np.sqrt((field**2).mean(axis=1, keepdims=True))
        logits = _CONFIDENCE * field / (strength + np.median(strength) + 1e-9) + base
        for _ in range(_BALANCING_STEPS):  # until each class has its share of the rows
            logits += np.log(shares * weights.sum() / (weights @ softmax(logits, axis=1)))

        chances = np.zeros((len(self._points), evidence.classes), np.float32)
        chances[self._boxes] = softmax(logits, axis=1)
        return chances, self._weights * (node_of >= 0)


def smooth_logits(
    graph: csr_array, nodes: np.ndarray, evidence: Evidence, base: np.ndarray
) -> np.ndarray:
    """Find the logits f (nodes, K), to be added to `base`, that are smooth and fit the evidence.

    With the graph S, reach r and amplitude a, f minimises the log loss of the records, which sit
    at `nodes`, plus fᵀ(I − rS)f / 2a². So the sets of neighbouring records intersect, where
    averaging them would blur them. Each class's mean is held at 0: otherwise a class that chance
    left open a little more often would flood the graph. The method is Nesterov's.
    """
    size = graph.shape[0]
    gather = csr_array(
        (_AMPLITUDE**2 * evidence.weights, (nodes, np.arange(len(nodes)))),
        shape=(size, len(nodes)),
        dtype=np.float32,
    )
    steps = 1 / (1 + _REACH + gather.sum(axis=1)[:, None] / 2)  # bounds on the curvature
    field = ahead = np.zeros((size, evidence.classes), np.float32)
    for step in range(_STEPS):
        logits = ahead[nodes] + base
        errors = softmax(logits, axis=1) - softmax(logits + evidence.log_likelihood, axis=1)
        moved = ahead - steps * (ahead - _REACH * (graph @ ahead) + gather @ errors)
        moved -= steps * (moved.sum(axis=0) / steps.sum())
        field, ahead = moved, moved + min(step / (step + 3), 0.9) * (moved - field)
    return field


def neighbour_graph(points: np.ndarray, count: int, rng: np.random.Generator) -> csr_array:
    """Join each row to its nearest neighbours, in time near-linear in the rows.

    It is D^−½ W D^−½, where W is symmetric and falls off with distance, and D holds its row sums.
    """
    rows = len(points)
    count = min(count, rows - 1)
    if not count:
        return csr_array((rows, rows), dtype=np.float32)
    found, distances = nearest(_reduced(points, rng), count, rng)
    # Each row's own scale, so that sparse regions are joined as well as dense ones.
    weights = np.exp(-2 * distances / (distances.max(axis=1, keepdims=True) + 1e-12))
    starts = np.arange(0, rows * count + 1, count)
    graph = csr_array((weights.ravel(), found.ravel(), starts), shape=(rows, rows))
    graph = graph + graph.T
    scale = diags_array(graph.sum(axis=1) ** -0.5)
    return csr_array(scale @ graph @ scale, dtype=np.float32)


def nearest(
    points: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Find nearly the nearest other rows: their numbers and squared distances, (rows, count).

    The search stays within blocks. Several partitions, cut along different axes, mend the seams.
    """
    found = np.full((len(points), count), -1)
    distances = np.full(found.shape, np.inf, np.float32)
    for _ in range(_PARTITIONS if len(points) > _BLOCK else 1):
        axes = rng.normal(size=(points.shape[1], 6)).astype(np.float32)
        for rows in split_into_blocks(points @ axes, _BLOCK):
            between = squared_distances(points[rows], points[rows])
            np.fill_diagonal(between, np.inf)
            best = np.argpartition(between, count - 1, axis=1)[:, :count]
            is_known = (rows[best][:, :, None] == found[rows][:, None]).any(axis=2)
            fresh = np.where(is_known, np.inf, np.take_along_axis(between, best, axis=1))
            offers = np.hstack([distances[rows], fresh])
            kept = np.argsort(offers, axis=1)[:, :count]
            found[rows] = np.take_along_axis(np.hstack([found[rows], rows[best]]), kept, axis=1)
            distances[rows] = np.take_along_axis(offers, kept, axis=1)
    return found, distances


def _reduced(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centre the points, and if wide, project them on roughly their leading principal axes."""
    centred = (points - points.mean(axis=0)).astype(np.float32)
    if centred.shape[1] <= _DIMENSIONS:
        return centred
    sample = centred[rng.permutation(len(centred))[:5_000]]
    axes = rng.normal(size=(centred.shape[1], _DIMENSIONS)).astype(np.float32)
    for _ in range(4):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return centred @ axes
