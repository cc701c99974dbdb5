"""An owner's recalibrated model, beside the joint one."""

from collections.abc import Iterator

from inpp.parties.input.steward.recalibration import FIGURES, Recalibrated
from inpp.rendering.figures import Grid, describe_independence, describe_size, titles, written
from inpp.rendering.text import Part
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate


def describe_recalibration(found: Recalibrated) -> Iterator[Part]:
    """Give the fitted line, and say whether it helps."""
    line = f"an intercept for each class, and the slope {found.slope:.2f}"
    if found.intercept is not None:
        line = (
            f"the new log odds of {found.event!r} are {found.intercept:z.2f} + "
            f"{found.slope:.2f} × the model's"
        )
    yield f"Fitted to {plural(found.rows, 'row')}: {line}."
    joint = found.scores["joint"]
    how = "by ten-fold cross-validation" if found.is_cross_validated else "of the test table"
    yield f"Judged on {describe_size(joint)} {how}, with 95% intervals in brackets."
    yield from describe_independence(joint)
    grid = Grid(["", *titles(FIGURES)])
    for name, scores in found.scores.items():
        grid.add(name, *grid.cells(scores, FIGURES))
    yield grid
    if isinstance(found.gain, Estimate):
        verdict = "the two cannot be told apart, so the joint model will do"
        if found.gain.low > 0:
            verdict = "recalibrating helps here"
        elif found.gain.high < 0:
            verdict = "use the joint model"
        yield f"The log loss falls by {written(found.gain, '+.3f')}: {verdict}."
    if found.has_trained and found.is_cross_validated:
        yield (
            "This site helped to train the model, so these rows flatter it, and the slope may be "
            "too steep for new patients. Check it on later ones, with --test."
        )
