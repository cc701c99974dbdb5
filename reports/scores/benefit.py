"""A model beside an existing score, and net benefit with its intervals, as blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inpp.models.evaluation.benefit import Benefit
from inpp.models.evaluation.comparison import Areas, ScoreComparison
from inpp.rendering import plots
from inpp.rendering.blocks import Block, Picture, Quiet
from inpp.rendering.figures import Cell, Grid, written
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate
from inpp.tables.wording import option

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEANING = (
    "Someone who acts from 10% accepts nine false alarms for each true case. Net benefit is "
    "the cases found, less the false alarms at that rate. The model helps where it lies above "
    "acting on everyone (dashed) and on no one."
)

_ODDS_SHOWN = (1 / 4, 1 / 2, 1, 2, 4)  # times those of the event
_TOO_WIDE = 0.2  # for the interval of a difference in AUROC


def comparison_blocks(found: ScoreComparison, by: str | None, cut: float | None) -> Iterator[Block]:
    """Set a model beside a score on a user's table. `cut` is the user's own threshold."""
    name = found.name
    if isinstance(found.difference, Estimate):
        yield verdict(name, found.difference)
    grid = Grid(
        [by or "", "Rows", "AUROC of the model", "Of the score", "Difference"], stacked=True
    )
    parts: list[tuple[str, Areas]] = [("All", found), *found.groups.items()]
    for title, each in parts:
        areas = grid.cells(each, ["auroc"])[0], grid.cell(each.score_auroc, ".3f")
        grid.add(title, f"{each.rows:,}", *areas, grid.cell(each.difference, "+.3f"))
    yield grid
    yield benefit_grid(found.net_benefit, cut)
    yield decision_curve(found.net_benefit, name)
    said = describe_reading(name, found.lower_is_riskier, found.is_probability)
    if found.is_probability:
        said.append(f"If it is none, pass {option('scale', f'{name}=100')}.")
    else:
        said.append(f"If it is a risk in percent, pass {option('scale', f'{name}=0.01')}.")
    if found.missing:
        said.insert(0, f"Both are judged without the {plural(found.missing, 'row')} with no score.")
    yield Quiet(" ".join(said))


def verdict(name: str, difference: Estimate) -> str:
    """Say which of the two ranks people better, from the difference in AUROC."""
    size = f"the difference in AUROC is {written(difference, '+.3f')}"
    if difference.low > 0:
        return f"The model ranks people better than {name!r}: {size}."
    if difference.high < 0:
        return f"The model ranks people worse than {name!r}: {size}."
    if difference.high - difference.low > _TOO_WIDE:
        return f"The comparison with {name!r} is too uncertain to say anything: {size}."
    return f"The model and {name!r} cannot be told apart: {size}."


def describe_reading(name: str, lower_is_riskier: bool, is_probability: bool) -> list[str]:
    """Say how a score was understood."""
    said = [f"A {'lower' if lower_is_riskier else 'higher'} {name!r} goes with the event."]
    if not is_probability:
        said.append(
            "For net benefit, its points were turned into risks by a logistic regression on "
            "these same people, which favours the score."
        )
    elif lower_is_riskier:
        said.append("For net benefit, it is read as the probability of no event.")
    else:
        said.append("For net benefit, it is read as the probability of the event.")
    return said


def benefit_grid(benefits: Sequence[Benefit], cut: float | None = None) -> Grid:
    """Tabulate net benefit at `cut`, and at a few thresholds around the event's own rate."""
    has_score = benefits[0].score is not None
    headers = ["Acting from", "Net benefit per 100: the model"]
    if has_score:
        headers += ["The score", "Difference"]
    grid = Grid([*headers, "Acting on everyone"], stacked=True)
    rate = _event_rate(benefits)
    odds = np.array([each.threshold / (1 - each.threshold) for each in benefits])
    shown = {np.abs(np.log(odds * (1 - rate) / rate / times)).argmin() for times in _ODDS_SHOWN}
    for place, each in enumerate(benefits):
        if place in shown or each.threshold == cut:
            cells = [_per_100(each.model, ".1f")]
            if each.score and each.difference:
                cells += [_per_100(each.score, ".1f"), _per_100(each.difference, "+.1f")]
            grid.add(f"{100 * each.threshold:g}%", *cells, f"{100 * each.everyone:z.1f}")
    return grid


def decision_curve(benefits: Sequence[Benefit], score: str = "") -> Picture:
    """Plot net benefit against the threshold."""
    draw = partial(plots.draw, partial(_paint, benefits, score))
    return Picture(
        draw, "Net benefit against the threshold", f"{MEANING} Shading is 95% intervals."
    )


def _paint(benefits: Sequence[Benefit], score: str, axes: Axes) -> None:
    thresholds, rate = np.array([each.threshold for each in benefits]), _event_rate(benefits)
    lines = [("act by the model", plots.BLUE, [each.model for each in benefits])]
    if score:
        by_score = [each.score for each in benefits if each.score]
        lines.append((f"act by {plots.shortened(score)}", plots.ORANGE, by_score))
    last = 0.2
    for label, colour, estimates in lines:
        values, (below, above) = plots.values_and_errors(estimates)
        axes.plot(thresholds, 100 * values, color=colour, label=label)
        ends = 100 * (values - below), 100 * (values + above)
        axes.fill_between(thresholds, *ends, color=colour, alpha=0.15, lw=0)
        last = max([last, *thresholds[values > 0.02 * rate] + 0.1])
    fine = np.linspace(0, 0.99, 199)
    everyone = 100 * (rate - (1 - rate) * fine / (1 - fine))
    axes.plot(fine, everyone, "--", color=plots.GREY, lw=1, label="act on everyone")
    frame_decision_plot(axes, min(last, thresholds[-1]), rate)


def frame_decision_plot(axes: Axes, last: float, rate: float) -> None:
    """Add the axes and the legend, for thresholds up to `last` and an event of this `rate`."""
    axes.axhline(0, color="black", lw=0.8, label="act on no one")
    axes.set(xlim=(0, min(last, 1)), ylim=(-15 * rate, 105 * rate))
    axes.set(xlabel="probability from which one acts", ylabel="net benefit per 100 rows")
    axes.xaxis.set_major_formatter(plots.in_percent)
    axes.locator_params("x", nbins=8, steps=[1, 2, 5, 10])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _event_rate(benefits: Sequence[Benefit]) -> float:
    """Work the event's rate out from the net benefit of acting on everyone."""
    first = benefits[0]
    return first.everyone * (1 - first.threshold) + first.threshold


def _per_100(share: Estimate, spec: str) -> Cell:
    return written(Estimate(**{end: 100 * value for end, value in share}), spec)
