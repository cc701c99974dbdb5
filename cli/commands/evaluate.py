"""`inpp evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.commands.predict import Signer
from inpp.cli.options import Json, Overwrite, PersonColumn, with_reading
from inpp.cli.output import grid_lines, report, warn

if TYPE_CHECKING:
    from inpp.tables.reading import ReadOptions


@with_reading
def evaluate(
    model: Path,
    file: Path,
    reading: "ReadOptions",
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="Repeat it for each site or subgroup.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class to find. [default: the rarer of two]"),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Call a row positive from this probability. [default: the likeliest class]",
        ),
    ] = None,
    person_column: PersonColumn = None,
    out: Annotated[
        Path | None, typer.Option(help="Also write one HTML page, with the curves.")
    ] = None,
    overwrite: Overwrite = False,
    signer: Signer = None,
    as_json: Json = False,
) -> None:
    """Measure a model on a table with labels. Sends nothing.

    Every figure has a 95% interval. Use rows that the model did not learn from.
    """
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.models import Bundle
    from inpp.models.evaluation.files import answer_file
    from inpp.reports.scores import evaluation as words
    from inpp.reports.scores.figures import describe_independence

    if out:
        check_outputs({out: kinds.EVALUATION}, overwrite=overwrite, inputs=[model, file])
    reading = reading.model_copy(update={"person_column": person_column})
    answers = answer_file(Bundle.load(model, signer), file, reading, by)
    result = answers.evaluate(positive, threshold)
    warn(*result.notes)
    if out:
        from inpp.reports.scores.page import write_evaluation  # loads matplotlib

        write_evaluation(out, answers, result)
    report(
        as_json,
        result.model_dump(mode="json") | {"out": out and str(out)},
        words.describe_rows(result),
        *grid_lines(words.figure_grid(result)),
        *words.describe_calibration(result),
        words.describe_guessing(result),
        words.describe_calls(result),
        *describe_independence(result),
        *(grid_lines(words.class_grid(result)) if result.classes else ()),
        *grid_lines(words.group_grid(result)),
        *words.cautions(result),
        *[f"Wrote {out}."] * bool(out),
    )
