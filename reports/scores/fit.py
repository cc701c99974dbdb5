"""The score that a model got in training, on what the computation party held out."""

from inpp.models.bundle.card import Card
from inpp.rendering.figures import percent, written
from inpp.tables.estimates import Estimate


def describe_fit(card: Card) -> str:
    """A card of the first release has no interval, and label sets show no commonest class."""
    fit = card.fit
    if fit.accuracy is None:
        return ""
    count = f"{fit.held_out_boxes:,} " if fit.held_out_boxes else ""
    score = percent(fit.accuracy)
    if fit.accuracy_interval:
        low, high = fit.accuracy_interval
        score = str(written(Estimate(value=fit.accuracy, low=low, high=high), ".1%"))
    lines = [f"On {count}held-out {'label sets' if card.labels else 'boxes'}: {score}."]
    if fit.guessing_accuracy is not None:
        lines.append(f"Guessing the commonest class would get {percent(fit.guessing_accuracy)}.")
    if fit.balanced_accuracy is not None:
        lines.append(f"Balanced accuracy is {percent(fit.balanced_accuracy)}.")
    return " ".join(lines)
