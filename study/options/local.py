"""The options of the calls that need no home."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, model_validator

from inpp.models.bundle.choices import Device
from inpp.study.options import groups
from inpp.tables.guarantee import Guarantee
from inpp.tables.mechanisms import Preset
from inpp.tables.options import AnyPath, Column, Columns, Flag, Folder

if TYPE_CHECKING:
    from inpp.tables import Encoding


class Simulate(
    groups.Progressing,
    groups.Noting,
    groups.People,
    groups.Comparing,
    groups.Job,
    groups.Labels,
    groups.Sending,
    groups.Drafting,
):
    """Try a study on your own table, on this machine.

    Every party is a process of its own. Given several files, each is an owner.
    """

    data: Annotated[groups.Tables, Flag("TRAIN...")] = Field(kw_only=False)
    out: Folder | None = None
    """For the model, its card and the homes."""
    plan: groups.Plan | None = None
    """Try this plan, with its Table 1, validation and report."""
    test: groups.Table | None = None
    """Rows to test on. [default: each owner holds 10% out]"""
    owners: Annotated[int, Field(ge=1)] | None = None
    """Deal one file's people (or rows) out at random. [default: 3]"""
    owner_column: Column | None = None
    """Make an owner of each of its values."""
    skew: Annotated[float, Flag("ALPHA")] | None = None
    """Deal each class by Dirichlet(ALPHA); lower is more uneven."""
    schema_file: AnyPath | None = Field(default=None, alias="schema")
    """Use this schema instead of inferring one."""
    unlabelled: Annotated[float, Field(ge=0, le=1), Flag("SHARE")] = 0.0
    """Rows whose owners lack the label."""
    labellers: Annotated[int, Field(ge=0, le=20)] = 0
    """Parties that each give every record a set."""
    baselines: bool = True
    """Also train on raw rows: each owner alone, and pooled."""
    describe: bool = False
    """Also make Table 1 of the sites' people, and write a report."""
    by_outcome: bool = False
    """As --describe, with Table 1 split by the outcome."""
    validates: bool = Field(default=False, alias="validate")
    """Also leave each site out in turn, and write a report with Table 1."""
    keep_tables: bool = False
    """Leave each site's raw rows in DIR afterwards."""
    overwrite: bool = False
    """Replace an earlier simulation in DIR."""
    seed: groups.Seed = None

    @model_validator(mode="before")
    @classmethod
    def _compare_at_each_site(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given if given.get("compare") is None else given | {"validate": True}

    @property
    def questions(self) -> int:
        """How many questions the sites get once there is a model: Table 1, then a validation."""
        if self.validates:
            return 2
        return 1 if self.describe or self.by_outcome else 0

    @property
    def guarantee(self) -> Guarantee | None:
        """What the study promises each person, if anything."""
        if self.training.federation:
            return self.training.federation.guarantee
        return self.asked.cost if self.asked.mechanism.is_charged else None

    @cached_property
    def asked(self) -> "Encoding":
        """What the study asks of its owners. In a federated simulation the cost is the run's."""
        run = self.training.federation
        if not run:
            return self.request()
        preset = self.preset or (None if run.guarantee else Preset.BALANCED)
        return groups.Sending(preset=preset, k=self.k, q=self.q).request()


class Demo(groups.Progressing, groups.Noting):
    """Watch twelve hospitals train one model together.

    Their patients are made up, and each hospital sends only noisy counts.
    """

    out: Folder | None = None
    """[default: a new temporary folder]"""
    digits: bool = False
    """Train a digit reader on groups, with no guarantee."""
    device: Device = "auto"
    """Where networks train."""
    seed: groups.Seed = None
    overwrite: bool = False
    """Replace an earlier simulation in DIR."""

    def simulation(self, out: AnyPath, label: str, **more: Any) -> Simulate:
        """Give the options of the simulation. Its tables are yet to be made."""
        more |= {"data": (), "label": label, "out": out}
        return Simulate(**self.given(Simulate) | more)


class Preview(
    groups.Progressing, groups.Noting, groups.Writing, groups.People, groups.Labels, groups.Sending
):
    """See what a table would share, and how risky that is. Sends nothing."""

    data: groups.Table = Field(kw_only=False)
    schema_file: groups.SchemaFile = Field(alias="schema")
    out: Folder | None = None
    """Where to write the files."""
    policy: AnyPath | None = None
    """Apply an owner's policy.toml."""
    known: Columns = ()
    """A column that the attacker knows. [default: all]"""
    counts: bool = False
    """Write a throwaway draw, which must not be shared."""
    sweep: bool = False
    """Also plot accuracy against k, or ε. It can take minutes."""
    seed: groups.Seed = None


class Predict(groups.Signed, groups.Predicting):
    """Predict a table with a model's file. Sends nothing.

    FILE may hold exact values or intervals.
    """

    model: groups.Model = Field(kw_only=False)
    data: groups.Table = Field(kw_only=False)


class Evaluate(groups.Signed, groups.Writing, groups.ByPerson, groups.Comparing, groups.Cut):
    """Measure a model on a table with labels. Sends nothing.

    Every figure has a 95% interval. Use rows that the model did not learn from.
    """

    model: groups.Model = Field(kw_only=False)
    data: groups.Table = Field(kw_only=False)
    by: Column | None = None
    """Repeat it for each site or subgroup."""
    out: AnyPath | None = None
    """Also write one HTML page, with the curves."""


class Card(groups.Signed, groups.Writing):
    """Write a model's card as one HTML page."""

    model: Annotated[AnyPath, Flag("MODEL")] = Field(kw_only=False)
    out: AnyPath | None = None
    """Where to write it. [default: beside the model]"""


class LoadModel(groups.Signed, groups.Reading):
    model: AnyPath = Field(kw_only=False)
    classes: Iterable[Hashable] = ()
