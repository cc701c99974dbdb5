"""The peer of tallies: DP-EBM, from the package interpret-core, on the study's own schema."""

import warnings
from collections.abc import Sequence

import numpy as np

from inpp.tables import Boxes, NumericColumn, Records, Schema

_SETTINGS = {"delta": 1e-6, "max_rounds": 25, "learning_rate": 0.3, "n_jobs": 1}


def log_odds(
    owners: Sequence[Records], test: Boxes, schema: Schema, epsilon: float, seed: int
) -> np.ndarray:
    """Train one model at each owner that has both classes, and average them by their rows."""
    from interpret.privacy import DPExplainableBoostingClassifier

    columns = list(enumerate(schema.columns))
    bounds = {n: (c.starts[0], c.ends[-1]) for n, c in columns if isinstance(c, NumericColumn)}
    kinds = ["continuous" if number in bounds else "nominal" for number, _ in columns]
    owners, scores = [own for own in owners if len(np.unique(own.labels.codes)) == 2], []
    for number, own in enumerate(owners):
        model = DPExplainableBoostingClassifier(
            feature_types=kinds,
            privacy_bounds=bounds,
            epsilon=epsilon,
            random_state=100 * seed + number,
            **_SETTINGS,
        )
        with warnings.catch_warnings(action="ignore"):  # about the seed
            model.fit(_table(own.boxes, schema), own.labels.codes)
        scores.append(model.decision_function(_table(test, schema)))
    return np.average(scores, axis=0, weights=[len(own) for own in owners])


def _table(boxes: Boxes, schema: Schema) -> np.ndarray:
    """It takes no missing value, so that is the middle of the range, or a category of its own."""
    columns = []
    for column, at in schema.layout():
        lo, hi = boxes.lo[:, at], boxes.hi[:, at]
        if isinstance(column, NumericColumn):
            columns.append((lo + hi)[:, 0] / 2)
        else:
            columns.append(np.where(lo.any(axis=1), lo.argmax(axis=1), -1))
    return np.column_stack(columns)
