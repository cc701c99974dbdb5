"""What is known about the labels, and what can be measured with that alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.models.evaluation.label_sets import set_accuracy, set_log_losses
from inpp.models.predictors.numerics import softmax
from inpp.storage.errors import InputError
from inpp.tables.estimates import Estimate

_PRIOR_STEPS = 200
_PRIOR_ROWS = 50_000
_SMOOTHING = 0.01  # share of a prediction spread evenly, so that no single row decides a comparison
_INVERSE_TEMPERATURES = 2.0 ** np.arange(-4, 2.1, 0.5)


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """The records that say something about their label, in the order of their boxes.

    `box_of` and `weights` have shape (records,). `log_likelihood` has shape (records, classes),
    and a largest entry of 0 in each row.
    """

    box_of: np.ndarray
    log_likelihood: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, box_of: np.ndarray, log_likelihood: np.ndarray, weights: np.ndarray) -> Self:
        """Leave out the unlabelled records, and refuse to leave none."""
        largest = log_likelihood.max(axis=1)
        kept = np.flatnonzero((largest > log_likelihood.min(axis=1)) & (weights > 0))
        if not len(kept):
            raise InputError(
                f"There is no label information: all {len(box_of):,} rows are unlabelled or weigh "
                "nothing. Give some of them a label, or classes that they are not."
            )
        kept = kept[np.argsort(box_of[kept], kind="stable")]
        shifted = (log_likelihood[kept] - largest[kept, None]).astype(np.float32)
        return cls(box_of[kept], shifted, weights[kept].astype(np.float64))

    def __len__(self) -> int:
        return len(self.box_of)

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.box_of[rows], self.log_likelihood[rows], self.weights[rows])

    @property
    def classes(self) -> int:
        return int(self.log_likelihood.shape[1])

    @property
    def is_truthful(self) -> bool:
        """Whether every class is plainly open or plainly ruled out."""
        return bool(((self.log_likelihood == 0) | np.isinf(self.log_likelihood)).all())

    @property
    def shares(self) -> np.ndarray:
        """Each record's likelihoods, scaled to sum to 1."""
        likelihood = np.exp(self.log_likelihood)
        return likelihood / likelihood.sum(axis=1, keepdims=True)

    def class_shares(self) -> np.ndarray:
        """Estimate how common each class is, by expectation-maximisation.

        A few sets make even classes look uneven, so the shares are drawn toward 1/K by as much of
        their spread as chance could explain.
        """
        sample, even = self[np.arange(0, len(self), -(-len(self) // _PRIOR_ROWS))], 1 / self.classes
        likelihood, weights = sample.shares.astype(np.float64), sample.weights
        shares = np.full(self.classes, even)
        for _ in range(_PRIOR_STEPS):
            counts = shares * ((weights / (likelihood @ shares)) @ likelihood) + 0.5
            shares = counts / counts.sum()
        information = weights @ (self.classes * (likelihood**2).sum(axis=1) - 1)
        by_chance = (self.classes - 1) ** 2 * even / max(information, 1e-100)
        trust = 1 - (2 * by_chance / max(((shares - even) ** 2).sum(), 2 * by_chance)) ** 2
        return even + trust * (shares - even)

    def accuracy(self, predicted: np.ndarray) -> Estimate:
        return set_accuracy(np.exp(self.log_likelihood), predicted, self.weights, self.box_of)

    def losses(self, logits: np.ndarray, inverse_temperature: float) -> np.ndarray:
        """Return each record's bounded log loss, for `logits` (records, classes)."""
        chances = softmax(inverse_temperature * logits)
        chances = (1 - _SMOOTHING) * chances + _SMOOTHING / self.classes
        return set_log_losses(np.exp(self.log_likelihood), chances)

    def score(self, logits: np.ndarray) -> "HeldOutScore":
        """Score at the best temperature, so that mere overconfidence is not held against it."""
        tried = [
            self.losses(logits, inverse_temperature)
            for inverse_temperature in _INVERSE_TEMPERATURES.tolist()
        ]
        weights = self.weights / self.weights.sum()
        # A few records should not move it far from 1.
        penalties = np.log(_INVERSE_TEMPERATURES) ** 2 * (weights @ weights)
        best = int(np.argmin(np.array(tried) @ weights + penalties))
        accuracy = self.accuracy(logits.argmax(axis=1))
        return HeldOutScore(tried[best], weights, float(_INVERSE_TEMPERATURES[best]), accuracy)


@dataclass(frozen=True, eq=False, repr=False)
class HeldOutScore:
    """How a model did on held-out records. `weights` sum to 1."""

    losses: np.ndarray
    weights: np.ndarray
    inverse_temperature: float
    accuracy: Estimate

    @property
    def loss(self) -> float:
        return float(self.weights @ self.losses)

    def is_worse_than(self, other: "HeldOutScore", margin: float) -> bool:
        """Tell whether it is worse by over `margin` standard errors of the paired difference."""
        gap = self.loss - other.loss
        error = np.linalg.norm(self.weights * (self.losses - other.losses - gap))
        return bool(gap > margin * error)
