"""`inpp schema`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.options import (
    Category,
    Drop,
    Json,
    Keep,
    Label,
    Overwrite,
    PersonColumn,
    ReadingFlags,
    option_group,
    with_reading,
)
from inpp.cli.output import ask, report, show, warn

if TYPE_CHECKING:
    from inpp.study.options import ReadingKeywords
    from inpp.tables import Schema
    from inpp.tables.reading import ReadOptions

app = typer.Typer(help="Agree on a study's columns, grids and classes.")

Out = Annotated[Path, typer.Option(help="Where to write the schema.")]
Positive = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="The event. [default: yes, true or 1; or the rarer of two]"),
]

_DECLARED = (
    "No patient's row was read, so this schema tells nothing of anyone, provided that the "
    "dictionary and your ranges were not taken from patients. Each owner can try its table with "
    "`inpp schema check`."
)


@app.command()
@option_group("options", ReadingFlags)
def infer(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    label: Label,
    options: "ReadingKeywords",
    out: Out,
    positive: Positive = None,
    drop: Drop = None,
    keep: Keep = None,
    category: Category = None,
    person_column: PersonColumn = None,
    k: Annotated[
        int,
        typer.Option(
            "--k", min=2, help="The fewest people behind a name; without --fine, ten at the least."
        ),
    ] = 5,
    fine: Annotated[
        bool,
        typer.Option("--fine", help="Cut at the rows' quantiles, for groups. Not under a budget."),
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draft a schema from your own tables."""
    result = study.infer_schema(
        files,
        label=label,
        out=out,
        positive=positive,
        drop=drop,
        keep=keep,
        category=category,
        person_column=person_column,
        k=k,
        fine=fine,
        overwrite=overwrite,
        **options,
    )
    show(as_json, result)


@app.command("import")
@with_reading
def import_(
    dictionary: Path,
    label: Label,
    reading: "ReadOptions",
    out: Out,
    positive: Positive = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="COL=LOW:HIGH", help="A column's plausible values."),
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Leave out a column, or a whole form.")
    ] = None,
    keep: Keep = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a schema from a data dictionary.

    It reads no record. DICTIONARY is REDCap's, or a sheet with a row for each column.
    """
    from inpp.study.destinations import check_outputs, kinds
    from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema

    check_outputs({out: kinds.SCHEMA}, overwrite=overwrite, inputs=[dictionary])
    options = ImportOptions(label, ranges or (), drop or (), keep or (), reading)
    is_attended = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
    schema, notes = import_schema(dictionary, options, ask if is_attended else None)
    _save(schema.with_event(positive), out, [*notes, _DECLARED], as_json)


@app.command()
def merge(
    drafts: Annotated[list[Path], typer.Argument(metavar="DRAFT...")],
    out: Out,
    map_value: Annotated[
        list[str] | None,
        typer.Option(metavar="COL:ONE=OTHER", help="One category or class means another."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Join owners' drafts into one schema.

    It needs none of their data, and lists where the drafts disagree.
    """
    from inpp.study.destinations import check_outputs, kinds
    from inpp.tables import Schema
    from inpp.tables.merge.drafts import merge_drafts
    from inpp.tables.reading.flags import parse_values

    check_outputs({out: kinds.SCHEMA}, overwrite=overwrite, inputs=drafts)
    translations = parse_values(map_value or [])
    merged = merge_drafts({str(draft): Schema.load(draft) for draft in drafts}, translations)
    found = [{"column": name, "message": text} for name, text in merged.disagreements]
    _save(merged.schema, out, merged.sentences(), as_json, disagreements=found)


@app.command()
@with_reading
def check(
    file: Path,
    schema_file: Annotated[Path, typer.Option("--schema", help="The study's schema.")],
    reading: "ReadOptions",
    person_column: PersonColumn = None,
    as_json: Json = False,
) -> None:
    """See whether a table fits a schema, and how to mend it. Sends nothing.

    It exits with 2 if the table does not fit.
    """
    from inpp.storage.errors import plural
    from inpp.tables import Schema
    from inpp.tables.reading.checks.files import check_file
    from inpp.tables.records import misfit_fields

    reading = reading.model_copy(update={"person_column": person_column})
    checked = check_file(file, Schema.load(schema_file), reading)
    warn(*checked.notes)
    lines = [f"{file} fits the schema: {plural(checked.rows, 'row')}."]
    if misfits := checked.misfits:
        lines = [f"{file} does not fit the schema: {plural(len(misfits), 'problem')}."]
        lines += [f"  - {f'{m.column}: ' if m.column else ''}{m.message}" for m in misfits]
    report(as_json, misfit_fields(misfits) | {"notes": checked.notes}, *lines)
    raise typer.Exit(2 if misfits else 0)


def _save(schema: "Schema", out: Path, notes: list[str], as_json: bool, **more: object) -> None:
    from inpp.study.schemas import save_schema

    show(as_json, save_schema(schema, out, notes, **more))
