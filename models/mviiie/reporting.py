"""The figures of a fit, for the model card."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inpp.models.bundle.card import CalibrationBin, Curve, FitReport, ViewReport
from inpp.models.evaluation import metrics
from inpp.models.learners import Learner
from inpp.models.mviiie.search import Candidate, screen
from inpp.models.mviiie.validation import Truth, Validation
from inpp.tables.estimates import wilson

_BINS = 10


def report_fit(
    device: str,
    curves: Sequence[Curve],
    tried: Sequence[Candidate],
    team: Sequence[Candidate],
    fused: np.ndarray,
    truth: Truth,
) -> FitReport:
    """`fused` are the team's out-of-fold probabilities."""
    chosen = {(candidate.view.identity, candidate.learner) for candidate in team}
    others = [c for c in tried if (c.view.identity, c.learner) not in chosen]
    views = tuple(
        ViewReport(
            name=candidate.view.name,
            beta=candidate.view.beta,
            learner=candidate.learner,
            setting=candidate.setting,
            accuracy=candidate.accuracy,
            log_loss=candidate.loss if truth.by_log_loss else None,
            chosen=candidate in team,
        )
        for candidate in (*team, *sorted(others, key=lambda candidate: candidate.loss))
    )

    right, confidence = metrics.is_right(truth.codes, fused), fused.max(axis=1)

    def mean(values: np.ndarray, rows: np.ndarray) -> float:
        return float(np.average(values[rows], weights=truth.weights[rows]))

    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    calibration = tuple(
        CalibrationBin(
            confidence=mean(confidence, bins == number),
            accuracy=mean(right, bins == number),
            share=float(np.average(bins == number, weights=truth.weights)),
        )
        for number in np.unique(bins)
    )
    accuracy = truth.accuracy(fused)
    interval = wilson(accuracy, truth.cases)
    return FitReport(
        device=device,
        views=views,
        curves=tuple(curves),
        accuracy=accuracy,
        accuracy_interval=(interval.low, interval.high),
        guessing_accuracy=np.bincount(truth.codes, truth.weights).max() / truth.weights.sum(),
        held_out_boxes=truth.cases,
        balanced_accuracy=metrics.balanced_accuracy(truth.codes, fused, truth.weights),
        recall=metrics.recalls(truth.codes, fused, truth.weights),
        calibration=calibration,
    )


def size_curve(
    learner: Learner, validation: Validation, candidate: Candidate, rng: np.random.Generator
) -> Curve:
    """How more training rows help, for a learner that has no steps to plot."""
    shares, tried, truth = (0.25, 0.5), [], validation.truth
    for share in shares:
        folds = []
        for fold in validation.folds:
            kept = rng.random(len(fold.train)) < share
            kept[np.unique(validation.pool.codes[fold.train], return_index=True)[1]] = True
            folds.append(replace(fold, train=fold.train[kept]))
        tried += screen(
            learner, replace(validation, folds=folds), [candidate.view], [candidate.setting]
        )
    measure = truth.log_loss if truth.by_log_loss else truth.accuracy
    return Curve(
        name=f"{candidate.view.name} ({candidate.learner})",
        x_label="share of the training boxes",
        y_label="validation log loss" if truth.by_log_loss else "validation accuracy",
        x=(*shares, 1.0),
        y=tuple(measure(each.probabilities) for each in (*tried, candidate)),
    )
