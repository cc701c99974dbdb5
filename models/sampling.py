"""The sampled view: plausible records, drawn inside boxes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from inpp.models.examples import Examples
from inpp.models.nn.devices import generator_from
from inpp.tables.geometry import split_into_blocks

NEIGHBOURS = 6
_BLOCK = 2_000


class Noise(NamedTuple):
    """How points are drawn. `spread` is their standard deviation, as a share of the half-width.

    `shaped` is the share of its variance that follows the neighbouring boxes. `jitter` is an exact
    row's half-width, as a share of the distance to its neighbours.
    """

    spread: float
    shaped: float
    jitter: float = 0.9


LIFELIKE = Noise(0.65, 0.55)

# A network learns best from points that stray further than records do. A class with a clean shape
# is still best drawn close to it, and a noisy one is best smoothed.
NOISES = {"close": Noise(0.8, 0.55, 0.75), "broad": Noise(0.9, 0.3)}


class Sampler:
    """Draws points on one device, without ever reading a value back from it.

    A box's corners are mostly empty, since columns move together within a class. The offsets to
    the nearest boxes of the class show how they do, so part of the noise is a mix of those.
    """

    def __init__(self, examples: Examples, device: torch.device, *, jitter: bool = False) -> None:
        """With `jitter`, exact rows are given a small box, to smooth what is learned from them."""

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array, device=device)

        centres = (examples.lo + examples.hi) / 2
        self._centres = tensor(centres)
        self._half_widths = tensor((examples.hi - examples.lo) / 2)
        self._neighbours = _nearest_in_class(centres, examples.codes, device)
        self._is_exact = tensor((examples.lo == examples.hi).all(axis=1) & jitter)
        self._is_numeric = tensor(examples.space.is_numeric)

        # Category c is drawn when a uniform number falls in [reached − chance, reached).
        spans = examples.space.schema.categorical()
        self._category_columns = len(spans)
        if spans:
            reached, column_of = np.zeros_like(centres), np.zeros(centres.shape[1], np.int64)
            for number, (_, span) in enumerate(spans):
                reached[:, span], column_of[span] = centres[:, span].cumsum(axis=1), number
            self._reached, self._column_of = tensor(reached), tensor(column_of)

    def draw(
        self, rows: torch.Tensor, noise: Noise, generator: torch.Generator | None
    ) -> torch.Tensor:
        """Draw one fresh point for each of `rows`, of shape (len(rows), features)."""
        centres = self._centres[rows]

        def normal(*shape: int) -> torch.Tensor:
            return torch.randn(shape, device=centres.device, generator=generator)

        offsets = self._centres[self._neighbours[rows]] - centres[:, None]
        lengths = offsets.square().sum(dim=1).sqrt()
        shaped = (normal(len(rows), NEIGHBOURS, 1) * offsets).sum(dim=1) / (lengths + 1e-6)
        mixed = noise.shaped**0.5 * shaped + (1 - noise.shaped) ** 0.5 * normal(*centres.shape)
        jitter = noise.jitter * lengths / NEIGHBOURS**0.5
        half_widths = torch.where(self._is_exact[rows, None], jitter, self._half_widths[rows])
        points = centres + (noise.spread * mixed).clamp(-1, 1) * half_widths
        if not self._category_columns:
            return points

        shape = (len(rows), self._category_columns)
        uniform = torch.rand(shape, device=centres.device, generator=generator)[:, self._column_of]
        reached = self._reached[rows]
        chosen = (reached - centres <= uniform) & (uniform < reached)
        return torch.where(self._is_numeric, points, chosen.float())


def draw_points(examples: Examples, rows: np.ndarray, rng: np.random.Generator) -> Examples:
    """Draw a point inside each of `rows`. Repeats of a row share its weight."""
    sampler = Sampler(examples, torch.device("cpu"))
    points = sampler.draw(torch.as_tensor(rows), LIFELIKE, generator_from(rng)).numpy()
    picked = examples[rows]
    return replace(picked, lo=points, hi=points, weights=picked.weights / np.bincount(rows)[rows])


def _nearest_in_class(centres: np.ndarray, codes: np.ndarray, device: torch.device) -> torch.Tensor:
    """Find (rows, NEIGHBOURS) row numbers. Searching block by block keeps it near-linear."""
    nearest = torch.empty((len(centres), NEIGHBOURS), dtype=torch.int64, device=device)
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        for block in split_into_blocks(centres[members], _BLOCK):
            rows = torch.as_tensor(members[block], device=device)
            points = torch.as_tensor(centres[members[block]], device=device)
            # Squared distances, less a constant in each row.
            distances = torch.addmm(points.square().sum(dim=1), points, points.T, alpha=-2)
            distances.fill_diagonal_(torch.inf)
            count = max(min(NEIGHBOURS, len(rows) - 1), 1)
            found = distances.topk(count, dim=1, largest=False).indices
            nearest[rows] = rows[found.tile(NEIGHBOURS)[:, :NEIGHBOURS]]
    return nearest
