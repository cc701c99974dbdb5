"""All that a steward is shown before a release: its shape, and its measured risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inpp.models.ensemble import Ensemble
from inpp.models.evaluation import is_right
from inpp.models.mcul.rows import SetRows
from inpp.models.progress import Progress, part_of
from inpp.privacy.drafting import Draft, RowCounts
from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import Risk, Shape, Trial, describe_release, measure_risk, run_trials
from inpp.privacy.risk.trial import FOLDS
from inpp.storage.errors import InputError, quoted
from inpp.storage.values import Value
from inpp.tables import Encoding, Records, Schema
from inpp.tables.estimates import Estimate, share
from inpp.tables.spelling import Vocabulary, interval_name

_SWEPT = (2, 3, 5, 8, 11, 20)


class SweepPoint(Value):
    """Risk at one k, and the accuracy on the control rows of a model from this owner alone."""

    k: int
    accuracy: Estimate
    linkage: Estimate
    membership: Estimate
    box_found: Estimate
    class_certain: Estimate
    singling_out: Estimate


class Recipient(Value):
    owner: str
    study: str
    address: str


class Assessment(Value):
    """A release's shape and measured `risk`, which is None with too few people for controls.

    `people` counts those of a table that has a person column, and `by_rows` says that its groups
    count rows even so. `known` are the attacker's columns, if not all. Previews lack `recipient`.
    """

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
    label: str = ""
    people: int | None = None
    by_rows: bool = False
    known: tuple[str, ...] | None = None
    policy: Policy = Policy()
    recipient: Recipient | None = None


@dataclass(frozen=True, eq=False)
class Assessor:
    records: Records
    schema: Schema
    safeguards: Safeguards
    terms: LabelTerms
    seed: int | None = None
    known: tuple[str, ...] | None = None
    by_rows: bool = False

    def assess(
        self, draft: Draft, notes: tuple[str, ...], earlier: Assessment | None = None
    ) -> Assessment:
        """Measure a draft, seeded by its digest, unless an `earlier` assessment has its risk."""
        release, digest = draft.release, draft.release.digest()
        if earlier:
            risk = earlier.risk
        else:
            trials = self._trials(release.encoding, Randomness(digest.encode()))
            risk = measure_risk(trials, self.schema, self.known) if trials else None
        return Assessment(
            digest=digest,
            encoding=release.encoding,
            safeguards=self.safeguards,
            labels=self.terms,
            rows=draft.census,
            shape=describe_release(release, self.schema),
            risk=risk,
            label=self.schema.label,
            people=None if self.records.people is None else self.records.count_people(),
            by_rows=self.by_rows,
            known=self.known,
            notes=(*notes, *draft.census.sentences(release.encoding.k)),
        )

    def sweep(self, encoding: Encoding, progress: Progress | None = None) -> tuple[SweepPoint, ...]:
        """Accuracy and risk at several k, on one and the same set of control rows."""
        if not encoding.preset.is_grouped:
            raise InputError("--sweep varies k, so it needs the preset balanced or strict.")
        sizes, points = sorted({*_SWEPT, encoding.k}), []
        seed = int(Randomness(self.seed).uniform(1)[0] * 2**31)
        for done, k in enumerate(sizes):
            trials = self._trials(encoding.model_copy(update={"k": k}), Randomness(seed), most=1)
            trial = trials[0] if trials else None
            if trial is None or len(set(trial.members.labelled().labels.codes)) < 2:
                continue
            if not len(controls := trial.controls.labelled()):
                continue
            step = part_of(progress, f"k = {k}", done / len(sizes), (done + 1) / len(sizes))
            queries = self.safeguards.hide(controls.boxes, self.schema)
            answers = self._train(trial, seed, step).predict_proba(queries)
            right = is_right(controls.labels.codes, answers)
            right = right[np.unique(controls.person_numbers(), return_index=True)[1]]
            risk = measure_risk(trial, self.schema, self.known)
            figures = {name: value for name, value in risk if name in SweepPoint.model_fields}
            points.append(SweepPoint(k=k, accuracy=share(right), **figures))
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

    def _trials(self, encoding: Encoding, randomness: Randomness, most: int = FOLDS) -> list[Trial]:
        settings = (self.schema, encoding, self.safeguards, randomness, self.terms)
        return run_trials(self.records, *settings, by_rows=self.by_rows, most=most)


def known_columns(
    names: Sequence[str], schema: Schema, column_map: Mapping[str, str]
) -> tuple[str, ...]:
    """Give the study's names for what `--known` lists, which may be the owner's own."""
    columns = [*schema.names, schema.label]
    agreed, mapped = Vocabulary(columns, headers=True), Vocabulary(column_map, headers=True)

    def positions(name: str) -> list[int]:
        for spelling in (name, interval_name(name) or name):
            if (at := mapped.find(spelling)) is not None:
                spelling = list(column_map.values())[at]
            if found := agreed.matches(spelling):
                return found
        return []

    if unknown := [name for name in names if not positions(name)]:
        raise InputError(
            f"--known names {quoted(unknown)}, which the schema does not have. Give it once for "
            f"each column, from {quoted(columns)}."
        )
    return tuple(columns[at] for at in sorted({at for name in names for at in positions(name)}))
