"""The one source of noise: OpenDP's discrete Gaussian, on whole numbers of fixed-point steps."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from opendp.mod import Measurement

_MARGIN = 1 + 1e-9  # so that rounding never makes the parts of a request cost more than the whole
# Discrete Gaussians of this scale add up as Gaussians do, to within e^-300 of the cost
# (Kairouz, Liu and Steinke, 2021, theorem 1).
_LEAST_SHARE = 6.0


@dataclass(frozen=True)
class Gaussian:
    """Noise of standard deviation `scale`, for sums that one person moves by `sensitivity`.

    Both are in steps, and the sensitivity is a Euclidean length.

    >>> round(Gaussian(scale=20, sensitivity=10).rho, 6)
    0.125
    """

    scale: float
    sensitivity: float

    @classmethod
    def costing(cls, rho: float, sensitivity: float) -> Self:
        return cls(_MARGIN * sensitivity / math.sqrt(2 * rho), sensitivity)

    @cached_property
    def measurement(self) -> "Measurement":
        from opendp import domains, measurements, metrics, mod

        mod.enable_features("contrib")
        whole_numbers = domains.vector_domain(domains.atom_domain(T="i64"))
        return measurements.make_gaussian(whole_numbers, metrics.l2_distance(T="f64"), self.scale)

    @property
    def rho(self) -> float:
        """The cost in zero-concentrated differential privacy, by the sampler's own privacy map."""
        return float(self.measurement.map(float(self.sensitivity)))

    def shared(self, among: int) -> "Gaussian":
        """Give one client's part. Any `among` parts add up to at least this noise's variance."""
        return Gaussian(max(self.scale / math.sqrt(among), _LEAST_SHARE), self.sensitivity)

    def add(self, exact: np.ndarray, seed: int | tuple[int, ...] | None = None) -> np.ndarray:
        """Add the noise. With a simulation's `seed` it is as large, but can be undone."""
        if seed is not None:
            noise = np.random.default_rng(seed).normal(0, self.scale, exact.shape)
            return exact + np.rint(noise).astype(np.int64)
        values = exact.astype(np.int64, casting="safe").ravel().tolist()
        return np.array(self.measurement(values), np.int64).reshape(exact.shape)


class DrawnAhead:
    """Adds a Gaussian's noise to one vector after another, each of `size` numbers.

    Noise depends on no row, so a thread draws the next vector's while the caller waits for work.
    A draw is only ever in memory, and leaves the queue as it is used, so none is added twice.
    """

    def __init__(self, noise: Gaussian, size: int) -> None:
        self._size = size
        self._draw = partial(ThreadPoolExecutor(1).submit, noise.add, np.zeros(size, np.int64))
        self._unused = SimpleQueue[Future[np.ndarray]]()
        self._unused.put(self._draw())

    def add(self, exact: np.ndarray) -> np.ndarray:
        self._unused.put(self._draw())
        return exact.reshape(self._size) + self._unused.get().result()
