"""One learning problem: inputs, evidence about their labels, and the loss to learn by."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inpp.models.mcul.batches import Inputs
from inpp.models.mcul.evidence import Evidence
from inpp.models.mcul.methods import (
    Distillation,
    Likelihood,
    Method,
    Risk,
    SelfTraining,
    UnbiasedRisk,
)
from inpp.models.mcul.propagation import Propagation
from inpp.storage.errors import InputError

_HELD_OUT_SHARE = (0.1, 0.2)
_HELD_OUT_BOXES = (4, 400, 10_000)  # the fewest worth judging by, enough, and the most


@dataclass(frozen=True, eq=False, repr=False)
class LearningProblem:
    """What a module learns from.

    `unlabelled` (boxes,) is the weight of each box's records that are not in `evidence`.

    Without a `risk` the loss is `log`, on `draws` points from each box.
    """

    inputs: Inputs
    evidence: Evidence
    unlabelled: np.ndarray
    risk: Risk | None = None
    draws: int = 1

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        box_of: np.ndarray,
        log_likelihood: np.ndarray,
        weights: np.ndarray,
        risk: Risk | None,
    ) -> "LearningProblem":
        evidence = Evidence.of(box_of, log_likelihood, weights)
        if risk and not evidence.is_truthful:
            raise InputError(
                "Some label sets were randomised with an epsilon, and the unbiased risk holds only "
                "for truthful sets. Use the loss 'log', which trains on their likelihood."
            )
        is_blank = log_likelihood.max(axis=1) == log_likelihood.min(axis=1)
        return cls(
            inputs, evidence, np.bincount(box_of, weights * is_blank, len(inputs.points)), risk
        )

    @property
    def records(self) -> int:
        """The number of records with evidence."""
        return max(len(self.evidence), round(float(self.evidence.weights.sum())))

    @cached_property
    def box_weights(self) -> np.ndarray:
        labelled = np.bincount(self.evidence.box_of, self.evidence.weights, len(self.unlabelled))
        return labelled + self.unlabelled

    @property
    def unlabelled_share(self) -> float:
        return float(self.unlabelled.sum() / self.box_weights.sum())

    def split(self, rng: np.random.Generator) -> tuple["LearningProblem", Evidence | None]:
        """Return itself without the evidence of some whole boxes, and that, if any is spare."""
        boxes = np.unique(self.evidence.box_of)
        fewest, enough, most = _HELD_OUT_BOXES
        least, largest = (round(share * len(boxes)) for share in _HELD_OUT_SHARE)
        count = min(max(least, min(largest, enough)), most)
        if count < fewest:
            return self, None
        is_held = np.isin(self.evidence.box_of, rng.choice(boxes, count, replace=False))
        return replace(self, evidence=self.evidence[~is_held]), self.evidence[is_held]

    def method(self, unlabelled: str, propagation: Propagation) -> Method:
        """Make the method. `unlabelled` names the use to which the `log` loss puts such rows."""
        if self.risk:
            return UnbiasedRisk(self.inputs, self.evidence, self.unlabelled, self.risk)
        if unlabelled == "propagation":
            return Distillation(self.inputs, *propagation.guess(self.evidence))
        likelihood = Likelihood(self.inputs, self.evidence, self.draws)
        if unlabelled == "self-training" and self.unlabelled.any():
            return SelfTraining(likelihood, self.inputs, self.unlabelled)
        return likelihood
