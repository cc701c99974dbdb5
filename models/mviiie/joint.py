"""The INPP recipe: Model 1 from the owners' D_EN, and Model 2 by fine-tuning it on D_IN."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inpp.models.bundle.card import FitReport
from inpp.models.ensemble import Ensemble
from inpp.models.estimators.mviiie import MvIIIEClassifier
from inpp.models.learners import by_log_loss
from inpp.models.progress import Progress, part_of
from inpp.storage.errors import InputError
from inpp.tables import Groups, Release, Schema


def train_jointly(
    releases: Sequence[Release],
    schema: Schema,
    *,
    start: tuple[Ensemble, FitReport] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Iterator[tuple[Ensemble, FitReport]]:
    """Model 1, then Model 2. `options` are `MvIIIEClassifier`'s.

    Where D_IN adds nothing, as when q is 0, Model 2 is Model 1. `start` is a Model 1 that was
    already trained, from which a job resumes.
    """
    coarse = Groups.concatenate([release.coarse for release in releases])
    if len(np.unique(coarse.labels.codes)) < 2:
        raise InputError(
            "D_EN holds only one class, or none, so there is nothing to tell apart. "
            "Wait for owners with other classes, or ask for a lower k or q."
        )
    measured = all(release.encoding.mechanism.measured for release in releases)
    adds_detail = not measured and any(len(release.fine) for release in releases)
    if start:
        classifier, report = MvIIIEClassifier.of(start[0], **options), start[1]
    else:
        intervals = "measured" if measured else "private"
        classifier = MvIIIEClassifier(intervals=intervals, schema=schema, **options)
        first = part_of(progress, "Model 1", 0, 0.65 if adds_detail else 1)
        weights = np.concatenate([_weights(release, release.coarse) for release in releases])
        report = classifier.fit(coarse.boxes, coarse.labels, weights, progress=first).report_
    yield classifier.model_, report

    if adds_detail:
        finest = [release.finest() for release in releases]
        weights = np.concatenate([_weights(*pair) for pair in zip(releases, finest, strict=True)])
        second = part_of(progress, "Model 2", 0.65, 1)
        rows = Groups.concatenate(finest)
        if _must_search_again(releases, classifier.model_):
            report = classifier.fit(rows.boxes, rows.labels, weights, progress=second).report_
        else:
            classifier.fine_tune(rows.boxes, rows.labels, weights, progress=second)
            report = classifier.report_.after(report)
    yield classifier.model_, report


def retrain(
    releases: Sequence[Release], like: Ensemble, **options: Any
) -> tuple[Ensemble, FitReport]:
    """A Model 2 of other releases, with the views and settings that `like` was given."""
    intervals = "measured" if like.measured else "private"
    classifier = MvIIIEClassifier(intervals=intervals, schema=like.space.schema, **options)
    steps = [[release.coarse for release in releases]]
    if not like.measured and any(len(release.fine) for release in releases):
        steps = steps * (not _must_search_again(releases, like))
        steps.append([release.finest() for release in releases])
    for number, parts in enumerate(steps):
        rows = Groups.concatenate(parts)
        weights = np.concatenate([_weights(*pair) for pair in zip(releases, parts, strict=True)])
        if number:
            classifier.fine_tune(rows.boxes, rows.labels, weights)
        else:
            classifier.fit(rows.boxes, rows.labels, weights, like=like)
    return classifier.model_, classifier.report_


def _must_search_again(releases: Sequence[Release], first: Ensemble) -> bool:
    """A D_IN of other records is unlike D_EN, so settings chosen on D_EN may suit it badly.

    Only a network is dear enough to go on from its weights. Linear and boosted members are always
    searched again: finer boxes want less shrinkage, and another calibration.
    """
    kinds = {member.predictor.kind for member in first.members}
    has_new_records = any((release.parents < 0).any() for release in releases)
    return by_log_loss(kinds) or (has_new_records and kinds != {"network"})


def _weights(release: Release, groups: Groups) -> np.ndarray:
    return release.encoding.mechanism.weights(groups.counts)
