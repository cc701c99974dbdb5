"""Models that see an owner's raw rows, and so are trained only where those rows are."""

from dataclasses import replace
from typing import Any

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.models.estimators.mviiie import MvIIIEClassifier
from inpp.models.examples import Examples
from inpp.models.learners import Context, NetworkLearner
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress
from inpp.storage.errors import InputError
from inpp.tables import Records, Schema

_OWN_SHARE = 0.5
_ROWS_A_STEP, _RATE = 30, 0.004


def predict_from_rows(
    own: Records, queries: Records, schema: Schema, progress: Progress | None = None, **options: Any
) -> np.ndarray:
    """Give the probabilities, (n, K), of a model of raw rows alone. `options` are its own."""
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
    """Average the joint model with a copy of it that is fine-tuned on the owner's rows.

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
    if joint.card.tallies and all(member.predictor.kind == "network" for member in model.members):
        tuned = _tuned_briefly(model, own, options)
    else:
        copy = MvIIIEClassifier.of(model, **options)
        tuned = copy.fine_tune(own.boxes, own.labels, people=own.people, progress=progress).model_
    share = _OWN_SHARE * is_own
    fusion = np.vstack([model.fusion * (1 - share), tuned.fusion * share])
    return Ensemble(model.space, [*model.members, *tuned.members], fusion, model.measured)


def _tuned_briefly(model: Ensemble, own: Records, options: dict[str, Any]) -> Ensemble:
    """Go on for a few passes. The settings for endless drawn boxes would memorise real rows."""
    classes, codes = len(model.space.schema.classes), own.labels.codes
    lo, hi = model.space.place(own.boxes)
    weights = np.ones(len(own))
    if options.get("class_weight"):
        weights /= np.bincount(codes)[codes]
    chances = np.eye(classes, dtype=np.float32)[codes]
    rows = Examples(model.space, classes, lo, hi, codes, weights, chances=chances)
    brief = {"steps": int(np.clip(len(own) // _ROWS_A_STEP, 10, 1_000)), "rate": _RATE}
    members = [replace(member, setting=member.setting | brief) for member in model.members]
    rng = np.random.default_rng(options.get("random_state"))
    learner = NetworkLearner(Context(rng, resolve_device(options.get("device", "auto"))))
    tuned = learner.fine_tune(rows, members)
    pairs = zip(members, tuned, strict=True)
    return replace(model, members=[replace(old, predictor=new.predictor) for old, new in pairs])
