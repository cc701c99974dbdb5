"""`schema infer`: the schema that `preview` and a study's `init` need, from the user's tables."""

from dataclasses import dataclass
from pathlib import Path

from inpp.storage.errors import plural, quoted
from inpp.study.arguments import takes
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.schemas import InferSchema
from inpp.study.results import Result
from inpp.tables import Schema

_COARSE = (
    "A schema is public. This one has only round ranges, and names that ten or more people hold. "
    "Read it before you share it."
)
_FINE = (
    "Warning: a fine schema has your rows' quantiles, and a schema is public: it can show that one "
    "person is in your table. A study under a privacy budget does not take it."
)


@dataclass(frozen=True, eq=False, repr=False)
class SchemaResult(Result):
    schema: Schema


@takes(InferSchema)
def infer_schema(options: InferSchema) -> SchemaResult:
    """Draft a schema from your own tables, and write it to `out`."""
    from inpp.study.data import coded_in, files_among, source_of, tables_in
    from inpp.tables import reading as read

    reading, label, out = options.reading(), options.label, Path(options.out)
    given, axis = tables_in(options.data), options.axis()
    wanted = [label, *axis.columns, *options.keep, *options.outcome]
    sources = [source_of(table, reading, wanted, name) for name, table in given.items()]
    check_outputs({out: kinds.SCHEMA}, overwrite=options.overwrite, inputs=files_among(*sources))
    category = [*options.category, *coded_in(given.values(), reading, [label, *options.drop])]
    drafting = label, options.k, options.drop, options.keep, category, reading, options.fine
    tables = [read.read_table(source, [label], reading) for source in sources]
    schema, notes = read.infer_schema(
        tables, read.InferOptions(*drafting, outcomes=options.outcome, axis=axis)
    )
    schema = schema.with_event(
        options.positive, reading.own_spellings(schema.label_column.categories)
    )
    return save_schema(schema, out, [*notes, _FINE if options.fine else _COARSE])


def save_schema(schema: Schema, out: Path, notes: list[str], **more: object) -> SchemaResult:
    schema.save(out)
    columns = [{"name": c.name, "kind": c.kind, "cells": c.cells} for c in schema.columns]
    fields: dict[str, object] = {"schema": str(out), "hash": schema.hash, "columns": columns}
    outcome = plural(len(schema.classes), "class", "classes")
    event = None if schema.event is None else schema.classes[schema.event]
    if schema.time:
        outcome = f"the time to an event, up to the horizon {schema.time.horizon:g}"
        event, fields["horizon"] = schema.time.statuses[1], schema.time.horizon
    elif schema.measured:
        outcome = f"the measurement {schema.label!r}"
    said = f"Wrote {out}: {plural(len(columns), 'column')} and {outcome}."
    if event is not None:
        said += f" The event is {event!r}."
    elif len(schema.classes) == 2:
        said += " The event will be the rarer class, unless you choose it with --positive."
    further = [column.name for column in schema.outcomes]
    if further:
        said += f" Never predictors: {quoted(further, 30)}."
    fields |= {
        "outcomes": further,
        "classes": schema.classes,
        "positive": event,
        "notes": notes,
        **more,
    }
    return SchemaResult(fields, [said], notes, schema)
