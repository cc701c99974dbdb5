"""`evaluate`: a model's figures on a table with labels."""

from pathlib import Path
from typing import Unpack

from inpp.models import Bundle
from inpp.models.evaluation.files import answer_file
from inpp.reports.scores import evaluation as words
from inpp.reports.scores.figures import describe_independence
from inpp.reports.text import Part
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options import ReadingKeywords, reading_of
from inpp.study.results import Result


def evaluate(
    model: Path,
    data: Path,
    *,
    by: str | None = None,
    positive: str | None = None,
    threshold: float | None = None,
    person_column: str | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    signer: str | None = None,
    **options: Unpack[ReadingKeywords],
) -> Result:
    """Measure a model on a table with labels. Every figure has a 95% interval. Sends nothing."""
    reading = reading_of(options).model_copy(update={"person_column": person_column})
    if out:
        check_outputs({out: kinds.EVALUATION}, overwrite=overwrite, inputs=[model, data])
    answers = answer_file(Bundle.load(model, signer), data, reading, by)
    result = answers.evaluate(positive, threshold)
    if out:
        from inpp.reports.scores.page import write_evaluation  # loads matplotlib

        write_evaluation(out, answers, result)
    parts: list[Part] = [
        words.describe_rows(result),
        words.figure_grid(result),
        *words.describe_calibration(result),
        words.describe_guessing(result),
        words.describe_calls(result),
        *describe_independence(result),
        *([words.class_grid(result)] if result.classes else ()),
        words.group_grid(result),
        *words.cautions(result),
        *[f"Wrote {out}."] * bool(out),
    ]
    return Result(result.model_dump(mode="json") | {"out": out and str(out)}, parts, result.notes)
