"""All that a steward is shown before a release: its shape, and its measured risk."""

from dataclasses import dataclass

import numpy as np

from inpp.models.ensemble import Ensemble
from inpp.models.evaluation import is_right
from inpp.models.mcul.rows import SetRows
from inpp.models.progress import Progress, part_of
from inpp.privacy.drafting import Draft, RowCounts
from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import Risk, Shape, Trial, describe_release, measure_risk, run_trial
from inpp.storage.values import Value
from inpp.tables import Encoding, InputError, Records, Schema
from inpp.tables.estimates import Estimate, share

_SWEPT = (2, 3, 5, 8, 11, 20)


class SweepPoint(Value):
    """`accuracy` is on the control rows, of a model trained on this owner's trial release alone."""

    k: int
    accuracy: Estimate
    linkage: Estimate
    membership: Estimate


class Assessment(Value):
    """`risk` is None when there are too few rows to keep controls out of a trial release."""

    format: int = 1
    digest: str
    encoding: Encoding
    safeguards: Safeguards
    labels: LabelTerms
    rows: RowCounts
    shape: Shape
    risk: Risk | None
    notes: tuple[str, ...]
    sweep: tuple[SweepPoint, ...] = ()


@dataclass(frozen=True, eq=False)
class Assessor:
    records: Records
    schema: Schema
    safeguards: Safeguards
    terms: LabelTerms
    seed: int | None = None

    def assess(self, draft: Draft, notes: tuple[str, ...]) -> Assessment:
        release = draft.release
        trial = self._trial(release.encoding)
        return Assessment(
            digest=release.digest(),
            encoding=release.encoding,
            safeguards=self.safeguards,
            labels=self.terms,
            rows=draft.census,
            shape=describe_release(release, self.schema),
            risk=measure_risk(trial, self.schema) if trial else None,
            notes=(*notes, *draft.census.sentences(release.encoding.k)),
        )

    def sweep(self, encoding: Encoding, progress: Progress | None = None) -> tuple[SweepPoint, ...]:
        """Accuracy and risk at several k, on one and the same set of control rows."""
        if not encoding.preset.is_grouped:
            raise InputError("--sweep varies k, so it needs the preset balanced or strict.")
        sizes, points = sorted({*_SWEPT, encoding.k}), []
        seed = int(Randomness(self.seed).uniform(1)[0] * 2**31)
        for done, k in enumerate(sizes):
            trial = self._trial(encoding.model_copy(update={"k": k}), seed)
            if trial is None or len(set(trial.members.labelled().labels.codes)) < 2:
                continue
            if not len(controls := trial.controls.labelled()):
                continue
            step = part_of(progress, f"k = {k}", done / len(sizes), (done + 1) / len(sizes))
            queries = self.safeguards.hide(controls.boxes, self.schema)
            answers = self._train(trial, seed, step).predict_proba(queries)
            right = is_right(controls.labels.codes, answers)
            risk = measure_risk(trial, self.schema)
            points.append(
                SweepPoint(
                    k=k, accuracy=share(right), linkage=risk.linkage, membership=risk.membership
                )
            )
        if not points:
            raise InputError("--sweep needs two classes with enough rows to train on. Add rows.")
        return tuple(points)

    def _train(self, trial: Trial, seed: int, progress: Progress) -> Ensemble:
        from inpp.models import MvIIIEClassifier  # torch is slow to load, and only this needs it
        from inpp.models.mcul.joint import train_on_sets

        groups = trial.release.finest()
        if len(trial.release.sets):
            evidence = trial.drawn.log_likelihood()
            rows = SetRows(groups.boxes, trial.home, evidence, np.ones(len(evidence)))
            stages = train_on_sets(
                rows, None, self.schema, measured=False, seed=seed, progress=progress
            )
            return next(stages)[0]
        model = MvIIIEClassifier(
            intervals="private", views=["sampled"], schema=self.schema, random_state=seed
        )
        return model.fit(groups.boxes, groups.labels, groups.counts, progress=progress).model_

    def _trial(self, encoding: Encoding, seed: int | None = None) -> Trial | None:
        randomness = Randomness(self.seed if seed is None else seed)
        return run_trial(
            self.records, self.schema, encoding, self.safeguards, randomness, self.terms
        )
