"""What both sides of SecAgg+ must agree on."""

import hashlib
import math

import numpy as np

from inpp.federated.vectors import MOST_STEPS

# One step of Flower's quantiser is 1, so whole numbers pass through it exactly and unclipped.
CLIPPING_RANGE = float(MOST_STEPS)
TARGET_RANGE = 2 * MOST_STEPS
MODULUS = 2**48
MAX_WEIGHT = 1.0


def expand_mask(key: bytes, modulus: int, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """Uniform masks from the whole of a key. Flower's own folds the key into a 32-bit seed."""
    sizes = [math.prod(shape) for shape in shapes]
    stream = hashlib.shake_256(b"inpp secagg mask " + key).digest(8 * sum(sizes))
    numbers = np.frombuffer(stream, "<i8") & (modulus - 1)
    parts = np.split(numbers, np.cumsum(sizes)[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
