"""The page of an evaluation."""

from pathlib import Path

import numpy as np

from inpp.models.evaluation.curves import Curves
from inpp.models.evaluation.files import Answers, Evaluation
from inpp.rendering.figures import FIGURES, Grid, describe_independence, percent, written
from inpp.rendering.html import write_page
from inpp.reports.scores import curves as plots
from inpp.reports.scores import evaluation as words

_MOST_IN_TABLE = 6
_MISTAKES = 5


def write_evaluation(path: Path, answers: Answers, evaluation: Evaluation) -> None:
    names, confusion = evaluation.class_names, np.array(evaluation.confusion)
    truths = [*names, "(untrained)"][: len(confusion)]
    curves = {
        names[code]: Curves.of(answers.codes == code, answers.probabilities[:, code])
        for code in _plotted(evaluation)
    }
    is_small = len(names) <= _MOST_IN_TABLE
    forests = [
        plots.forest_plot(
            {group.name: getattr(group, name) for group in evaluation.groups},
            FIGURES[name].title,
            reference,
        )
        for name, reference in (("auroc", evaluation.auroc.value), ("calibration_slope", 1))
    ]
    write_page(
        path,
        "scores/page.html",
        private=True,  # a small group's figures tell of its few people
        evaluation=evaluation,
        words=words,
        independence=describe_independence(evaluation),
        leading={
            FIGURES[name].title: written(getattr(evaluation, name), FIGURES[name].spec)
            for name in ("auroc", "calibration_slope", "accuracy")
        },
        plotted=list(curves),
        roc_plot=curves and plots.roc_plot(curves),
        calibration_plot=curves and plots.calibration_plot(curves),
        decision_plot=curves and plots.decision_plot(curves),
        confusion=_confusion_grid(confusion, truths, names) if is_small else None,
        confusion_plot=None if is_small else plots.confusion_plot(confusion, truths, names),
        mistakes=None if is_small else _mistakes_grid(confusion, truths),
        forests=list(filter(None, forests)),
    )


def _plotted(evaluation: Evaluation) -> list[int]:
    """The positive class, or else the weakest few. A class with no AUROC has no curves."""
    if evaluation.positive is not None:
        has_curves = evaluation.auroc.value is not None
        return [evaluation.class_names.index(evaluation.positive)] * has_curves
    areas = [(each.auroc.value, code) for code, each in enumerate(evaluation.classes)]
    weakest = sorted((area, code) for area, code in areas if area is not None)
    return [code for _, code in weakest[: len(plots.COLOURS)]]


def _confusion_grid(confusion: np.ndarray, truths: list[str], names: tuple[str, ...]) -> Grid:
    grid = Grid(["True class", *(f"Called {name}" for name in names), "All"])
    for truth, line in zip(truths, confusion, strict=True):
        grid.add(truth, *(f"{count:,}" for count in (*line, line.sum())))
    return grid


def _mistakes_grid(confusion: np.ndarray, truths: list[str]) -> Grid:
    grid = Grid(["True class", "Called", "Rows", "Share of the true class"])
    wrong = confusion.copy()
    np.fill_diagonal(wrong, 0)
    for flat in np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES]:
        row, column = divmod(flat, wrong.shape[1])
        if count := wrong[row, column]:
            share = percent(count / confusion[row].sum())
            grid.add(truths[row], truths[column], f"{count:,}", share)
    return grid
