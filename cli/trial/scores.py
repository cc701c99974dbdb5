"""What only a trial can measure, since only a trial has everyone's raw rows in one place."""

from itertools import pairwise
from typing import Any

import numpy as np

from inpp.models import Bundle, evaluation
from inpp.models.bundle.card import Training
from inpp.models.progress import Progress, part_of
from inpp.tables import Records, Schema


def score_models(first: Bundle, second: Bundle, test: Records) -> dict[str, float]:
    truth = test.labels.codes
    before, after = (model.predict_proba(test.boxes) for model in (first, second))
    return {
        "accuracy": evaluation.accuracy(truth, after),
        "balanced_accuracy": evaluation.balanced_accuracy(truth, after),
        "model1_accuracy": evaluation.accuracy(truth, before),
    }


def train_baselines(
    own: dict[str, Records], test: Records, schema: Schema, training: Training, progress: Progress
) -> dict[str, Any]:
    """What the same learner, with the same search, makes of raw rows with their exact labels."""
    from inpp.models.mviiie.local import predict_from_rows  # loads torch

    def accuracy(rows: Records, title: str, span: tuple[float, float]) -> float:
        step = part_of(progress, f"Baseline, {title}", *span)
        answers = predict_from_rows(rows, test, schema, step, **training.options())
        return evaluation.accuracy(test.labels.codes, answers)

    own = {name: known for name, rows in own.items() if len(known := rows.labelled())}
    if not own:
        return {}
    spans = pairwise(np.linspace(0, 0.7, len(own) + 1))
    alone = {name: accuracy(rows, f"{name} alone", next(spans)) for name, rows in own.items()}
    best, pooled = max(alone.values()), Records.concatenate(list(own.values()))
    return {
        "best_owner_alone_accuracy": best,
        "raw_pooled_accuracy": accuracy(pooled, "pooled", (0.7, 1)) if len(own) > 1 else best,
        "owner_alone_accuracy": alone,
    }
