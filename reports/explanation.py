"""The part of the model card that says what the model uses."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.positive import reported_class
from inpp.models.explanation import Contrast, contrasts, importances, linear_member
from inpp.rendering import plots

_MOST_PLOTTED = 30
_MOST_CLASSES = 8


@dataclass(frozen=True)
class OddsRatios:
    """`rows` hold a column, its change, and the ratio of each of `classes` against `reference`.

    `share` is the linear member's weight in the model.
    """

    classes: list[str]
    reference: str
    share: float
    rows: list[tuple[str, str, list[str]]]


@dataclass(frozen=True)
class Explanation:
    importances: dict[str, float]
    plot: str
    odds: OddsRatios | None


def explain(bundle: Bundle) -> Explanation:
    moved = importances(bundle.model)
    shown = list(moved)[:_MOST_PLOTTED]

    def paint(axes: Axes) -> None:
        axes.barh(range(len(shown)), [moved[name] for name in shown], 0.6, color=plots.BLUE)
        plots.label_rows(axes, shown, "probability that moves when the column is shuffled")
        axes.set_xlim(0, 1.05 * max(moved[shown[0]], 0.001))
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    plot = plots.draw(paint, height=plots.rows_height(len(shown)))
    return Explanation(moved, plot, _odds_ratios(bundle, moved))


def _odds_ratios(bundle: Bundle, moved: dict[str, float]) -> OddsRatios | None:
    model, classes = bundle.model, bundle.schema.classes
    if not (member := linear_member(model)):
        return None
    reference = int(reported_class(bundle) == 0)
    codes = [code for code in range(len(classes)) if code != reference][:_MOST_CLASSES]
    rows = [
        (each.column, _change(each), [_ratio(each, code, reference) for code in codes])
        for each in sorted(contrasts(model, member), key=lambda each: -moved[each.column])
    ]
    share = float(model.shares[[each.predictor.kind == "linear" for each in model.members]].sum())
    return OddsRatios([classes[code] for code in codes], classes[reference], share, rows)


def _change(contrast: Contrast) -> str:
    before, after = (
        value if isinstance(value, str) else f"{value:,.12g}"
        for value in (contrast.before, contrast.after)
    )
    return f"{after} against {before}"


def _ratio(contrast: Contrast, code: int, against: int) -> str:
    """For numbers, also the mean ratio of a step of 1, 10, 0.1 or so between the two."""
    log_ratio = float(np.clip(contrast.log_odds_ratio(code, against), -50, 50))
    if isinstance(contrast.before, str) or isinstance(contrast.after, str):
        return f"{np.exp(log_ratio):.3g}"
    span = contrast.after - contrast.before
    step = 10 ** np.floor(np.log10(span))
    whole, each = (f"{np.exp(log_ratio * share):.3g}" for share in (1, step / span))
    return whole if step == span else f"{whole} ({each} per {step:,.12g})"
