"""The keys of a plan."""

from typing import Annotated, Any

from pydantic import Field

from inpp.study.options import groups
from inpp.tables.options import Class, Column, Columns, Names, Options


class Heading(Options):
    """Who asks and why. Each steward reads it."""

    format: Annotated[int, Field(ge=1, le=1)] = 1
    title: Annotated[str, Field(max_length=2_000)] = ""
    investigator: Annotated[str, Field(max_length=2_000)] = ""
    purpose: Annotated[str, Field(max_length=2_000)] = ""
    ethics: Annotated[str, Field(max_length=2_000)] = ""


class Analysis(groups.Job):
    """One `[[analysis]]`. The first gets Table 1 and a validation, unless it says otherwise."""

    name: Annotated[str, Field(min_length=1, max_length=100, pattern=r"^\S(.*\S)?$")]
    outcome: Column = ""
    positive: Class | None = None
    predictors: Columns = ()
    where: dict[str, Any] = Field(default_factory=dict)
    sites: Names = ()
    compare: Column = ""
    subgroups: dict[str, Any] | None = None
    describe: bool | None = None
    by_outcome: bool = False
    validates: bool | None = Field(default=None, alias="validate")
