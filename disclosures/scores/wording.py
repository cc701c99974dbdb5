"""The owners' scores of a model, from the counts that they sent."""

from collections.abc import Sequence
from typing import Any

from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.models.evaluation.counts import CountedScore, Counts, pool
from inpp.protocol.v1.models_pb2 import Model, Score
from inpp.rendering.figures import Grid, percent, written
from inpp.storage.errors import plural

_WAITS = "It waits for its steward to run `inpp input approve`."

HEADERS = ("Rows", "Accuracy (95% interval)", "Guessing")
LEGEND = (
    "Guessing is the accuracy of always naming the commonest class.",
    "The rows are as many people, unless an owner has several rows a person and no person column.",
)


def pooled(scores: Sequence[Score]) -> CountedScore | None:
    return pool(
        [
            Counts(s.rows, s.correct, {each.name: (each.rows, each.correct) for each in s.classes})
            for s in scores
        ]
    )


def not_scored(model: Model) -> dict[str, str]:
    """Each contributor that sent no counts, and why. Owners score a Model 2, unless of tallies."""
    answers = {score.owner: score for score in model.scores}
    reasons, is_asked = {}, model.stage == 2 and model.learner != FROM_TALLIES
    for owner in dict.fromkeys([*(model.owners if is_asked else ()), *answers]):
        if owner not in answers:
            reasons[owner] = "It withdrew." if owner in model.withdrawn else "It has not answered."
        elif not answers[owner].rows:
            reasons[owner] = answers[owner].declined or _WAITS
    return reasons


def score_fields(model: Model) -> dict[str, Any]:
    total = pooled(model.scores)
    return {
        "holdout_accuracy": total and total.accuracy.value,
        "holdout": total and total.model_dump(),
        "not_scored": not_scored(model),
    }


def cells(score: CountedScore | None) -> tuple[object, ...]:
    """Under `HEADERS`."""
    if score is None:
        return "-", "-", "-"
    guessing = "unknown"
    if score.guessing_accuracy is not None:
        guessing = "at least " * (not score.guessing_is_exact) + percent(score.guessing_accuracy)
    return f"{score.rows:,}", written(score.accuracy, ".1%"), guessing


def owner_grid(model: Model) -> Grid:
    grid = Grid(["Held out by", *HEADERS])
    for score in model.scores:
        if score.rows:
            grid.add(score.owner, *cells(pooled([score])))
    if len(grid.rows) > 1:
        grid.add("all", *cells(pooled(model.scores)))
    return grid


def describe_absent(model: Model) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for owner, reason in not_scored(model).items():
        by_reason.setdefault(reason, []).append(owner)
    return [f"Not scored by {', '.join(owners)}. {reason}" for reason, owners in by_reason.items()]


def describe_total(model: Model) -> list[str]:
    """What goes under `owner_grid`."""
    if (total := pooled(model.scores)) is None:
        return []
    lines = [*LEGEND]
    if (guessing := total.guessing_accuracy) and total.accuracy.low <= guessing:
        lines.append(
            "Where one class is much the commoner, a model that ranks people well may be no more "
            "accurate than guessing. Judge it by its AUROC and calibration."
        )
    name = model.event
    if not name and len(total.classes) == 2:
        name = min(total.classes, key=lambda each: total.classes[each].rows)
    if events := total.classes.get(name):
        found = written(events.recall, ".1%")
        lines.append(f"Of the {plural(events.rows, 'row')} reported as {name!r}, it found {found}.")
    return lines
