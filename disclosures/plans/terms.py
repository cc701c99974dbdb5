"""A plan as the owners are told it: who asks and why, and all that will be asked."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from inpp.models.bundle.formula import Formula
from inpp.storage.errors import quoted
from inpp.storage.values import Value
from inpp.tables.answers import Subgroups
from inpp.tables.guarantee import Guarantee
from inpp.tables.scope import Scope

MOST_ANALYSES = 50

Text = Annotated[str, Field(max_length=2_000)]
# From the study's release, from tallies of its own, or from a run of one of three kinds.
Source = Literal["release", "tallies", "private-run", "run", "regression"]


class AnalysisTerms(Value):
    """One analysis. `cost` is of its own noise, and `validation` of its validation, if any.

    It is asked of `sites`, or else of all. Its validation judges the existing score `compare`
    beside it, and the model in its `subgroups`.
    """

    name: Annotated[str, Field(min_length=1, max_length=100)]
    source: Source
    scope: Scope = Scope()
    leave_out: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    cost: Guarantee | None = None
    secure: bool = True
    validation: Guarantee | None = None
    compare: str = ""
    subgroups: Subgroups = ()
    formula: Formula = Formula()

    def asks(self, site: str) -> bool:
        return not self.sites or site in self.sites

    @property
    def columns(self) -> list[str]:
        """Name what it reads of a table, beside the predictors."""
        filtered = (name for each in self.subgroups for name in each.scope.where)
        return [*self.scope.columns, *filtered, *filter(None, [self.compare])]

    @property
    def draw(self) -> str:
        """Name the noise that it needs. Analyses that differ in nothing else share tallies."""
        whose = "" if self.source == "tallies" else self.name
        return f"{self.source} {whose} {self.scope.model_dump_json()}"


class PlanTerms(Value):
    """A whole plan. `table_1` is the cost of a summary, if it asks for one."""

    title: Text = ""
    investigator: Text = ""
    purpose: Text = ""
    ethics: Text = ""
    analyses: Annotated[tuple[AnalysisTerms, ...], Field(min_length=1, max_length=MOST_ANALYSES)]
    table_1: Guarantee | None = None
    by_outcome: bool = False

    @property
    def heading(self) -> dict[str, str]:
        """Who asks and why, under the titles that a reader sees."""
        return {
            "Title": self.title,
            "Investigator": self.investigator,
            "Purpose": self.purpose,
            "Ethics reference": self.ethics,
        }

    def needs_release(self, site: str | None = None) -> bool:
        own = (each for each in self.analyses if site is None or each.asks(site))
        return any(each.source == "release" for each in own)


def what_sets_apart(scope: Scope, leave_out: Sequence[str], sites: Sequence[str] = ()) -> str:
    """Say how an analysis differs from one of the study's outcome, columns and people."""
    parts = [str(scope)] if scope else []
    if leave_out:
        parts.append(f"without {quoted(leave_out)}")
    if sites:
        parts.append(f"at {quoted(sites)}")
    return "; ".join(parts)
