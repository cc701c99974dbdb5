"""Mv-IIIE's views: ways to turn a box into a point that an ordinary classifier can learn from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inpp.storage.errors import InputError
from inpp.storage.values import Value


class _Form(NamedTuple):
    """A view's formula: pull · m + (1 − pull) · (l + r) / 2 + shift · Δ."""

    pull: float
    shift: float


# The paper's views 1 to 7: a defuzzification of a triangular or a Gaussian fuzzy number.
_SEVEN = {
    "mom": _Form(1, 0),
    "cog-triangular": _Form(1 / 3, 0),
    "cog-gaussian": _Form(1, 2 / math.sqrt(math.pi)),
    "alc-triangular": _Form(1 / 2, 0),
    "alc-gaussian": _Form(1, math.sqrt(math.pi) / 2),
    "val-triangular": _Form(2 / 3, 0),
    "val-gaussian": _Form(1, math.sqrt(math.pi / 8)),
}
# The views without β, as weights on (l, r).
_FIXED = {
    "lower": ((1.0, 0.0),),
    "upper": ((0.0, 1.0),),
    "midpoint": ((0.5, 0.5),),
    "ends": ((1.0, 0.0), (0.0, 1.0), (-1.0, 1.0)),
    "sampled": ((0.5, 0.5),),
}
PAPER_VIEWS = tuple(_SEVEN)
ALL_VIEWS = (*_SEVEN, *_FIXED)
# The values of β that each search tries.
BETAS = {"none": (0.5,), "quick": (0.0, 0.5, 1.0), "paper": tuple(n / 10 for n in range(11))}


def defuzzify(lo: np.ndarray, hi: np.ndarray, view: str, beta: float) -> np.ndarray:
    """Take one of the paper's seven views of intervals [l, r], each of shape (rows, features).

    The fuzzy number peaks at m = βl + (1 − β)r. A Gaussian one has the spreads s₁ and s₂, the
    standard deviations of l and of r over all rows, and Δ = s₂ − s₁.
    """
    ((on_lo, on_hi),) = View.of(view, beta).weights
    return on_lo * lo + on_hi * hi + _SEVEN[view].shift * (hi.std(axis=0) - lo.std(axis=0))


class View(Value):
    """A view up to standardising, which removes the Gaussian views' constant shift.

    Each pair in `weights` gives one block of inputs, `a · lo + b · hi`.
    """

    name: str
    beta: float | None = None
    weights: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, name: str, beta: float = 0.5) -> "View":
        if name in _FIXED:
            return cls(name=name, weights=_FIXED[name])
        if name not in _SEVEN:
            raise InputError(f"There is no view {name!r}. Use {', '.join(ALL_VIEWS)}.")
        pull = _SEVEN[name].pull
        on_lo = round(pull * beta + (1 - pull) / 2, 12)
        return cls(name=name, beta=beta, weights=((on_lo, round(1 - on_lo, 12)),))

    @property
    def is_sampled(self) -> bool:
        """Whether it trains on points drawn inside the boxes. It predicts at their centres."""
        return self.name == "sampled"

    @property
    def identity(self) -> tuple[object, ...]:
        """What is equal for two views that give a base learner the same inputs."""
        return self.weights, self.is_sampled

    def apply(self, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        return np.hstack([a * lo + b * hi for a, b in self.weights])


def distinct(views: Sequence[View]) -> list[View]:
    """Return the first of each set of identical views: all that has to be fitted."""
    first: dict[object, View] = {}
    for view in views:
        first.setdefault(view.identity, view)
    return list(first.values())
