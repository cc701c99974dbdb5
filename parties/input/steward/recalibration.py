"""Recalibrating the study's model on the owner's raw rows. Nothing leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inpp.home.owner import OwnerHome
from inpp.models import recalibration
from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Recalibration
from inpp.models.evaluation.figures import Figure, Measure, figure_of
from inpp.models.evaluation.joining import Judge
from inpp.models.evaluation.metrics import Undefined, log_losses
from inpp.models.evaluation.scores import Scores
from inpp.parties.input.steward.personalisation import as_own, fetch_model, rows_for
from inpp.storage.errors import InputError
from inpp.tables.estimates import wald
from inpp.tables.sets import count_distinct

FIGURES = ("calibration_intercept", "calibration_slope", "brier", "log_loss")

_FEWEST = 10  # people of each of two classes


@dataclass(frozen=True, eq=False)
class Recalibrated:
    """A model that was recalibrated on so many `rows`, with `scores` of it and of the `joint` one.

    `gain` is the fall in log loss. Of two classes, `intercept` is for the `event`.
    """

    bundle: Bundle
    rows: int
    slope: float
    event: str | None
    intercept: float | None
    intercepts: dict[str, float]
    scores: dict[str, Scores]
    gain: Figure
    is_cross_validated: bool
    has_trained: bool
    notes: tuple[str, ...]

    @property
    def summary(self) -> dict[str, Any]:
        joint = self.scores["joint"]
        return {
            "rows": self.rows,
            "positive": self.event,
            "intercept": self.intercept,
            "intercepts": self.intercepts,
            "slope": self.slope,
            "scores": {n: each.model_dump(include={*FIGURES}) for n, each in self.scores.items()},
            "gain": self.gain.model_dump(),
            "worse_than_joint": (self.gain.value or 0) < 0,
            "cross_validated": self.is_cross_validated,
            "test_rows": joint.rows,
            "test_people": joint.people,
        }


def recalibrate(
    home: OwnerHome, model: str = "", *, test: Path | None = None, seed: int | None = None
) -> Recalibrated:
    """Fit on all labelled rows in the model's scope. Judge by cross-validation, or on `test`."""
    joint = fetch_model(home, model)
    own, classes = rows_for(home, joint), joint.schema.classes
    codes, person = own.labels.codes, own.person_numbers()
    if np.count_nonzero(count_distinct(codes, person) >= _FEWEST) < 2:
        raise InputError(
            f"Recalibrating needs at least {_FEWEST} people of each of two classes, and this table "
            "has fewer. Use the joint model until it has them.",
            code="too-few-to-recalibrate",
        )
    before = joint.predict_proba(own.boxes)
    try:
        line = _rising(recalibration.fit(codes, before))
        after = recalibration.cross_validate(codes, before, person, seed)
    except Undefined as cause:
        raise InputError(f"The model cannot be recalibrated here: {cause}.") from None
    bundle, judged = as_own(home, joint, recalibration.recalibrated(joint.model, line)), own
    if test:
        judged = rows_for(home, joint, test)
        before, after = (each.predict_proba(judged.boxes) for each in (joint, bundle))

    judge = Judge.of(joint, judged)
    gains = log_losses(judge.codes, before) - log_losses(judge.codes, after)
    influence = (gains - gains.mean()) / len(gains)
    gain = Measure(wald(gains.mean(), influence @ influence), influence, (-np.inf, np.inf))
    event, run = judge.positive if len(classes) == 2 else None, joint.card.federation
    teachers = [*(each.owner for each in joint.card.contributions), *(run.clients if run else ())]
    return Recalibrated(
        bundle,
        rows=len(own),
        slope=line.slope,
        event=None if event is None else classes[event],
        intercept=None if event is None else line.intercepts[event] - line.intercepts[1 - event],
        intercepts=dict(zip(classes, line.intercepts.tolist(), strict=True)),
        scores={"joint": judge.scores(before), "recalibrated": judge.scores(after)},
        gain=figure_of(gain, judge.people),
        is_cross_validated=not test,
        has_trained=home.membership.name in teachers,
        notes=judged.notes if test else (),
    )


def _rising(line: Recalibration) -> Recalibration:
    if line.slope <= 0:
        raise InputError(
            "On this table the model's risks do not rise with the outcome, which no recalibration "
            "can mend. Check the outcome's codes, with `inpp evaluate`.",
            code="slope-not-positive",
        )
    return line
