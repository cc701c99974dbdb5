"""A trial's result, for people."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inpp.rendering.figures import percent
from inpp.rendering.text import Part
from inpp.reports.scores import comparisons
from inpp.reports.scores.evaluation import describe_guessing
from inpp.reports.study.facts import StudyFacts
from inpp.study import study_report
from inpp.study.arguments import AnyPath, path_or_none, public
from inpp.study.description import DescriptionResult
from inpp.study.results import Result
from inpp.study.signed import SignedModel
from inpp.study.trial.scores import TrialScores
from inpp.study.validation import ValidationResult

if TYPE_CHECKING:
    from inpp.study.classifier import Classifier


@dataclass(frozen=True, eq=False, repr=False)
class TrialResult(Result):
    """`description` and `validation` are what the operator's calls return, if they were made."""

    scores: TrialScores
    signed: SignedModel
    facts: StudyFacts
    description: DescriptionResult | None = None
    validation: ValidationResult | None = None

    @cached_property
    def model(self) -> "Classifier":
        """The joint model, as a fitted scikit-learn classifier."""
        from inpp.study.classifier import Classifier  # loads scikit-learn

        return Classifier(self.signed)

    @public
    def report(
        self, out: AnyPath | None = None, *, overwrite: bool = False
    ) -> study_report.ReportResult:
        """The study's report, as `inpp compute report` makes it, with the trial's own tests."""
        return study_report.report(self.facts, path_or_none(out), overwrite)


def describe_trial(
    summary: dict[str, Any], scores: TrialScores, guarantee: list[str]
) -> list[Part]:
    models, joining = scores.models, scores.joining
    is_federated, joint = summary["mode"] == "federated", models["joint"]
    titles = {
        "joint": "The federated model" if is_federated else "The joint model (Model 2)",
        "model1": "After one round" if is_federated else "Model 1, on D_EN only",
        "pooled": f"Raw rows pooled, {summary.get('pooled_learner')}",
        "same_pooled": "Raw rows pooled, same learner",
        "same_best_alone": "Best owner alone, same learner",
    }
    lines: list[Part] = [
        *comparisons.describe_test(joint),
        *[f"The event is {summary['positive']!r}."] * (summary["positive"] is not None),
        comparisons.model_grid({titles[name]: models[name] for name in models}),
        f"{describe_guessing(joint)} Balanced accuracy {percent(summary['balanced_accuracy'])}.",
    ]
    if "pooled" in models:
        rival = f"{summary['pooled_learner']} on pooled raw rows"
        lines += [
            *comparisons.describe_rival(joint, models["pooled"], rival),
            comparisons.site_grid(joining, joint),
            "Alone is the better of logistic regression and boosting on a site's raw rows.",
            "It meets the joint model on all the test rows, so the gain's interval is paired.",
            *comparisons.describe_joining(joining, joint),
        ]
    return [
        *lines,
        "",
        f"Records in the smallest released group: {summary['min_group']}."
        if summary["min_group"]
        else "No row left an owner.",
        *guarantee,
        f"Trained on the {summary['device'].replace('cuda', 'gpu').upper()}; "
        f"{summary['seconds']:.0f} s in all.",
        *[f"Model  {summary['model']}", f"Card   {summary['card']}"] * bool(summary["model"]),
    ]
