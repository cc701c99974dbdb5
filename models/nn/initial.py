"""An untrained network. It needs no torch, which a federation's server never loads for it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from inpp.models.predictors import Network


def random_network(
    sizes: Sequence[int], rng: np.random.Generator, *, gain: float = 1, relu: bool = False
) -> Network:
    """Layers of the given sizes, uniform within ± `gain` / √inputs. Two sizes are linear."""

    def uniform(inputs: int, *shape: int) -> np.ndarray:
        return (gain * rng.uniform(-1, 1, shape) / np.sqrt(inputs)).astype(np.float32)

    return Network([(uniform(a, a, b), uniform(a, b)) for a, b in pairwise(sizes)], relu)
