"""`inpp schema`."""

import sys
from pathlib import Path

import typer

from inpp.cli.calls import command_for
from inpp.cli.flags import with_options
from inpp.cli.options import Json
from inpp.cli.output import ask, report, show, warn
from inpp.storage.errors import plural
from inpp.study.options.schemas import CheckTable, ImportSchema, InferSchema, MergeSchemas

_DECLARED = (
    "No patient's row was read, so this schema tells nothing of anyone, provided that the "
    "dictionary and your ranges were not taken from patients. Each owner can try its table with "
    "`inpp schema check`."
)


app = typer.Typer(help="Agree on a study's columns, grids and classes.")
app.command("infer")(command_for("infer_schema", InferSchema))


@app.command("import")
@with_options
def import_(options: ImportSchema, as_json: Json = False) -> None:
    from inpp.study.destinations import check_outputs, kinds
    from inpp.study.schemas import save_schema
    from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema

    dictionary, out = Path(options.dictionary), Path(options.out)
    check_outputs({out: kinds.SCHEMA}, overwrite=options.overwrite, inputs=[dictionary])
    wanted = ImportOptions(
        options.label,
        options.range,
        options.drop,
        options.keep,
        options.reading(),
        options.outcome,
        options.axis(),
    )
    is_attended = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
    schema, notes = import_schema(dictionary, wanted, ask if is_attended else None)
    show(as_json, save_schema(schema.with_event(options.positive), out, [*notes, _DECLARED]))


@app.command()
@with_options
def merge(options: MergeSchemas, as_json: Json = False) -> None:
    from inpp.study.destinations import check_outputs, kinds
    from inpp.study.schemas import save_schema
    from inpp.tables import Schema
    from inpp.tables.merge.drafts import merge_drafts
    from inpp.tables.reading.flags import parse_values

    drafts, out = list(map(Path, options.drafts)), Path(options.out)
    check_outputs({out: kinds.SCHEMA}, overwrite=options.overwrite, inputs=drafts)
    translations = parse_values(options.map_value)
    merged = merge_drafts({str(draft): Schema.load(draft) for draft in drafts}, translations)
    found = [{"column": name, "message": text} for name, text in merged.disagreements]
    show(as_json, save_schema(merged.schema, out, merged.sentences(), disagreements=found))


@app.command()
@with_options
def check(options: CheckTable, as_json: Json = False) -> None:
    from inpp.tables import Schema
    from inpp.tables.reading.checks.files import check_file
    from inpp.tables.records import misfit_fields

    file = Path(options.file)
    checked = check_file(file, Schema.load(Path(options.schema_file)), options.reading())
    warn(*checked.notes)
    lines = [f"{file} fits the schema: {plural(checked.rows, 'row')}."]
    if misfits := checked.misfits:
        lines = [f"{file} does not fit the schema: {plural(len(misfits), 'problem')}."]
        lines += [f"  - {f'{m.column}: ' if m.column else ''}{m.message}" for m in misfits]
    report(as_json, misfit_fields(misfits) | {"notes": checked.notes}, *lines)
    raise typer.Exit(2 if misfits else 0)
