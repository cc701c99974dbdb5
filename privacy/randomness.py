"""The one source of the random choices that shape a release."""

import hashlib
import os

import numpy as np


class Randomness:
    """Draws from the operating system's secure generator, unless it is given a seed.

    A seed makes the draws repeatable through SHAKE-256, and so only as secret as the seed is.
    """

    def __init__(self, seed: int | bytes | None = None) -> None:
        self._seed = str(seed).encode() if isinstance(seed, int) else seed
        self._draws = 0

    @property
    def is_seeded(self) -> bool:
        return self._seed is not None

    def about(self, *subject: str) -> "Randomness":
        """A source whose draws depend on the seed and `subject`, not on earlier draws."""
        return self if self._seed is None else Randomness(repr((self._seed, subject)).encode())

    def uniform(self, count: int) -> np.ndarray:
        """Numbers in [0, 1)."""
        words = np.frombuffer(self._bytes(8 * count), "<u8")
        return (words >> 11) * 2.0**-53

    def below(self, limits: np.ndarray) -> np.ndarray:
        """A whole number in [0, limit) for each limit."""
        return (self.uniform(limits.size).reshape(limits.shape) * limits).astype(np.int64)

    def permutation(self, count: int) -> np.ndarray:
        return np.argsort(self.uniform(count))

    def _bytes(self, count: int) -> bytes:
        if self._seed is None:
            return os.urandom(count)
        self._draws += 1
        return hashlib.shake_256(self._draws.to_bytes(8) + self._seed).digest(count)
