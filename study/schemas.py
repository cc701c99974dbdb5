"""`schema infer`: the schema that `preview` and a study's `init` need, from the user's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from pydantic import Field

from inpp.storage.errors import plural
from inpp.study.arguments import AnyPath, Name, Names, public
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options import ReadingKeywords, reading_of
from inpp.study.results import Result
from inpp.tables import Schema

if TYPE_CHECKING:
    from inpp.study.data import Data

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


@public
def infer_schema(
    data: "Data | Sequence[Data] | Mapping[str, Data]",
    *,
    label: Name,
    out: AnyPath,
    positive: Name | None = None,
    drop: Names | None = None,
    keep: Names | None = None,
    category: Names | None = None,
    person_column: Name | None = None,
    k: Annotated[int, Field(ge=2)] = 5,
    fine: bool = False,
    overwrite: bool = False,
    **options: Unpack[ReadingKeywords],
) -> SchemaResult:
    """Draft a schema from your own tables, and write it to `out`."""
    from inpp.study.data import coded_in, files_among, source_of, tables_in  # loads pandas
    from inpp.tables import reading as read

    reading = reading_of(options).model_copy(update={"person_column": person_column})
    given, wanted = tables_in(data), [label, *(keep or ())]
    sources = [source_of(table, reading, wanted, name) for name, table in given.items()]
    check_outputs({Path(out): kinds.SCHEMA}, overwrite=overwrite, inputs=files_among(*sources))
    category = [*(category or ()), *coded_in(given.values(), reading, [label, *(drop or ())])]
    schema, notes = read.infer_schema(
        [read.read_table(source, [label], reading) for source in sources],
        read.InferOptions(label, k, drop or (), keep or (), category, reading, fine),
    )
    schema = schema.with_event(positive, reading.own_spellings(schema.classes))
    return save_schema(schema, Path(out), [*notes, _FINE if fine else _COARSE])


def save_schema(schema: Schema, out: Path, notes: list[str], **more: object) -> SchemaResult:
    schema.save(out)
    columns = [{"name": c.name, "kind": c.kind, "cells": c.cells} for c in schema.columns]
    fields: dict[str, object] = {"schema": str(out), "hash": schema.hash, "columns": columns}
    said = (
        f"Wrote {out}: {plural(len(columns), 'column')} and "
        f"{plural(len(schema.classes), 'class', 'classes')}."
    )
    event = None if schema.event is None else schema.classes[schema.event]
    if event is not None:
        said += f" The event is {event!r}."
    elif len(schema.classes) == 2:
        said += " The event will be the rarer class, unless you choose it with --positive."
    fields |= {"classes": schema.classes, "positive": event, "notes": notes, **more}
    return SchemaResult(fields, [said], notes, schema)
