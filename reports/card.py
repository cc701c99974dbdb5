"""The model card. It is drawn here from signed figures, so no peer's HTML is ever opened."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from inpp.disclosures import guarantee
from inpp.disclosures.scores import wording
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import FitReport
from inpp.models.evaluation.positive import reported_class
from inpp.protocol.v1.labels_pb2 import LabelSummary
from inpp.protocol.v1.models_pb2 import Model
from inpp.rendering import plots
from inpp.rendering.html import write_page
from inpp.reports.evidence.pages import EVIDENCE
from inpp.reports.explanation import explain
from inpp.reports.federation import regression
from inpp.reports.scores.fit import describe_fit
from inpp.reports.wording import describe_labels

_MOST_CLASSES = 40


def write_card(
    path: Path, bundle: Bundle, record: Model | None = None, validation: Validation | None = None
) -> None:
    """`record` and `validation` add what happened after signing, such as scores and withdrawals."""
    fit, labels, record = bundle.card.fit, bundle.card.labels, record or Model()
    write_page(
        path,
        "card.html",
        bundle=bundle,
        card=bundle.card,
        record=record,
        event=reported_class(bundle),
        validation=validation if validation and validation.sites else None,
        evidence=EVIDENCE,
        owners=wording,
        regression=regression,
        spending=guarantee,
        explanation=explain(bundle),
        describe_fit=describe_fit,
        label_lines=describe_labels(LabelSummary(**labels.model_dump())) if labels else (),
        most_classes=_MOST_CLASSES,
        curves_measure=_measure(fit),
        curves_plot=fit.curves and plots.draw(lambda axes: _paint_curves(axes, fit)),
        recall_plot=_recall_plot(bundle, record),
        calibration_plot=fit.calibration
        and plots.draw(lambda axes: _paint_calibration(axes, fit), 4.6, 3.6),
    )


def _measure(fit: FitReport) -> str:
    """What the curves show. They differ only as a training loss does from a validation loss."""
    measures = {curve.y_label for curve in fit.curves}
    return measures.pop() if len(measures) == 1 else "loss"


def _paint_curves(axes: Axes, fit: FitReport) -> None:
    for curve in fit.curves:
        axes.plot(curve.x, curve.y, "o-" if len(curve.x) < 10 else "-", label=curve.name)
    axes.set(xlabel=fit.curves[0].x_label, ylabel=_measure(fit), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    plots.legend_above(axes)


def _recall_plot(bundle: Bundle, record: Model) -> str | None:
    on_boxes = dict(zip(bundle.schema.classes, bundle.card.fit.recall, strict=False))
    total = wording.pooled(record.scores)
    held_out = {name: each.recall.value for name, each in total.classes.items()} if total else {}
    known = {name: recall for name, recall in on_boxes.items() if recall is not None}
    worst_first = sorted(known | held_out, key=(known | held_out).__getitem__)[:_MOST_CLASSES]
    if not worst_first:
        return None

    def paint(axes: Axes) -> None:
        for recalls, title, style in (
            (known, "held-out boxes", {"color": plots.GREY, "marker": "s"}),
            (held_out, "owners' held-out rows", {"color": plots.BLUE, "marker": "o"}),
        ):
            if rows := [row for row, name in enumerate(worst_first) if name in recalls]:
                shares = [recalls[worst_first[row]] for row in rows]
                axes.scatter(shares, rows, 22, style["color"], marker=style["marker"], label=title)
        plots.label_rows(axes, worst_first, "recall")
        plots.legend_above(axes)

    return plots.draw(paint, height=plots.rows_height(len(worst_first)))


def _paint_calibration(axes: Axes, fit: FitReport) -> None:
    stated, right, shares = zip(
        *((b.confidence, b.accuracy, b.share) for b in fit.calibration), strict=True
    )
    axes.plot([0, 1], [0, 1], "--", color=plots.GREY, lw=1)
    axes.scatter(stated, right, [10 + 300 * share for share in shares], plots.BLUE, clip_on=False)
    axes.set(
        xlabel="probability that the model gave",
        ylabel="how often it was right",
        xlim=(0, 1),
        ylim=(0, 1),
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
