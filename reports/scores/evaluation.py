"""An evaluation in sentences and tables."""

import shlex

from inpp.models.evaluation.figures import NoEstimate
from inpp.models.evaluation.files import Evaluation
from inpp.models.evaluation.scores import Scores
from inpp.rendering.figures import (
    CLASS_FIGURES,
    FIGURES,
    SWAPPED,
    Grid,
    describe_size,
    percent,
    titles,
)
from inpp.storage.errors import plural, quoted
from inpp.storage.notes import Note
from inpp.tables.estimates import Estimate

_BRIEF = ("auroc", "calibration_slope", "calibration_intercept", "sensitivity", "specificity")
_FEW = 10


def describe_rows(evaluation: Evaluation) -> str:
    text, names = f"Tested on {describe_size(evaluation)}", evaluation.class_names
    positive = evaluation.positive
    if positive is None:
        return (
            f"{text}. Figures of one class against the rest are means over the {len(names)} "
            f"classes of {evaluation.label!r}."
        )
    rows = evaluation.class_rows[names.index(positive)]
    return (
        f"{text}. The positive class is {evaluation.label} = {positive}, with "
        f"{plural(rows, 'row')} ({percent(rows / evaluation.rows)})."
    )


def describe_calls(evaluation: Evaluation) -> str:
    if evaluation.threshold is not None:
        return f"A row is called positive from a probability of {evaluation.threshold:g}."
    if len(evaluation.class_names) == 2:
        return "A row is called positive above a probability of 0.5; --threshold changes that."
    return "A row is called its likeliest class."


def describe_calibration(evaluation: Evaluation) -> list[str]:
    """Say in which ways the positive class's intervals leave out the ideal."""
    slope, intercept = evaluation.calibration_slope, evaluation.calibration_intercept
    if evaluation.positive is None or NoEstimate in (type(slope), type(intercept)):
        return []
    if evaluation.swapped:  # the figures then tell of the codes, and not of the model
        return []
    if isinstance(slope, Estimate) and slope.low <= 0:
        return ["On these rows its probabilities cannot be shown to rise with the outcome."]
    faults = [
        below if figure.high < ideal else above
        for figure, ideal, below, above in (
            (slope, 1, "too extreme", "too timid"),
            (intercept, 0, "too high on average", "too low on average"),
        )
        if isinstance(figure, Estimate) and not figure.low <= ideal <= figure.high
    ]
    if faults:
        return [f"On these rows its probabilities are {' and '.join(faults)}."]
    return ["On these rows its calibration cannot be told apart from the ideal."]


def describe_swaps(evaluation: Evaluation) -> list[Note]:
    """Warn of each pair of classes whose codes look swapped."""
    said = []
    for swap in evaluation.swapped:
        one, other = swap.classes
        where = f"Where {evaluation.by} is {swap.group!r}" if swap.group else "In this file"
        fix = "Correct those rows"
        if not swap.group:
            pairs = shlex.join(["--map-class", f"{one}={other}", "--map-class", f"{other}={one}"])
            fix = f"Correct them, or give {pairs}"
        text = (
            f"{where}, {SWAPPED}, between {one!r} and {other!r}. If they are, the figures say "
            f"nothing of the model. {fix}."
        )
        said.append(Note(text, "codes-swapped"))
    return said


def describe_guessing(scores: Scores) -> str:
    return f"Always guessing the commonest class would get {percent(scores.guessing_accuracy)}."


def cautions(evaluation: Evaluation) -> list[str]:
    """Point out what a reader could miss in the tables."""
    lines = []
    partial = {
        name: sum(isinstance(getattr(each, name), NoEstimate) for each in evaluation.classes)
        for name in CLASS_FIGURES
        if name != "accuracy" and evaluation.positive is None
    }
    if left_out := [
        f"{FIGURES[name].title} ({plural(count, 'class', 'classes')})"
        for name, count in partial.items()
        if 0 < count < len(evaluation.classes)
    ]:
        lines.append(f"A mean leaves out the classes where it is undefined: {', '.join(left_out)}.")

    def is_thin(scores: Scores) -> bool:
        if evaluation.positive is None:
            return scores.rows < _FEW
        rows = scores.class_rows[evaluation.class_names.index(evaluation.positive)]
        return min(rows, scores.rows - rows) < _FEW

    few = f"Fewer than {_FEW} rows" + (" are positive, or negative" if evaluation.positive else "")
    if is_thin(evaluation):
        lines.append(f"{few}, so even the intervals are rough.")
    elif thin := [group.name for group in evaluation.groups if is_thin(group)]:
        lines.append(f"{few}, in {quoted(thin)}. Even the intervals are rough there.")
    return lines


def figure_grid(scores: Scores, *, explained: bool = False) -> Grid:
    grid = Grid(
        ["Figure", "Value (95% interval)", "What it is" if explained else ""], terminal_columns=2
    )
    for name, wording in CLASS_FIGURES.items():
        grid.add(wording.title, *grid.cells(scores, [name]), wording.meaning if explained else "")
    return grid


def class_grid(evaluation: Evaluation, names: tuple[str, ...] = _BRIEF) -> Grid:
    grid = Grid(["Class", "Rows", *titles(names)], stacked=True)
    for each in evaluation.classes:
        grid.add(each.name, f"{each.rows:,}", *grid.cells(each, names))
    grid.add("Mean", "", *grid.cells(evaluation.mean, names))
    return grid


def group_grid(evaluation: Evaluation) -> Grid:
    positive = evaluation.positive
    names = _BRIEF if positive else ("auroc", "calibration_slope", "sensitivity", "accuracy")
    headers = ["Positive", *titles(names)] if positive else [*titles(names), "Guessing"]
    grid = Grid([evaluation.by or "", "Rows", *headers], stacked=True)
    for group in evaluation.groups:
        figures = grid.cells(group, names)
        if positive:
            rows = group.class_rows[evaluation.class_names.index(positive)]
            grid.add(group.name, f"{group.rows:,}", f"{rows:,}", *figures)
        else:
            grid.add(group.name, f"{group.rows:,}", *figures, percent(group.guessing_accuracy))
    return grid
