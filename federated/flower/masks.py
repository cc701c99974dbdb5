"""What both sides of SecAgg+ must agree on."""

import hashlib
import math

import numpy as np

MAX_WEIGHT = 1.0


def quantise(vectors: list[np.ndarray], most_steps: float, steps: int) -> list[np.ndarray]:
    """Shift whole numbers to start at 0. Flower's own holds them in 32 bits."""
    return [
        vector.clip(-most_steps, most_steps).astype(np.int64) + steps // 2 for vector in vectors
    ]


def expand_mask(key: bytes, modulus: int, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """Draw uniform masks from the whole of a key. Flower's own folds it into a 32-bit seed."""
    sizes = [math.prod(shape) for shape in shapes]
    stream = hashlib.shake_256(b"inpp secagg mask " + key).digest(8 * sum(sizes))
    numbers = np.frombuffer(stream, "<i8") & (modulus - 1)
    parts = np.split(numbers, np.cumsum(sizes)[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
