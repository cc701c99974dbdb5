"""The options for making and checking a schema."""

from typing import Annotated

from pydantic import Field

from inpp.study.options import groups
from inpp.tables.options import AnyPath, Columns, Flag, Names


class _Saving(groups.Writing):
    out: AnyPath
    """Where to write the schema."""


class InferSchema(groups.ByPerson, _Saving, groups.Drafting):
    """Draft a schema from your own tables."""

    data: Annotated[groups.Tables, Flag("FILE...")] = Field(kw_only=False)
    k: Annotated[int, Field(ge=2)] = 5
    """The fewest people behind a name; without --fine, ten at the least."""
    fine: bool = False
    """Cut at the rows' quantiles, for groups. Not under a budget."""


class ImportSchema(groups.Reading, _Saving, groups.Outcome):
    """Make a schema from a data dictionary.

    It reads no record. DICTIONARY is REDCap's, or a sheet with a row for each column.
    """

    dictionary: Annotated[AnyPath, Flag("DICTIONARY")] = Field(kw_only=False)
    range: Annotated[Names, Flag("COL=LOW:HIGH")] = ()
    """A column's plausible values."""
    drop: Columns = ()
    """Leave out a column, or a whole form."""


class MergeSchemas(_Saving):
    """Join owners' drafts into one schema.

    It needs none of their data, and lists where the drafts disagree.
    """

    drafts: Annotated[list[AnyPath], Flag("DRAFT...")] = Field(kw_only=False)
    map_value: Annotated[Names, Flag("COL:ONE=OTHER")] = ()
    """One category or class means another."""


class CheckTable(groups.ByPerson):
    """See whether a table fits a schema, and how to mend it. Sends nothing.

    It exits with 2 if the table does not fit.
    """

    file: Annotated[AnyPath, Flag("FILE")] = Field(kw_only=False)
    schema_file: groups.SchemaFile = Field(alias="schema")
