"""What can be said of a model from owners' counts of right answers, without their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inpp.storage.values import Value
from inpp.tables.estimates import Estimate, wilson


@dataclass(frozen=True)
class Counts:
    """One owner's counts. `classes` has (rows, correct) for the classes large enough to report."""

    rows: int
    correct: int
    classes: Mapping[str, tuple[int, int]]


class Recall(Value):
    rows: int
    recall: Estimate


class CountedScore(Value):
    """A score from owners' counts.

    `guessing_accuracy` is the share of the commonest class. Owners do not report a class with few
    rows, so it may be only a lower bound, or not known at all.
    """

    rows: int
    accuracy: Estimate
    guessing_accuracy: float | None
    guessing_is_exact: bool
    classes: dict[str, Recall]


def pool(owners: Sequence[Counts]) -> CountedScore | None:
    """Return the owners' counts as one score, or None if they cover no rows."""
    if not (total := sum(owner.rows for owner in owners)):
        return None
    classes, most = {}, 0
    unnamed = [owner.rows - sum(rows for rows, _ in owner.classes.values()) for owner in owners]
    for name in sorted({name for owner in owners for name in owner.classes}):
        reported = [owner.classes.get(name) for owner in owners]
        rows, correct = map(sum, zip(*filter(None, reported), strict=True))
        if rows:
            classes[name] = Recall(rows=rows, recall=wilson(correct / rows, rows))
        hidden = sum(spare for spare, each in zip(unnamed, reported, strict=True) if not each)
        most = max(most, rows + hidden)
    commonest = max((each.rows for each in classes.values()), default=0)
    return CountedScore(
        rows=total,
        accuracy=wilson(sum(owner.correct for owner in owners) / total, total),
        guessing_accuracy=commonest / total or None,
        guessing_is_exact=commonest >= max(most, sum(unnamed)),
        classes=classes,
    )
