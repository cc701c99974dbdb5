"""What the computation party measured while it trained a model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from inpp.disclosures.scores.wording import pooled
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, FitReport
from inpp.models.bundle.federation import FederationReport
from inpp.models.bundle.privacy import TallyReport
from inpp.protocol.v1.models_pb2 import Model
from inpp.rendering import plots
from inpp.rendering.blocks import Block, Details, Picture, Quiet, Section
from inpp.rendering.figures import Grid, percent, written
from inpp.tables.estimates import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES = 40


def describe_in_sample(tallies: TallyReport | None) -> list[str]:
    """Give the score of a model of tallies on the people that it learned from, if it has one."""
    if tallies and tallies.in_sample_auroc:
        score = f"AUROC about {tallies.in_sample_auroc:.2f}"
    elif tallies and tallies.in_sample_accuracy:
        score = f"Accuracy about {tallies.in_sample_accuracy:.0%}"
    else:
        return []
    return [f"{score}, for a simple score from the first upload, on the people that it counted."]


def describe_fit(bundle: Bundle) -> Iterator[Block]:
    """Give the score on what the computation party held out, and say what that is worth."""
    card, fit = bundle.card, bundle.card.fit
    if fit.accuracy is None:
        return
    count = f"{fit.held_out_boxes:,} " if fit.held_out_boxes else ""
    score = percent(fit.accuracy)
    if fit.accuracy_interval:  # which a card of the first release lacks
        low, high = fit.accuracy_interval
        score = str(written(Estimate(value=fit.accuracy, low=low, high=high), ".1%"))
    lines = [f"On {count}held-out {'label sets' if card.labels else 'boxes'}: {score}."]
    if fit.guessing_accuracy is not None:
        lines.append(f"Guessing the commonest class would get {percent(fit.guessing_accuracy)}.")
    if fit.balanced_accuracy is not None:
        lines.append(f"Balanced accuracy is {percent(fit.balanced_accuracy)}.")
    yield " ".join(lines)
    if card.labels:
        yield Quiet("That estimate is usually well below the accuracy on exact rows.")
    elif bundle.model.measured:
        yield Quiet("Those boxes also chose the settings, which flatters their figure a little.")
    else:
        yield Quiet(
            "The computation party has no exact rows, so it tests on random points inside boxes. "
            "Those are often harder than real records, so the owners' accuracy is the better guide."
        )


def candidates(card: Card) -> Details | None:
    """List the learners and settings that were tried on boxes."""
    if card.federation or card.tallies:
        return None
    grid = Grid(["Inputs", "Learner", "Accuracy on held-out boxes", "Log loss", ""])
    for view in card.fit.views:
        inputs = view.name if view.beta is None else f"{view.name}, at {view.beta:g}"
        setting = ", ".join(f"{key} {value}" for key, value in view.setting.items())
        loss = "-" if view.log_loss is None else f"{view.log_loss:.3f}"
        chosen = "chosen" if view.chosen else ""
        grid.add(inputs, f"{view.learner}: {setting}", percent(view.accuracy), loss, chosen)
    legend = Quiet(
        f"Learner: {card.training.learner}. Search: {card.training.search}. Those not chosen may "
        "have been tried only briefly, on fewer boxes or on the first upload."
    )
    return Details("What was tried", [grid, legend], is_open=True)


def rounds(run: FederationReport) -> Iterator[Details]:
    """List a federated run's rounds, and count its rows by what their labels tell."""
    grid = Grid(["Round", "Seconds", "Attempts", "Missing"])
    for number, each in enumerate(run.rounds, 1):
        missing = ", ".join(name for name in run.clients if name not in each.clients)
        grid.add(number, f"{each.seconds:.1f}", each.attempts, missing or "-")
    seconds = sum(each.seconds for each in run.rounds)
    yield Details(f"{len(run.rounds)} rounds, in {seconds:.0f} s", [grid])
    if run.private or run.regression:
        return
    names = {0: "0 (unlabelled)", len(run.counts) - 1: "all but one"}
    counts = [(names.get(out, out), f"{rows:,}") for out, rows in enumerate(run.counts) if rows]
    title = f"{sum(run.counts):,} rows, by how many classes their labels rule out"
    yield Details(title, [Grid(["Classes ruled out", "Rows"], [*counts])])


def fit_plots(bundle: Bundle, record: Model) -> Iterator[Section]:
    """Plot the learning curves, each class's recall, and the calibration on held-out boxes."""
    fit = bundle.card.fit
    if fit.curves:
        plot = partial(plots.draw, partial(_paint_curves, fit))
        description = f"{_measure(fit)} against {fit.curves[0].x_label}"
        yield Section("Learning curves", [Picture(plot, description)])
    if bundle.schema.axis:  # whose classes are only ranges
        return
    yield Section("Recall by class", [_recalls(bundle, record)])
    if fit.calibration:
        plot = partial(plots.draw, partial(_paint_calibration, fit), 4.6, 3.6)
        caption = (
            "On held-out boxes. Above the line, the model is right more often than it claims. A "
            "larger dot is more rows."
        )
        yield Section(
            "Calibration", [Picture(plot, "Accuracy against stated probability", caption)]
        )


def _measure(fit: FitReport) -> str:
    """Name what the curves show. They differ only as training loss does from validation loss."""
    measures = {curve.y_label for curve in fit.curves}
    return measures.pop() if len(measures) == 1 else "loss"


def _paint_curves(fit: FitReport, axes: Axes) -> None:
    for curve in fit.curves:
        axes.plot(curve.x, curve.y, "o-" if len(curve.x) < 10 else "-", label=curve.name)
    axes.set(
        xlabel=fit.curves[0].x_label, ylabel=_measure(fit), ylim=(0, 1.05 * axes.get_ylim()[1])
    )
    axes.locator_params("x", integer=True)
    plots.legend_above(axes)


def _recalls(bundle: Bundle, record: Model) -> Picture | None:
    on_boxes = dict(zip(bundle.schema.classes, bundle.card.fit.recall, strict=False))
    total = pooled(record.scores)
    held_out = {name: each.recall.value for name, each in total.classes.items()} if total else {}
    known = {name: recall for name, recall in on_boxes.items() if recall is not None}
    worst_first = sorted(known | held_out, key=(known | held_out).__getitem__)[:_MOST_CLASSES]
    if not worst_first:
        return None

    def paint(axes: Axes) -> None:
        for recalls, title, colour, marker in (
            (known, "held-out boxes", plots.GREY, "s"),
            (held_out, "owners' held-out rows", plots.BLUE, "o"),
        ):
            if rows := [row for row, name in enumerate(worst_first) if name in recalls]:
                shares = [recalls[worst_first[row]] for row in rows]
                axes.scatter(shares, rows, 22, colour, marker=marker, label=title)
        plots.label_rows(axes, worst_first, "recall")
        plots.legend_above(axes)

    caption = "Weakest first. Owners report only classes with at least k held-out rows."
    if len(bundle.schema.classes) > _MOST_CLASSES:
        caption += f" At most {_MOST_CLASSES} are shown."
    plot = partial(plots.draw, paint, height=plots.rows_height(len(worst_first)))
    return Picture(plot, "Recall for each class", caption)


def _paint_calibration(fit: FitReport, axes: Axes) -> None:
    stated, right, shares = zip(
        *((b.confidence, b.accuracy, b.share) for b in fit.calibration), strict=True
    )
    axes.plot([0, 1], [0, 1], "--", color=plots.GREY, lw=1)
    axes.scatter(stated, right, [10 + 300 * share for share in shares], plots.BLUE, clip_on=False)
    plots.square(axes, "probability that the model gave", "how often it was right")
