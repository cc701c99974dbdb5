"""A graph that joins each row to its nearest neighbours, in time near-linear in the rows."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from inpp.tables.geometry import split_into_blocks, squared_distances

_BLOCK = 1_500
_PARTITIONS = 4
_DIMENSIONS = 40


def neighbour_graph(points: np.ndarray, count: int, rng: np.random.Generator) -> csr_array:
    """D^−½ W D^−½, where W is symmetric and falls off with distance, and D holds its row sums."""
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
    """Row numbers and squared distances, each (rows, count), of nearly the nearest other rows.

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
    """Centred, and if wide, on roughly their leading principal axes: quicker, and less noisy."""
    centred = (points - points.mean(axis=0)).astype(np.float32)
    if centred.shape[1] <= _DIMENSIONS:
        return centred
    sample = centred[rng.permutation(len(centred))[:5_000]]
    axes = rng.normal(size=(centred.shape[1], _DIMENSIONS)).astype(np.float32)
    for _ in range(4):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return centred @ axes
