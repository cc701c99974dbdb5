"""`inpp schema`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.options import (
    Category,
    Drop,
    Json,
    Keep,
    Label,
    Overwrite,
    PersonColumn,
    with_reading,
)
from inpp.cli.output import report, warn

if TYPE_CHECKING:
    from inpp.tables import Schema
    from inpp.tables.reading import ReadOptions

app = typer.Typer(help="Agree on a study's columns, grids and classes.")

Out = Annotated[Path, typer.Option(help="Where to write the schema.")]

_PUBLIC = (
    "Warning: the cut points, categories and classes come from your data, and a schema is public: "
    "every party will see them. Read the file before you share it."
)


@app.command()
@with_reading
def infer(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    label: Label,
    reading: "ReadOptions",
    out: Out,
    drop: Drop = None,
    keep: Keep = None,
    category: Category = None,
    person_column: PersonColumn = None,
    k: Annotated[
        int,
        typer.Option("--k", min=2, help="The fewest people (or rows) behind a cell or category."),
    ] = 5,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draft a schema from your own tables."""
    from inpp.study.destinations import check_outputs, kinds
    from inpp.tables.reading import InferOptions, infer_schema, read_table

    check_outputs({out: kinds.SCHEMA}, overwrite=overwrite, inputs=files)
    reading = reading.model_copy(update={"person_column": person_column})
    tables = [read_table(file, [label], reading) for file in files]
    options = InferOptions(label, k, drop or (), keep or (), category or (), reading)
    schema, notes = infer_schema(tables, options)
    _save(schema, out, [*notes, _PUBLIC], as_json)


@app.command()
def merge(
    drafts: Annotated[list[Path], typer.Argument(metavar="DRAFT...")],
    out: Out,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Join owners' drafts into one schema, without their data."""
    from inpp.study.destinations import check_outputs, kinds
    from inpp.tables import Schema
    from inpp.tables.merge import merge_schemas

    check_outputs({out: kinds.SCHEMA}, overwrite=overwrite, inputs=drafts)
    schema, notes = merge_schemas([Schema.load(draft) for draft in drafts])
    _save(schema, out, notes, as_json)


def _save(schema: "Schema", out: Path, notes: list[str], as_json: bool) -> None:
    from inpp.storage.errors import plural

    schema.save(out)
    warn(*notes)
    columns = [{"name": c.name, "kind": c.kind, "cells": c.cells} for c in schema.columns]
    report(
        as_json,
        {"schema": str(out), "hash": schema.hash, "columns": columns}
        | {"classes": schema.classes, "notes": notes},
        f"Wrote {out}: {plural(len(columns), 'column')} and "
        f"{plural(len(schema.classes), 'class', 'classes')}.",
    )
