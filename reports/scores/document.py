"""An evaluation as a document."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from inpp.models.evaluation.curves import Curves
from inpp.models.evaluation.files import Answers, Evaluation
from inpp.rendering.blocks import (
    Alert,
    Beside,
    Block,
    Details,
    Document,
    Finding,
    OnPage,
    Picture,
    Quiet,
    Section,
)
from inpp.rendering.figures import FIGURES, Grid, describe_independence, percent, written
from inpp.reports.scores import benefit
from inpp.reports.scores import curves as plots
from inpp.reports.scores import evaluation as words

_MOST_IN_TABLE = 6
_MISTAKES = 5


def evaluation_document(evaluation: Evaluation, answers: Answers | None = None) -> Document:
    """Write a model's figures on a table. Only a page needs `answers`, for its curves."""
    leading = [
        Finding(FIGURES[name].title, written(getattr(evaluation, name), FIGURES[name].spec))
        for name in ("auroc", "calibration_slope", "accuracy")
    ]
    legend = [
        "Brackets hold 95% intervals.",
        *describe_independence(evaluation),
        words.describe_guessing(evaluation),
        "The figures are honest only for rows that the model did not learn from.",
    ]
    return Document(
        f"Evaluation of {evaluation.model}",
        [
            words.describe_rows(evaluation),
            *words.describe_swaps(evaluation),
            OnPage([Beside(leading)]),
            *words.describe_calibration(evaluation),
            Quiet(" ".join(legend)),
            Alert([OnPage(evaluation.notes), *words.cautions(evaluation)]),
            Section("Figures", [*_figures(evaluation)]),
            _comparison(evaluation),
            OnPage([*_curves(evaluation, answers)] if answers else []),
            OnPage([Section("Confusion matrix", [*_confusion(evaluation)])]),
            Section("Each class against the rest", [*_classes(evaluation)]),
            Section(f"By {evaluation.by}", [*_groups(evaluation)]),
        ],
    )


def roc_and_calibration(curves: Mapping[str, Curves]) -> Beside:
    """Set the ROC curves of some classes beside their calibration curves."""
    roc = Picture(
        partial(plots.roc_plot, curves),
        "ROC curve",
        "What each threshold finds, against its false alarms. The dashed line is chance.",
    )
    calibration = Picture(
        partial(plots.calibration_plot, [(each.stated, each.observed) for each in curves.values()]),
        "Calibration curve",
        "Rows with similar probabilities, with 95% intervals. Below the dashed line, the model "
        "overstates.",
    )
    return Beside([roc, calibration])


def _figures(evaluation: Evaluation) -> Iterator[Block]:
    yield words.figure_grid(evaluation, explained=True)
    yield Quiet(words.describe_calls(evaluation))
    if evaluation.classes:
        yield Quiet("Accuracy, the Brier score and the log loss are of all classes at once.")


def _curves(evaluation: Evaluation, answers: Answers) -> Iterator[Block]:
    curves = {
        evaluation.class_names[code]: Curves.of(
            answers.codes == code, answers.probabilities[:, code]
        )
        for code in _plotted(evaluation)
    }
    title = "ROC and calibration curves"
    if not curves:
        why = "There are no curves. They need rows that are of a class, and rows that are not."
        yield Section(title, [why])
        return
    which = "Each class against the rest." if evaluation.positive is None else None
    if which and len(curves) < len(evaluation.classes):
        which += f" These {len(curves)} have the lowest AUROC; `--positive CLASS` draws any other."
    yield Section(title, [which, roc_and_calibration(curves)])
    if not evaluation.compared:  # which has a decision curve of its own
        plot = partial(plots.decision_plot, curves)
        picture = Picture(plot, "Net benefit against the threshold", benefit.MEANING)
        yield Section("Decision curve", [picture])


def _comparison(evaluation: Evaluation) -> Section | None:
    found = evaluation.compared
    if not found:
        return None
    blocks = benefit.comparison_blocks(found, evaluation.by, evaluation.threshold)
    return Section("Beside the existing score", [*blocks])


def _plotted(evaluation: Evaluation) -> list[int]:
    """Choose the positive class, or else the weakest few. A class with no AUROC has no curves."""
    if evaluation.positive is not None:
        has_curves = evaluation.auroc.value is not None
        return [evaluation.class_names.index(evaluation.positive)] if has_curves else []
    areas = [(each.auroc.value, code) for code, each in enumerate(evaluation.classes)]
    weakest = sorted((area, code) for area, code in areas if area is not None)
    return [code for _, code in weakest[: len(plots.COLOURS)]]


def _confusion(evaluation: Evaluation) -> Iterator[Block]:
    names, confusion = evaluation.class_names, np.array(evaluation.confusion)
    truths = [*names, "(untrained)"][: len(confusion)]
    if len(names) <= _MOST_IN_TABLE:
        grid = Grid(["True class", *(f"Called {name}" for name in names), "All"])
        for truth, line in zip(truths, confusion, strict=True):
            grid.add(truth, *(f"{count:,}" for count in (*line, line.sum())))
        yield grid
        return
    description = "Rows of each true class, by the class they were called"
    yield Picture(partial(plots.confusion_plot, confusion, truths, names), description)
    yield Section("The commonest mistakes", [_mistakes_grid(confusion, truths)])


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


def _classes(evaluation: Evaluation) -> Iterator[Block]:
    if evaluation.classes:
        yield words.class_grid(evaluation)
        others = words.class_grid(evaluation, ("auprc", "brier", "log_loss", "ppv", "npv"))
        yield Details("The other figures", [others])


def _groups(evaluation: Evaluation) -> Iterator[Block]:
    groups = evaluation.groups
    auroc = {group.name: group.auroc for group in groups}
    slope = {group.name: group.calibration_slope for group in groups}
    forests = [
        plots.forest(auroc, "AUROC", evaluation.auroc.value, "the AUROC of all rows together"),
        plots.forest(slope, "Calibration slope", 1, "the ideal slope"),
    ]
    yield Beside(forests)
    yield words.group_grid(evaluation)
    each = [
        Section(g.name, [words.figure_grid(g), Quiet(words.describe_guessing(g))]) for g in groups
    ]
    yield Details("Every figure of each group", each)
