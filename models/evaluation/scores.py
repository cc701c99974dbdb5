"""Every figure of a model's answers on one set of rows, each with its interval.

A code of K, for K columns of probabilities, is a class that the model does not know. Such a row is
always wrong, and is among "the rest" for every class.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inpp.models.evaluation import metrics
from inpp.models.evaluation.calibration import Calibration
from inpp.models.evaluation.figures import (
    Figure,
    Mean,
    Measure,
    NoEstimate,
    attempt,
    figure_of,
    mean_loss,
    proportion,
    share_right,
)
from inpp.models.evaluation.ranking import Ranking
from inpp.storage.values import Value
from inpp.tables import Records, Schema
from inpp.tables.estimates import Estimate


class Figures(Value):
    """The figures of one class against the rest, or their means over the classes."""

    auroc: Figure
    auprc: Figure
    calibration_slope: Figure
    calibration_intercept: Figure
    brier: Figure
    log_loss: Figure
    sensitivity: Figure
    specificity: Figure
    ppv: Figure
    npv: Figure


class ClassFigures(Figures):
    name: str
    rows: int


class Scores(Figures):
    """Every figure of one set of rows.

    The figures are the positive class's, or else the `mean`. Only `accuracy`, `brier` and
    `log_loss` are always of all classes at once. Two classes have no `classes` and no `mean`.

    `confusion[i][j]` counts the rows of class i that were called j. Its last line is the
    classes that the model does not know, if there are such rows. `people` is None
    where nothing says whose each row is.
    """

    rows: int
    people: int | None
    accuracy: Estimate
    guessing_accuracy: float
    confusion: tuple[tuple[int, ...], ...]
    classes: tuple[ClassFigures, ...]
    mean: Figures | None

    @property
    def class_rows(self) -> list[int]:
        return [sum(line) for line in self.confusion]


def known_codes(records: Records, schema: Schema) -> np.ndarray:
    """Return the records' classes, with one code for all that the schema lacks."""
    return np.minimum(records.labels.codes, len(schema.classes))


def known_people(records: Records) -> np.ndarray | None:
    return None if records.people is None else records.person_numbers()


def score(
    codes: np.ndarray,
    probabilities: np.ndarray,
    names: Sequence[str],
    positive: int | None,
    threshold: float | None = None,
    people: np.ndarray | None = None,
) -> Scores:
    """Score the probabilities.

    A row is called a class from a probability of `threshold`, or else if that is likeliest.

    `people` (n,) numbers each row's person.
    """

    def figures(measures: Mapping[str, Measure | NoEstimate]) -> dict[str, Any]:
        return {name: figure_of(measure, people) for name, measure in measures.items()}

    count, predicted = len(names), probabilities.argmax(axis=1)
    if count == 2 and positive is not None and threshold is not None:
        predicted = np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)

    by_class: dict[int, dict[str, Any]] = {}
    means: dict[str, Mean] = defaultdict(Mean)
    for code in [positive] if count == 2 and positive is not None else range(count):
        chances = np.ascontiguousarray(probabilities[:, code], float)
        is_called = predicted == code if threshold is None else chances >= threshold
        measures = _against_the_rest(codes == code, chances, is_called)
        by_class[code] = figures(measures)
        for name, measure in measures.items():
            means[name].add(measure)
    mean = figures({name: each.measure(of="class") for name, each in means.items()})

    sizes = np.bincount(codes, minlength=count)
    confusion = np.bincount(codes * count + predicted, minlength=len(sizes) * count)
    leading = mean if positive is None else by_class[positive]
    overall = {"accuracy": share_right(predicted == codes), **_losses(codes, probabilities)}
    return Scores(
        **leading | figures(overall),
        rows=len(codes),
        people=None if people is None else len(np.unique(people)),
        guessing_accuracy=sizes[:count].max() / len(codes),
        confusion=tuple(map(tuple, confusion.reshape(-1, count).tolist())),
        classes=tuple(
            ClassFigures(name=names[code], rows=sizes[code], **each)
            for code, each in by_class.items()
            if count > 2
        ),
        mean=Figures(**mean) if count > 2 else None,
    )


def _against_the_rest(
    is_positive: np.ndarray, chances: np.ndarray, is_called: np.ndarray
) -> dict[str, Measure | NoEstimate]:
    ranking, calibration = Ranking.of(is_positive, chances), Calibration(is_positive, chances)
    is_right, errors = is_called == is_positive, np.abs(is_positive - chances)
    return {
        "auroc": attempt(ranking.auroc),
        "auprc": attempt(ranking.auprc),
        "calibration_slope": attempt(calibration.slope),
        "calibration_intercept": attempt(calibration.intercept),
        "brier": attempt(mean_loss, errors**2),
        "log_loss": attempt(mean_loss, metrics.surprise(1 - errors)),
        "sensitivity": attempt(proportion, is_right, is_positive, metrics.NO_POSITIVES),
        "specificity": attempt(proportion, is_right, ~is_positive, metrics.NO_NEGATIVES),
        "ppv": attempt(proportion, is_right, is_called, "no row was called positive"),
        "npv": attempt(proportion, is_right, ~is_called, "every row was called positive"),
    }


def _losses(codes: np.ndarray, probabilities: np.ndarray) -> dict[str, Measure | NoEstimate]:
    if codes.max() == probabilities.shape[1]:
        unknown = NoEstimate(undefined="some rows are of a class that the model does not know")
        return {"brier": unknown, "log_loss": unknown}
    return {
        "brier": attempt(mean_loss, metrics.squared_errors(codes, probabilities)),
        "log_loss": attempt(mean_loss, metrics.log_losses(codes, probabilities)),
    }
