"""`inpp evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.commands.predict import Signer
from inpp.cli.options import Json, Overwrite, PersonColumn, ReadingFlags, option_group
from inpp.cli.output import show

if TYPE_CHECKING:
    from inpp.study.options import ReadingKeywords


@option_group("options", ReadingFlags)
def evaluate(
    model: Path,
    file: Path,
    options: "ReadingKeywords",
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="Repeat it for each site or subgroup.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class to find. [default: the schema's event]"),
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
    result = study.evaluate(
        model,
        file,
        by=by,
        positive=positive,
        threshold=threshold,
        person_column=person_column,
        out=out,
        overwrite=overwrite,
        signer=signer,
        **options,
    )
    show(as_json, result)
