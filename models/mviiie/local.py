"""Models that see an owner's raw rows, and so are trained only where those rows are."""

from typing import Any

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.models.estimators.mviiie import MvIIIEClassifier
from inpp.models.progress import Progress
from inpp.storage.errors import InputError
from inpp.tables import Records, Schema

_OWN_SHARE = 0.5


def predict_from_rows(
    own: Records, queries: Records, schema: Schema, progress: Progress | None = None, **options: Any
) -> np.ndarray:
    """The probabilities, (n, K), that a model of raw rows alone gives. `options` are its own."""
    if len(classes := np.unique(own.labels.codes)) == 1:
        return np.eye(len(schema.classes))[np.full(len(queries), classes[0])]
    has_ranges = any(column.kind == "interval" for column in schema.columns)
    classifier = MvIIIEClassifier(
        intervals="measured" if has_ranges else "private",
        schema=schema,
        **options,
    )
    classifier.fit(own.boxes, own.labels, people=own.people, progress=progress)
    return classifier.predict_proba(queries.boxes)


def personalise(
    joint: Bundle, own: Records, progress: Progress | None = None, **options: Any
) -> Ensemble:
    """The joint model, averaged with a copy of it that is fine-tuned on the owner's rows.

    The copy forgets the classes that the owner lacks, so the joint model alone speaks for those.
    """
    model = joint.model
    if any(member.predictor.kind == "splines" for member in model.members):
        raise InputError(
            "A regression with splines or interactions cannot be fine-tuned. Name another model.",
            code="not-tunable",
        )
    is_own = np.bincount(own.labels.codes, minlength=len(joint.schema.classes)) > 0
    if is_own.sum() < 2:
        return model
    copy = MvIIIEClassifier.of(model, **options)
    tuned = copy.fine_tune(own.boxes, own.labels, people=own.people, progress=progress).model_
    share = _OWN_SHARE * is_own
    fusion = np.vstack([model.fusion * (1 - share), tuned.fusion * share])
    return Ensemble(model.space, [*model.members, *tuned.members], fusion, model.measured)
