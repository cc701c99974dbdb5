"""A simulation's result, for people."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inpp.models.evaluation.forecasts import ForecastScores
from inpp.rendering.figures import percent
from inpp.rendering.text import Part
from inpp.reports.scores import comparisons
from inpp.reports.scores.evaluation import describe_guessing
from inpp.reports.scores.forecasts import describe_rest
from inpp.reports.study.facts import StudyFacts
from inpp.study import study_report
from inpp.study.arguments import path_or_none, public
from inpp.study.description import DescriptionResult
from inpp.study.results import Result
from inpp.study.signed import SignedModel
from inpp.study.trial.scores import TrialScores
from inpp.study.validation import ValidationResult
from inpp.tables.options import AnyPath

if TYPE_CHECKING:
    from inpp.study.classifier import AnyEstimator


@dataclass(frozen=True, eq=False, repr=False)
class TrialResult(Result):
    """A simulation's result, with a `description` and a `validation` if they were asked for."""

    scores: TrialScores
    signed: SignedModel
    facts: StudyFacts
    description: DescriptionResult | None = None
    validation: ValidationResult | None = None

    @cached_property
    def model(self) -> "AnyEstimator":
        """The joint model, as a fitted scikit-learn estimator."""
        from inpp.study.classifier import estimator_of  # loads scikit-learn

        return estimator_of(self.signed)

    @public
    def report(
        self, out: AnyPath | None = None, *, overwrite: bool = False
    ) -> study_report.ReportResult:
        """Make the study's report, as `inpp compute report` does, with the simulation's tests."""
        return study_report.report(self.facts, path_or_none(out), overwrite)


def describe_trial(
    summary: dict[str, Any], scores: TrialScores, guarantee: list[str]
) -> list[Part]:
    models, joining = scores.models, scores.joining
    is_federated, joint = summary["mode"] == "federated", models["joint"]
    titles = {
        "joint": "The federated model" if is_federated else "The joint model",
        "model1": "After one round" if is_federated else "On the first upload only",
        "pooled": f"Raw rows pooled, {summary.get('pooled_learner')}",
        "same_pooled": "Raw rows pooled, same learner",
        "same_best_alone": "Best owner alone, same learner",
    }
    lines: list[Part] = [*comparisons.describe_test(joint)]
    if summary.get("positive") is not None:
        lines.append(f"The event is {summary['positive']!r}.")
    if summary.get("horizon"):
        lines.append(f"Calibration is at the horizon, {summary['horizon']:g}.")
    lines.append(comparisons.model_grid({titles[name]: models[name] for name in models}))
    if isinstance(joint, ForecastScores):
        lines.append(describe_rest(joint))
    else:
        balanced = percent(summary["balanced_accuracy"])
        lines.append(f"{describe_guessing(joint)} Balanced accuracy {balanced}.")
    if "pooled" in models:
        rival = f"{summary['pooled_learner']} on pooled raw rows"
        lines += [
            *comparisons.describe_rival(joint, models["pooled"], rival),
            comparisons.site_grid(joining, joint),
            comparisons.describe_alone(joint),
            "It meets the joint model on all the test rows, so the gain's interval is paired.",
            *comparisons.describe_joining(joining, joint),
        ]
    sent = "No owner sent a row."
    if summary["min_group"]:
        sent = f"Records in the smallest released group: {summary['min_group']}."
    device = "GPU" if summary["device"] == "cuda" else summary["device"].upper()
    lines += ["", sent, *guarantee, f"Trained on the {device}; {summary['seconds']:.0f} s in all."]
    if summary["model"]:
        lines += [f"Model  {summary['model']}", f"Card   {summary['card']}"]
    return lines
