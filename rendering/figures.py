"""How each figure is named, explained and written with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from inpp.models.evaluation.figures import Figure, NoEstimate
from inpp.models.evaluation.forecasts import ForecastScores
from inpp.models.evaluation.scores import Scores
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate

AnyScores = Scores | ForecastScores


class Wording(NamedTuple):
    title: str
    spec: str
    meaning: str


SWAPPED = "the outcome's codes look swapped: the model gets its people the wrong way round"

CLASS_FIGURES = {
    "auroc": Wording(
        "AUROC", ".3f", "How often a positive row outranks a negative one. 0.5 is chance."
    ),
    "auprc": Wording(
        "Precision-recall area", ".3f", "Average precision. Chance is the positives' share."
    ),
    "calibration_slope": Wording(
        "Calibration slope",
        ".2f",
        "1 is ideal. Below, predictions are too extreme; above, too timid.",
    ),
    "calibration_intercept": Wording(
        "Calibration intercept",
        ".2f",
        "0 is ideal. Below, probabilities are too high; above, too low.",
    ),
    "brier": Wording("Brier score", ".3f", "Mean squared error of the probabilities. 0 is ideal."),
    "log_loss": Wording("Log loss", ".3f", "It punishes confident mistakes most. 0 is ideal."),
    "sensitivity": Wording("Sensitivity", ".1%", "Of the positive rows, those called positive."),
    "specificity": Wording("Specificity", ".1%", "Of the negative rows, those called negative."),
    "ppv": Wording("Positive predictive value", ".1%", "Of those called positive, those that are."),
    "npv": Wording("Negative predictive value", ".1%", "Of those called negative, those that are."),
    "accuracy": Wording("Accuracy", ".1%", "Rows given their own class."),
}
FIGURES = CLASS_FIGURES | {
    "c_index": Wording(
        "C-index", ".3f", "How often, of two rows, the earlier event has the higher risk."
    ),
    "observed_expected": Wording(
        "Observed / expected", ".2f", "1 is ideal. Below, the risks are too high; above, too low."
    ),
    "r2": Wording("R²", ".3f", "The share of the variance that the predictions explain."),
    "rmse": Wording("RMSE", ".4g", "The root of the mean squared error."),
    "mean_error": Wording("Mean error", ".3g", "Measured less predicted. 0 is ideal."),
    "coverage": Wording("Within the range", ".1%", "Measurements in their range. 90% is ideal."),
}


class Cell(NamedTuple):
    """A figure that a page keeps on one line, with its interval in small print."""

    value: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.value} {self.interval}".strip()


def describe_size(scores: AnyScores) -> str:
    """Count the rows, and call them people only where a column said whose they are."""
    rows = plural(scores.rows, "row")
    if scores.people is None:
        return rows
    people = plural(scores.people, "person", "people")
    return people if scores.people == scores.rows else f"{rows} of {people}"


def describe_independence(scores: AnyScores) -> list[str]:
    if scores.people is None:
        return ["Each row is taken for a different person. If not, give `--person-column`."]
    if scores.people < scores.rows:
        return ["The intervals allow for people with several rows."]
    return []


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def written(figure: Figure, spec: str) -> Cell:
    """Write a figure and its interval in the format `spec`.

    >>> from inpp.tables.estimates import wilson
    >>> str(written(wilson(0.5, 100), ".1%"))
    '50.0% (40.4 to 59.6)'
    """
    if isinstance(figure, NoEstimate):
        return Cell("undefined", f"({figure.undefined})")
    spec = spec.replace(".", "z.")  # never -0.00
    low, high = (format(end, spec).removesuffix("%") for end in (figure.low, figure.high))
    return Cell(format(figure.value, spec), f"({low} to {high})")


def rounded(share: Estimate) -> Cell:
    """Write a share and its interval in whole percent."""
    return written(share, ".0%")


@dataclass
class Grid:
    """A table. An undefined figure is marked, and its cause is given once, in `footnotes`.

    Without `headers` it pairs names with values. If `stacked`, a page puts intervals below values.
    A terminal shows only the first `terminal_columns`, if that is given.
    """

    headers: Sequence[str]
    rows: list[Sequence[object]] = field(default_factory=list)
    stacked: bool = False
    terminal_columns: int | None = None
    _causes: dict[str, int] = field(default_factory=dict)

    def add(self, *cells: object) -> None:
        self.rows.append(cells)

    def cell(self, figure: Figure, spec: str) -> Cell:
        if isinstance(figure, NoEstimate):
            number = self._causes.setdefault(figure.undefined, len(self._causes) + 1)
            return Cell("undefined", f"[{number}]")
        return written(figure, spec)

    def cells(self, scores: Any, names: Sequence[str]) -> list[Cell]:
        return [self.cell(getattr(scores, name), FIGURES[name].spec) for name in names]

    @property
    def footnotes(self) -> list[str]:
        return [f"[{n}] {cause[0].upper()}{cause[1:]}." for cause, n in self._causes.items()]


def titles(names: Sequence[str]) -> list[str]:
    return [FIGURES[name].title for name in names]
