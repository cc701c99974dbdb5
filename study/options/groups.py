"""The options that several calls share, and what is built of each group."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, PlainValidator, SkipValidation

from inpp.models.bundle.choices import RUNS, Learning, Mode, Only, RunChoices
from inpp.models.bundle.federation import Federation
from inpp.models.progress import Progress
from inpp.storage.errors import InputError
from inpp.study.results import OnNote
from inpp.tables.guarantee import USUAL_EPSILON, Guarantee
from inpp.tables.mechanisms import Preset
from inpp.tables.options import (
    SUBJECT,
    AnyPath,
    Class,
    Column,
    Columns,
    Flag,
    KeptReading,
    Names,
    Options,
    as_path,
)

if TYPE_CHECKING:
    from inpp.models.bundle.card import Training
    from inpp.privacy.label_sets import LabelTerms
    from inpp.study.data import Data
    from inpp.study.signed import AnyModel
    from inpp.tables import Encoding
    from inpp.tables.reading import ReadOptions
    from inpp.tables.reading.axis_options import AxisOptions
else:  # they would load pandas, and the calls check them
    Data = AnyModel = Any


def _as_plan(given: Any) -> object:
    return dict(given) if isinstance(given, Mapping) else as_path(given)


def _as_list(given: Any) -> object:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


Table: TypeAlias = Annotated[Data, Flag("FILE")]
Tables: TypeAlias = SkipValidation[Data | Sequence[Data] | Mapping[str, Data]]
Model: TypeAlias = AnyModel
Plan: TypeAlias = Annotated[
    str | os.PathLike[str] | Mapping[str, Any], PlainValidator(_as_plan), Flag("PLAN")
]
Seed: TypeAlias = Annotated[
    int | None, Field(ge=0, lt=2**31, description="Make the random choices repeatable.")
]
SchemaFile: TypeAlias = Annotated[AnyPath, Field(description="The study's schema.")]
PresetName: TypeAlias = Annotated[str | None, Flag(choices=tuple(map(str, Preset)))]


class Progressing(Options):
    progress: Progress | None = None


class Noting(Options):
    on_note: OnNote | None = None


class Writing(Options):
    overwrite: bool = False
    """Also replace a file that is not an earlier output."""


class Signed(Options):
    signer: Annotated[str, Flag("KEY")] | None = None
    """Accept only this signing key, as `inpp join` printed it."""


class Reading(KeptReading):
    read_options: Annotated[AnyPath, Flag("FILE")] | None = None
    """A TOML file that keeps these options."""

    def reading(self, usual: Mapping[str, Any] | None = None) -> "ReadOptions":
        """Parse the options. Each overrules the keyword of its name in `usual`."""
        from inpp.tables.reading.flags import options_of  # loads pyarrow

        return options_of({**(usual or {}), **self.given(Reading)})

    def translations(self) -> dict[str, Any]:
        """Return what holds for all of a user's tables: names, codes and units, but no layout."""
        of_one_file = "sheet", "columns", "encoding", "skip_rows"
        return {name: said for name, said in self.given(Reading).items() if name not in of_one_file}


class ByPerson(Reading):
    person_column: Column | None = None
    """Rows that share it are one person's. It is never sent."""

    def reading(self, usual: Mapping[str, Any] | None = None) -> "ReadOptions":
        return super().reading(usual).model_copy(update={"person_column": self.person_column})


class People(ByPerson):
    one_row_per_person: bool = False
    """Vouch that nobody has two rows."""


class Outcome(Options):
    label: Column
    """The column that holds the class, the event or the measurement."""
    time: Column | None = None
    """The label is an event, and this is the time to it or to censoring."""
    since: Column | None = None
    """--time holds dates, and the time runs from this date, in days."""
    horizon: Annotated[float, Flag("T")] | None = None
    """The time by which to predict the risk. [default: what a fifth of the people reach]"""
    measured: bool = False
    """The label is a number."""
    positive: Class | None = None
    """The event. [default: yes, true or 1; or the rarer of two]"""
    outcome: Columns = ()
    """A further outcome, or an existing score. Never a predictor."""
    keep: Columns = ()
    """Keep a column that looks like an id."""

    def axis(self) -> "AxisOptions":
        from inpp.tables.reading.axis_options import AxisOptions  # loads numpy

        return AxisOptions(self.time, self.since, self.horizon, self.measured, self.positive)


class Drafting(Outcome):
    drop: Columns = ()
    """Leave a column out."""
    category: Columns = ()
    """Read a column's numbers as categories."""


class Comparing(Options):
    compare: Column | None = None
    """An existing score, judged on the same people."""


class Cut(Options):
    positive: Class | None = None
    """The class to find. [default: the schema's event]"""
    threshold: Annotated[float, Flag("P")] | None = None
    """Call a row positive from this probability. [default: the likeliest class]"""


class Predicting(Noting, Reading, Writing, Cut):
    at: Annotated[Sequence[float], BeforeValidator(_as_list), Flag("T")] = ()
    """For a time to an event: also give the risk by this time."""
    keep: Columns = ()
    """Copy a column, such as an id, to the output as text."""
    row_numbers: bool = False
    """Add each row's number in the file."""
    notes: bool = False
    """Add what was blank, unknown or beyond the range."""
    out: AnyPath | None = None
    """Write the CSV here instead of printing it."""
    allow_missing_columns: bool = False
    """Treat absent columns as missing values."""


class Cost(Options):
    record_epsilon: Annotated[float, Flag("E")] | None = None
    """Differential privacy for each person: what this request costs. [default: 3]"""
    delta: Annotated[float, Flag("D")] | None = None
    """Its δ. [default: 1e-6]"""


class Sending(Cost):
    """What owners are asked to send."""

    preset: PresetName = None
    """What owners send. Only private has differential privacy. [default: private]"""
    k: int | None = None
    """The fewest records in a group. [default: the preset's]"""
    q: Annotated[float, Flag("SHARE")] | None = None
    """The share that the second upload refines. [default: the preset's]"""

    def request(self, usual: Mapping[str, Any] | None = None) -> "Encoding":
        """Build the study's request. Each option overrules the keyword of its name in `usual`."""
        from inpp.tables import Encoding

        return Encoding.of(**{**(usual or {}), **self.given(Sending)})


class Labels(Options):
    labels: Literal["exact", "sets"] = "exact"
    """How an owner sends labels."""
    set_size: Annotated[int, Field(ge=1)] | None = None
    """How many classes a set rules out. [default: about half]"""
    epsilon: float | None = None
    """Randomise the sets, for differential privacy of labels."""

    def terms(self) -> "LabelTerms":
        from inpp.privacy.label_sets import LabelTerms

        fields = self.given(Labels)
        hidden = fields.pop("labels", None) == "sets"
        if fields and not hidden:
            raise InputError("--set-size and --epsilon are for label sets. Add --labels sets.")
        if self.set_size and self.epsilon:
            raise InputError("--epsilon decides the size of its sets. Leave out --set-size.")
        return LabelTerms.parse({"hidden": hidden, **fields}, SUBJECT)


class Job(RunChoices, Learning, Cost):
    """A job's choices, with the flags that `Training` stores under other names."""

    mode: Literal["inpp", "federated", "regression"] = "inpp"
    """Train on what owners send, or on rows that stay with them; or fit an exact logistic
    regression on those, which has no noise."""
    no_noise: Annotated[bool, Only(RUNS)] = False
    """Federated: give up differential privacy."""
    aggregation: Annotated[Literal["secure", "plain"], Only(RUNS)] = "secure"
    """Federated: plain shows each update to the server, and needs each owner's consent."""
    client: Annotated[Names, Only(RUNS)] = ()
    """Federated: an owner to ask. [default: all]"""
    no_site_terms: Annotated[bool, Only((Mode.REGRESSION,))] = False
    """Regression: fit one intercept for all sites, and not one for each. Differences between the
    sites can then distort an odds ratio, or reverse it."""

    @cached_property
    def training(self) -> "Training":
        """The job, once every option is known to be of use to it."""
        from inpp.models.bundle.card import Training

        mode, fields = self._mode(), self.given(Learning)
        mode.check(self)
        if mode is Mode.REGRESSION:
            fields["learner"] = "linear"
            fields.pop("leave_out", None)
        if mode in RUNS:
            fields.pop("wait_seconds", None)
            fields["federation"] = self._federation(mode)
        return Training.parse(fields, SUBJECT)

    def _mode(self) -> Mode:
        """Tell the mode. Boxes stand for any release, since only the server knows what it holds."""
        if self.mode == "federated":
            return Mode.FEDERATED if self.no_noise else Mode.PRIVATE
        return Mode.REGRESSION if self.mode == "regression" else Mode.BOXES

    def _federation(self, mode: Mode) -> Federation:
        fields = self.given(Federation) | {
            "secure": self.aggregation == "secure",
            "clients": self.client,
            "site_terms": mode is Mode.REGRESSION and not self.no_site_terms,
        }
        if mode is not Mode.REGRESSION:
            fields.pop("leave_out", None)
        if mode is Mode.PRIVATE:
            epsilon = USUAL_EPSILON if self.record_epsilon is None else self.record_epsilon
            fields["record_epsilon"] = Guarantee.of(epsilon, self.delta).epsilon
        elif self.given(Cost):
            raise InputError(
                "A regression, or a run with --no-noise, has no differential privacy. Leave out "
                "--record-epsilon and --delta, or use --mode federated alone.",
                code="unused-option",
            )
        return Federation.parse(fields, SUBJECT)
