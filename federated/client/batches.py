"""A client's batches for one round."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from inpp.federated.plan import RoundRecipe
from inpp.models.ensemble import Ensemble
from inpp.models.examples import Examples
from inpp.models.sampling import LIFELIKE, Sampler
from inpp.tables import Records
from inpp.tables.sets import row_bytes

_SMALLEST_BATCH = 16
_NOISE = 0.15  # on measured ranges, in standardised units
_ELEMENTS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class LocalRows:
    """A client's rows. With `hides_points`, each box is a privacy range around a record."""

    records: Records
    hides_points: bool = False


class LocalBatches:
    """Fresh points inside privacy ranges, and exact rows nudged toward their like.

    `guesses` are the rows' likeliest classes, which say which rows are alike. Only measured
    ranges are fed as they are, since only their widths mean something.
    """

    def __init__(
        self, local: LocalRows, model: Ensemble, guesses: np.ndarray, generator: torch.Generator
    ) -> None:
        (member,), self._generator = model.members, generator
        self._view = member.view.weights
        self._mean, self._scale = (torch.tensor(a).float() for a in (member.mean, member.scale))
        lo, hi = model.space.place(local.records.boxes)
        self._sampler = None
        if local.hides_points or not model.measured:
            # Records that share a box would be one another's nearest neighbours.
            _, first, box = np.unique(row_bytes(lo, hi, guesses), True, True)
            boxes = lo[first], hi[first], guesses[first], np.bincount(box)
            examples = Examples(model.space, model.fusion.shape[1], *boxes)
            self._sampler = Sampler(examples, torch.device("cpu"), jitter=True)
            self._box = torch.from_numpy(box)
            lo = hi = (lo + hi) / 2
        self._lo, self._hi = torch.from_numpy(lo), torch.from_numpy(hi)

    def epoch(self, recipe: RoundRecipe) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yield inputs with their row numbers. Equal steps for all keep a client at its share."""
        count, features = self._lo.shape
        if recipe.exact:
            yield self._inputs(self._lo, self._hi), torch.arange(count)
            return
        passes = range(-(-_SMALLEST_BATCH * recipe.batches // count))
        order = torch.cat([torch.randperm(count, generator=self._generator) for _ in passes])
        batches = order.tensor_split(recipe.batches)
        at_once = max(_ELEMENTS_AT_ONCE // (len(batches[0]) * features), 1)
        for start in range(0, len(batches), at_once):
            some = batches[start : start + at_once]
            inputs = self._noisy_inputs(torch.cat(some)).split([len(rows) for rows in some])
            yield from zip(inputs, some, strict=True)

    def draw(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Draw both ends of a fresh point in each of the `rows`' boxes, or of its range."""
        if not self._sampler:
            return self._lo[rows], self._hi[rows]
        points = self._sampler.draw(self._box[rows], LIFELIKE, self._generator)
        return points, points

    def _noisy_inputs(self, rows: torch.Tensor) -> torch.Tensor:
        inputs = self._inputs(*self.draw(rows))
        if self._sampler:
            return inputs
        return inputs + _NOISE * torch.randn(inputs.shape, generator=self._generator)

    def _inputs(self, lo: torch.Tensor, hi: torch.Tensor) -> torch.Tensor:
        viewed = torch.cat([a * lo + b * hi for a, b in self._view], dim=1)
        return (viewed - self._mean) / self._scale
