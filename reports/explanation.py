"""What a model uses: the importance of its columns, and its odds ratios."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.regression import effects_of
from inpp.models.evaluation.positive import reported_class
from inpp.models.explanation import Contrast, contrasts, importances, linear_member
from inpp.rendering import plots
from inpp.rendering.blocks import Block, Details, Picture, Quiet, Section
from inpp.rendering.figures import Grid
from inpp.reports.federation.regression import describe_regression, not_by_site
from inpp.storage.notes import Note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PLOTTED = 30
_MOST_CLASSES = 8
_NO_INTERVALS = (
    "These ratios have no confidence intervals: {}. Do not report them as effect estimates."
)


def explain(bundle: Bundle) -> Iterator[Section]:
    """Give the card's sections on what the model uses."""
    moved, run = importances(bundle.model), bundle.card.federation
    yield Section("What the model uses", [*describe_importance(moved)])
    if run and run.regression:
        title = effects_of(bundle.schema).many.capitalize()
        yield Section(title, [*describe_regression(run.regression, bundle.schema)])
    elif not bundle.schema.axis:
        yield Section("Odds ratios", [*_odds_ratios(bundle, moved)])


def describe_importance(moved: dict[str, float]) -> Iterator[Block]:
    """Plot and tabulate how much probability moves when each column is shuffled."""
    shown = list(moved)[:_MOST_PLOTTED]

    def paint(axes: Axes) -> None:
        axes.barh(range(len(shown)), [moved[name] for name in shown], 0.6, color=plots.BLUE)
        reach = 1.05 * max(moved[shown[0]], 0.001)
        plots.label_rows(axes, shown, "probability that moves when the column is shuffled", reach)

    yield Picture(
        partial(plots.draw, paint, height=plots.rows_height(len(shown))),
        "The importance of each column",
        "Each column is shuffled in turn, among made-up rows whose columns are independent and "
        "spread about as in training. Columns that carry the same information share their "
        "importance. Importance shows no cause.",
    )
    rows = [(name, f"{share:.2%}") for name, share in moved.items()]
    yield Details("Importance as a table", [Grid(["Column", "Probability that moves"], [*rows])])


def _odds_ratios(bundle: Bundle, moved: dict[str, float]) -> Iterator[Block]:
    """Give those of the model's linear part, if it has one."""
    model, classes, run = bundle.model, bundle.schema.classes, bundle.card.federation
    member = linear_member(model)
    if not member:
        return
    reference = int(reported_class(bundle) == 0)
    codes = [code for code in range(len(classes)) if code != reference][:_MOST_CLASSES]
    share = float(model.shares[[each.predictor.kind == "linear" for each in model.members]].sum())
    text = (
        f"Against the class “{classes[reference]}”, with the other columns held still. A number is "
        "compared at a low and a high value, since the ratio of one unit can vary along the column."
    )
    if share < 0.995:
        text += f" They describe only the linear part, which is {share:.0%} of this model."
    if len(codes) < len(classes) - 1:
        text += f" The first {len(codes)} other classes are shown."
    yield text
    caution = f"{not_by_site(bundle.schema)} `--mode regression` adjusts for it."
    yield Note(caution, "not-adjusted-for-site")
    grid = Grid(["Column", "Comparison", *(f"Odds ratio of {classes[code]}" for code in codes)])
    above = None
    for each in sorted(contrasts(model, member), key=lambda each: -moved[each.column]):
        ratios = (_ratio(each, code, reference) for code in codes)
        grid.add("" if each.column == above else each.column, _change(each), *ratios)
        above = each.column
    yield grid
    if not run:
        why = "the fit saw only what owners released, and never a record, so they are biased"
        yield Quiet(_NO_INTERVALS.format(why))
    elif run.private:
        yield Quiet(_NO_INTERVALS.format("clipping biases them, and the noise adds error"))


def _change(contrast: Contrast) -> str:
    before, after = (
        value if isinstance(value, str) else f"{value:,.12g}"
        for value in (contrast.before, contrast.after)
    )
    return f"{after} against {before}"


def _ratio(contrast: Contrast, code: int, against: int) -> str:
    """Write an odds ratio, and for numbers also that of a step of 1, 10, 0.1 or so."""
    log_ratio = float(np.clip(contrast.log_odds_ratio(code, against), -50, 50))
    if isinstance(contrast.before, str) or isinstance(contrast.after, str):
        return f"{np.exp(log_ratio):.3g}"
    span = contrast.after - contrast.before
    step = 10 ** np.floor(np.log10(span))
    whole, each = (f"{np.exp(log_ratio * share):.3g}" for share in (1, step / span))
    return whole if step == span else f"{whole} ({each} per {step:,.12g})"
