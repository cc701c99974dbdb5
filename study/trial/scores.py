"""What only a simulation can measure, since it has everyone's raw rows in one place."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.evaluation import accuracy, balanced_accuracy
from inpp.models.evaluation.curves import Curves
from inpp.models.evaluation.forecasts import Forecast, ForecastScores, forecast_of
from inpp.models.evaluation.joining import ForecastJudge, Joining, Judge
from inpp.models.evaluation.scores import known_people
from inpp.models.progress import Progress, part_of
from inpp.rendering.figures import AnyScores
from inpp.tables import Records, Schema

_REPORTED = {"accuracy", "auroc", "brier", "calibration_slope", "calibration_intercept"}


@dataclass(frozen=True, eq=False)
class Split:
    """Each owner's training rows, the rows to test on, and which of those are each owner's."""

    own: dict[str, Records]
    test: Records
    test_rows: dict[str, np.ndarray]

    def as_used(self, study: Schema, training: Training) -> "Split":
        """Keep only the rows and columns that a job uses, so that the baselines have no more."""
        scope, wide, used = training.scope, study.with_outcomes(), training.schema_in(study)

        def narrowed(rows: Records) -> Records:
            return scope.apply(rows.with_outcomes(), wide, used)

        own = {name: narrowed(rows) for name, rows in self.own.items() if training.asks(name)}
        kept = np.flatnonzero(scope.holds(self.test.with_outcomes().boxes, wide))
        places = {name: np.flatnonzero(np.isin(kept, at)) for name, at in self.test_rows.items()}
        return Split(own, narrowed(self.test), places)


@dataclass(frozen=True, eq=False)
class Baselines:
    """Probabilities for the test rows, from fits to raw rows with their exact labels.

    `alone` and `pooled` hold those of logistic regression and of boosting. The `same` ones are
    of the simulation's own learner, with its search. A time or a measurement has only the former,
    which are then the risks or the values of ridge regressions.
    """

    alone: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    pooled: dict[str, np.ndarray] = field(default_factory=dict)
    same_alone: dict[str, np.ndarray] = field(default_factory=dict)
    same_pooled: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class TrialScores:
    """The figures on the test rows, with `fields` for the JSON.

    `models` has `joint` and `model1`. Baselines add `pooled` (the better of logistic regression and
    boosting), `same_pooled` and `same_best_alone`. `curves` are the joint model's, by the event.
    A time or a measurement has its `forecast` in their place.
    """

    models: Mapping[str, AnyScores]
    joining: Joining
    fields: dict[str, Any]
    curves: dict[str, Curves]
    forecast: Forecast | None = None


def train_baselines(
    split: Split, schema: Schema, training: Training, progress: Progress
) -> Baselines:
    from inpp.models.evaluation.baselines import fit_baselines  # loads scikit-learn

    def fit(rows: Records, title: str, span: tuple[float, float]) -> tuple[Any, Any]:
        step, same = part_of(progress, f"Baseline, {title}", *span), None
        if not schema.axis:
            from inpp.models.mviiie.local import predict_from_rows  # loads torch

            same = predict_from_rows(rows, split.test, schema, step, **training.options())
        return fit_baselines(rows, split.test.boxes, schema, training.seed), same

    own = {name: known for name, rows in split.own.items() if len(known := rows.labelled())}
    if not own:
        return Baselines()
    alone, same_alone = {}, {}
    for name, span in zip(own, pairwise(np.linspace(0, 0.7, len(own) + 1)), strict=True):
        alone[name], same_alone[name] = pooled, same = fit(own[name], f"{name} alone", span)
    if len(own) > 1:
        pooled, same = fit(Records.concatenate(list(own.values())), "pooled", (0.7, 1))
    return Baselines(alone, pooled, same_alone, same)


def score_trial(first: Bundle, second: Bundle, split: Split, raw: Baselines) -> TrialScores:
    if second.schema.axis:
        return _score_forecasts(first, second, split, raw)
    classes = second.schema.classes
    judge = Judge.of(second, split.test)
    answers = {
        "joint": second.predict_proba(split.test.boxes),
        "model1": first.predict_proba(split.test.boxes),
    }
    baselines: dict[str, Any] = {}
    if raw.same_pooled is not None:
        learner = judge.best(raw.pooled)
        alone = {name: accuracy(judge.codes, each) for name, each in raw.same_alone.items()}
        answers |= {
            "pooled": raw.pooled[learner],
            "same_pooled": raw.same_pooled,
            "same_best_alone": raw.same_alone[judge.best(raw.same_alone)],
        }
        baselines = {
            "pooled_learner": learner,
            "best_owner_alone_accuracy": max(alone.values()),
            "raw_pooled_accuracy": accuracy(judge.codes, raw.same_pooled),
            "owner_alone_accuracy": alone,
        }
    models = {name: judge.scores(each) for name, each in answers.items()}
    sizes = {name: len(rows) for name, rows in split.own.items()}
    joining = judge.compare_sites(answers["joint"], sizes, raw.alone, split.test_rows)
    joint = models["joint"]
    fields = {
        "auroc": joint.auroc.value,
        "calibration_slope": joint.calibration_slope.value,
        "positive": None if judge.positive is None else classes[judge.positive],
        "accuracy": joint.accuracy.value,
        "guessing_accuracy": joint.guessing_accuracy,
        "balanced_accuracy": balanced_accuracy(split.test.labels.codes, answers["joint"]),
        "model1_accuracy": models["model1"].accuracy.value,
        **baselines,
        "scores": {name: each.model_dump(include=_REPORTED) for name, each in models.items()},
        **joining.model_dump(mode="json"),
        "test_rows": joint.rows,
        "test_people": joint.people,
    }
    curves = {}
    if (code := judge.positive) is not None and joint.auroc.value is not None:
        curves[classes[code]] = Curves.of(judge.codes == code, answers["joint"][:, code])
    return TrialScores(models, joining, fields, curves)


def _score_forecasts(first: Bundle, second: Bundle, split: Split, raw: Baselines) -> TrialScores:
    joint, early = (forecast_of(each.model, split.test) for each in (second, first))
    judge = ForecastJudge(joint, known_people(split.test))
    models = {
        "joint": ForecastScores.of(joint, judge.people),
        "model1": judge.scores(early.predicted),
    }
    fields: dict[str, Any] = {name: each.value for name, each in models["joint"].figures.items()}
    if raw.pooled:
        fields["pooled_learner"] = learner = judge.best(raw.pooled)
        models["pooled"] = judge.scores(raw.pooled[learner])
    sizes = {name: len(rows) for name, rows in split.own.items()}
    joining = judge.compare_sites(joint.predicted, sizes, raw.alone, split.test_rows)
    fields |= {
        "horizon": second.schema.time.horizon if second.schema.time else None,
        "scores": {name: each.model_dump(include={*each.figures}) for name, each in models.items()},
        **joining.model_dump(mode="json"),
        "test_rows": models["joint"].rows,
        "test_people": models["joint"].people,
    }
    return TrialScores(models, joining, fields, {}, joint)
