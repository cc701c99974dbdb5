"""What `inpp predict` and `inpp results predict` share: their options, and their output."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inpp.cli.options import Json, Overwrite, option_group
from inpp.cli.output import report, warn

if TYPE_CHECKING:
    import numpy as np

    from inpp.models import Bundle
    from inpp.parties.results.predictions import PredictionTable
    from inpp.tables import Boxes, Schema
    from inpp.tables.reading import ReadOptions


@dataclass(frozen=True)
class Predicting:
    """Its fields are the options."""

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
        typer.Option(metavar="CLASS", help="The class to find. [default: the rarer of two]"),
    ] = None
    out: Annotated[Path | None, typer.Option(help="Write the CSV here instead of printing it.")] = (
        None
    )
    overwrite: Overwrite = False
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing-columns", help="Treat absent columns as gaps.")
    ] = False
    as_json: Json = False

    def check_out(self, *inputs: Path, keepable: list[str] | None = None) -> None:
        from inpp.study.destinations import check_outputs, kinds

        if self.out:
            outputs = {self.out: kinds.predictions(keepable)}
            check_outputs(outputs, overwrite=self.overwrite, inputs=inputs)

    def read(
        self, file: Path, schema: "Schema", reading: "ReadOptions", bundle: Callable[[], "Bundle"]
    ) -> tuple["Boxes", "PredictionTable"]:
        """All that a model may be given of the file, and the table that awaits its answers."""
        from inpp.parties.results.predictions import PredictionTable, Threshold
        from inpp.tables.reading.queries import read_queries

        threshold = Threshold.of(self.threshold, self.positive, schema, reading, bundle)
        queries = read_queries(file, schema, reading, allow_absent=self.allow_missing)
        # Only now is it known which columns of an earlier output could have been kept.
        self.check_out(keepable=[*queries.table.names, *reading.column_map])
        table = PredictionTable(
            queries,
            schema,
            keep=self.keep or (),
            row_numbers=self.row_numbers,
            notes=self.notes,
            threshold=threshold,
        )
        warn(*table.remarks())
        return queries.boxes, table

    def write(self, table: "PredictionTable", probabilities: "np.ndarray", **about: Any) -> None:
        from inpp.storage.errors import plural
        from inpp.storage.files import write_atomically
        from inpp.tables.writing import to_csv

        about |= table.threshold_fields()
        if self.out:
            write_atomically(self.out, to_csv(table.columns(probabilities)))
            fields = {"rows": len(probabilities), "out": str(self.out)}
            said = f"Wrote {plural(len(probabilities), 'prediction')} to {self.out}."
            report(self.as_json, fields | about, said)
        elif self.as_json:
            report(True, table.fields(probabilities) | about)
        else:
            sys.stdout.write(to_csv(table.columns(probabilities)))


with_predicting = option_group("predicting", Predicting, build=lambda given: Predicting(**given))
