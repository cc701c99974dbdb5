"""An untrained network, and its usual sizes. It needs no torch, so a server need load none."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from inpp.models.predictors import Network

_LARGE = 3_000  # records


def usual_width(records: float) -> int:
    return 256 if records >= _LARGE else 128


def usual_batch(records: int) -> int:
    return int(np.clip(records // 400, 256, 1_024)) if records >= _LARGE else 128


def random_network(
    sizes: Sequence[int], rng: np.random.Generator, *, gain: float = 1, relu: bool = False
) -> Network:
    """Draw layers of the given sizes, uniform within ± `gain` / √inputs. Two sizes are linear."""

    def uniform(inputs: int, *shape: int) -> np.ndarray:
        return (gain * rng.uniform(-1, 1, shape) / np.sqrt(inputs)).astype(np.float32)

    return Network([(uniform(a, a, b), uniform(a, b)) for a, b in pairwise(sizes)], relu)
