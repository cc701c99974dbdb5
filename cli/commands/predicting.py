"""What `inpp predict` and `inpp results predict` share: their options, and their output."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.options import Overwrite, ReadingFlags, option_group
from inpp.cli.output import report, write_data

if TYPE_CHECKING:
    from inpp.study.predictions import Predictions


@dataclass
class PredictFlags:
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Copy a column, such as an id, to the output as text."),
    ] = None
    row_numbers: Annotated[
        bool, typer.Option("--row-numbers", help="Add each row's number in the file.")
    ] = False
    notes: Annotated[
        bool, typer.Option("--notes", help="Add what was blank, unknown or beyond the range.")
    ] = False
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Call a row positive from this probability. [default: the likeliest class]",
        ),
    ] = None
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class to find. [default: the schema's event]"),
    ] = None
    out: Annotated[Path | None, typer.Option(help="Write the CSV here instead of printing it.")] = (
        None
    )
    overwrite: Overwrite = False
    allow_missing_columns: Annotated[
        bool, typer.Option("--allow-missing-columns", help="Treat absent columns as gaps.")
    ] = False


with_predicting = option_group("options", PredictFlags, ReadingFlags)


def show_predictions(as_json: bool, made: "Predictions") -> None:
    if as_json:
        report(True, made.summary)
    elif made.out:
        report(False, {}, *made.parts)
    else:
        write_data(made.to_csv())
