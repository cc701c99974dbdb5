"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click
import typer

if TYPE_CHECKING:
    from inpp.study.options import EncodingKeywords, ReadingKeywords
    from inpp.tables import Encoding
    from inpp.tables.reading import ReadOptions

DEFAULT_HOME = Path.home() / ".inpp"


class _Presets(click.Choice):  # type: ignore[type-arg]  # not generic before click 8.2
    """Looked up on first use, since `inpp --help` must not wait for numpy."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @functools.cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from inpp.tables import Preset

        return tuple(map(str, Preset))


def _choice(help: str, *choices: str) -> Any:
    return typer.Option(help=help, click_type=click.Choice(choices))


Home = Annotated[
    Path,
    typer.Option(
        envvar="INPP_HOME", show_default=False, help="This party's own folder. [default: ~/.inpp]"
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**31 - 1, help="Make a trial repeatable.")]
Device = Annotated[str, _choice("Where networks train.", "auto", "cpu", "cuda")]
OptionalDevice = Annotated[
    str | None,
    _choice(
        "Where networks train. [default: auto, or as the server is set]", "auto", "cpu", "cuda"
    ),
]
ModelId = Annotated[
    str,
    typer.Option("--model", show_default=False, help="A model's id. [default: the newest Model 2]"),
]
Label = Annotated[str, typer.Option(metavar="COL", help="The column that holds the class.")]
Drop = Annotated[list[str] | None, typer.Option(metavar="COL", help="Leave a column out.")]
Keep = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Keep a column that looks like an id.")
]
Category = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Read a column's numbers as categories.")
]
PersonColumn = Annotated[
    str | None,
    typer.Option(metavar="COL", help="Rows that share it are one person's. It never leaves."),
]
OneRowPerPerson = Annotated[
    bool, typer.Option("--one-row-per-person", help="Vouch that nobody has two rows.")
]
# For the daemons that `simulate` starts: they end when their standard input closes.
WithParent = Annotated[bool, typer.Option("--with-parent", hidden=True)]

Command = Callable[..., None]


def option_group(
    name: str, *groups: type, build: Callable[[Any], object] = dict
) -> Callable[[Command], Command]:
    """Give a command the fields of `groups` as options.

    Its argument `name` gets what `build` makes of their values: by default, keywords for a call of
    `inpp.study`. An option that two groups have is taken once.
    """
    extra = {n: p for group in groups for n, p in inspect.signature(group).parameters.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_group(**arguments: Any) -> None:
            built = build({option: arguments.pop(option) for option in extra})
            command(**arguments, **{name: built})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *extra.values())]
        vars(with_group)["__signature__"] = inspect.Signature(parameters)
        with_group.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_group

    return decorate


@dataclass
class ReadingFlags:
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None
    columns: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Names for a file without a header.")
    ] = None
    decimal: Annotated[str | None, _choice("The decimal mark, if it is unclear.", ".", ",")] = None
    map_column: Annotated[
        list[str] | None, typer.Option(metavar="YOURS=THEIRS", help="Translate a column's name.")
    ] = None
    map_class: Annotated[
        list[str] | None, typer.Option(metavar="YOURS=THEIRS", help="Translate a class.")
    ] = None
    missing: Annotated[
        list[str] | None, typer.Option(metavar="[COL=]CODE", help="Read a code as a gap.")
    ] = None
    map_value: Annotated[
        list[str] | None, typer.Option(metavar="COL:YOURS=THEIRS", help="Translate a value.")
    ] = None
    scale: Annotated[
        list[str] | None, typer.Option(metavar="COL=FACTOR", help="Convert a column's unit.")
    ] = None
    accept_misfit: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Use a column though it does not fit the schema."),
    ] = None
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of text that is not Unicode, as cp1250.")
    ] = None
    skip_rows: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Leave out the first N rows besides the header."),
    ] = None
    read_options: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file that keeps these options.")
    ] = None


PresetName = Annotated[
    str | None,
    typer.Option(
        help="What owners send. Only private has differential privacy. [default: private]",
        click_type=_Presets(),
    ),
]
OptionalPreset = Annotated[
    str | None, typer.Option(help="[default: as it is]", click_type=_Presets())
]
LabelMode = Annotated[str, _choice("How labels leave an owner.", "exact", "sets")]
LogFormat = Annotated[
    str,
    typer.Option(
        envvar="INPP_LOG_FORMAT",
        click_type=click.Choice(("text", "json")),
        help="With json, each line of the log is an object.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace a file that is not an earlier output.")
]
RoleName = Annotated[
    str, _choice("What the party may do.", "input", "labeller", "results", "operator")
]
K = Annotated[
    int | None, typer.Option("--k", help="The fewest records in a group. [default: the preset's]")
]
Q = Annotated[
    float | None,
    typer.Option("--q", metavar="SHARE", help="The share refined in D_IN. [default: the preset's]"),
]


RecordEpsilon = Annotated[
    float | None,
    typer.Option(
        metavar="E",
        help="Differential privacy for each person: what this request costs. [default: 3]",
    ),
]
Delta = Annotated[float | None, typer.Option(metavar="D", help="Its δ. [default: 1e-6]")]


@dataclass
class EncodingFlags:
    preset: PresetName = None
    k: K = None
    q: Q = None
    record_epsilon: RecordEpsilon = None
    delta: Delta = None


@dataclass
class LabelFlags:
    labels: LabelMode = "exact"
    set_size: Annotated[
        int | None,
        typer.Option(min=1, help="How many classes a set rules out. [default: about half]"),
    ] = None
    epsilon: Annotated[
        float | None, typer.Option(help="Randomise the sets, for differential privacy of labels.")
    ] = None


@dataclass
class TrainingFlags:
    learner: Annotated[
        str,
        _choice(
            "The base learner. auto mixes the best of linear, boosting and network; all, of "
            "network, svm and forest.",
            *("auto", "linear", "boosting", "network", "svm", "forest", "all"),
        ),
    ] = "auto"
    search: Annotated[
        str, _choice("How widely to search β and settings.", "quick", "none", "paper")
    ] = "quick"
    balance_classes: Annotated[
        bool, typer.Option("--balance-classes", help="Weigh all classes equally.")
    ] = False
    oversample: Annotated[
        bool, typer.Option("--oversample", help="Add KMeansSMOTE rows to small classes.")
    ] = False
    loss: Annotated[str, _choice("For label sets and federated runs.", "log", "unbiased")] = "log"
    device: OptionalDevice = None
    seed: Seed = None


def _reading(given: "ReadingKeywords") -> "ReadOptions":
    from inpp.study.options import reading_of

    return reading_of(given)


def _encoding(given: "EncodingKeywords") -> "Encoding":
    from inpp.study.options import encoding_of

    return encoding_of(given)


with_reading = option_group("reading", ReadingFlags, build=_reading)
with_encoding = option_group("encoding", EncodingFlags, build=_encoding)
