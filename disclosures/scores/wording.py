"""The owners' scores of a model, from the counts that they sent."""

from collections.abc import Iterator, Sequence
from typing import Any

from inpp.disclosures.summaries.wording import describe_absent
from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.models.evaluation.counts import CountedScore, Counts, pool
from inpp.protocol.v1.models_pb2 import Model, Score
from inpp.rendering.blocks import Block, Quiet
from inpp.rendering.figures import Grid, percent, written
from inpp.storage.errors import plural
from inpp.storage.notes import Note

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
    """Give each contributor that sent no counts, and why. Owners are asked of a final model."""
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
    """Give a score's cells, under `HEADERS`."""
    if score is None:
        return "-", "-", "-"
    guessing = "unknown"
    if score.guessing_accuracy is not None:
        guessing = percent(score.guessing_accuracy)
        if not score.guessing_is_exact:
            guessing = f"at least {guessing}"
    return f"{score.rows:,}", written(score.accuracy, ".1%"), guessing


def describe_unscored(model: Model) -> list[Note]:
    """Name the owners that have not scored a model, with their reasons."""
    return describe_absent(not_scored(model), "Not scored by")


def describe_held_out(model: Model) -> Iterator[Block]:
    """Give a model's accuracy on the rows that each owner held out, and say who gave none."""
    if total := pooled(model.scores):
        grid = Grid(["Held out by", *HEADERS])
        for score in model.scores:
            if score.rows:
                grid.add(score.owner, *cells(pooled([score])))
        if len(grid.rows) > 1:
            grid.add("all", *cells(total))
        yield grid
        yield Quiet(" ".join([*LEGEND, *_remarks(total, model.event)]))
    yield from describe_unscored(model)


def _remarks(total: CountedScore, event: str) -> Iterator[str]:
    if total.guessing_accuracy and total.accuracy.low <= total.guessing_accuracy:
        yield (
            "Where one class is much the commoner, a model that ranks people well may be no more "
            "accurate than guessing. Judge it by its AUROC and calibration."
        )
    if not event and len(total.classes) == 2:
        event = min(total.classes, key=lambda each: total.classes[each].rows)
    if events := total.classes.get(event):
        found = written(events.recall, ".1%")
        yield f"Of the {plural(events.rows, 'row')} reported as {event!r}, it found {found}."
