"""What an operator may choose about a job, and which modes of training have a use for each choice.

These fields are the flags, the keywords, what the server is sent, and what a card records.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, PlainValidator

from inpp.storage.errors import InputError
from inpp.tables.guarantee import NO_NOISE
from inpp.tables.options import Columns, Flag, Options, flag_for
from inpp.tables.spelling import as_name

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


class Mode(Enum):
    """The ways of training. Each has its name in a sentence, and how to ask for it."""

    PRIVATE = "A private run", "--mode federated trains on rows that stay with their owners."
    FEDERATED = "A run without noise", f"With --mode federated, {NO_NOISE}"
    REGRESSION = (
        "A pooled regression",
        "--mode regression fits a logistic regression, without noise.",
    )
    BOXES = "Training on what owners send", "Leave out --mode, to train on tallies or groups."
    LABEL_SETS = "Training on label sets", ""

    def check(self, *choices: Options | None) -> None:
        """Refuse each choice that this mode would ignore, and name a mode that takes them."""
        used = [use for options in choices if options for use in _uses(options)]
        refused = {flag: modes for flag, modes in used if self not in modes}
        if not refused:
            return
        said = f"{self.value[0]} has no use for {' or '.join(refused)}. Leave that out."
        others = [mode for mode in Mode if all(mode in modes for modes in refused.values())]
        if others and self is not Mode.LABEL_SETS:  # which owners choose, and not the operator
            said += f" Or else: {others[0].value[1]}"
        raise InputError(said, code="unused-option")


RUNS = Mode.PRIVATE, Mode.FEDERATED, Mode.REGRESSION
_RELEASES = Mode.BOXES, Mode.LABEL_SETS


@dataclass(frozen=True)
class Only:
    """Marks an option, or some of its `values`, as being for these modes alone."""

    modes: tuple[Mode, ...]
    values: tuple[str, ...] = ()


def _uses(options: Options) -> Iterator[tuple[str, tuple[Mode, ...]]]:
    """Yield each flag in use that is not for every mode, with the modes that it is for."""
    for name, field in type(options).model_fields.items():
        value = getattr(options, name)
        for only in (each for each in field.metadata if isinstance(each, Only)):
            if value in only.values:
                yield f"{flag_for(name)} {value}", only.modes
            elif not only.values and value != field.default:
                yield flag_for(name), only.modes


class Learning(Options):
    """The choices of any job."""

    learner: Annotated[
        Literal["auto", "linear", "boosting", "network", "svm", "forest", "all"],
        Only((Mode.BOXES, Mode.PRIVATE, Mode.REGRESSION), ("linear",)),
        Only((*_RELEASES, Mode.PRIVATE, Mode.FEDERATED), ("network",)),
        Only((Mode.BOXES,), ("boosting", "svm", "forest", "all")),
    ] = "auto"
    """The base learner. auto mixes the best of linear, boosting and network; all, of network, svm
    and forest."""
    search: Annotated[Literal["quick", "none", "paper"], Only((Mode.BOXES,), ("paper",))] = "quick"
    """How widely to search the learners' settings."""
    leave_out: Columns = ()
    """A column for the model to do without. It needs nothing new from the owners."""
    balance_classes: Annotated[bool, Only(_RELEASES)] = False
    """Weigh all classes equally."""
    oversample: Annotated[bool, Only((Mode.BOXES,))] = False
    """Add KMeansSMOTE rows to small classes."""
    loss: Annotated[
        Literal["log", "unbiased"], Only((*_RELEASES, Mode.FEDERATED), ("unbiased",))
    ] = "log"
    """For label sets and federated runs."""
    device: Device = "auto"
    """Where networks train. [default: auto, or as the server is set]"""
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    """Make the random choices repeatable."""
    wait_seconds: Annotated[float, Field(ge=0, le=7 * 86_400)] | None = None
    """How long to wait for federated clients, or for second uploads. [default: 120]"""


def _spelled(mark: str) -> PlainValidator:
    """Take entries as the flag spells them, or as pairs or a mapping whose sides `mark` joins."""

    def listed(given: Any) -> list[Any]:
        return [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]

    def spell(entry: Any) -> str:
        sides = (",".join(map(as_name, listed(side))) for side in listed(entry) if side is not None)
        return mark.join(sides)

    def validate(given: Any) -> tuple[str, ...]:
        return tuple(map(spell, given.items() if isinstance(given, Mapping) else listed(given)))

    return PlainValidator(validate)


_WITHOUT_NOISE = Only((Mode.FEDERATED,))
_Terms: TypeAlias = Annotated[Sequence[Any] | Mapping[Any, Any], Only((Mode.REGRESSION,))]


class RunChoices(Options):
    """The choices of a job on rows that stay with their owners."""

    rounds: Annotated[int, Field(ge=1, le=1_000), Only(RUNS)] = 20
    """Federated: rounds of training. [default: 40, or 20 with --no-noise]"""
    local_epochs: Annotated[int, Field(ge=1, le=100), _WITHOUT_NOISE] = 5
    """Federated: a client's passes over its rows in a round."""
    momentum: Annotated[float, Field(ge=0, lt=1), _WITHOUT_NOISE] = 0.4
    """Federated: the server's momentum."""
    weight_decay: Annotated[float | None, Field(ge=0, le=10), _WITHOUT_NOISE] = None
    """Federated: a fixed weight decay. [default: found during the run]"""
    start_from: Annotated[str | None, Flag("MODEL"), _WITHOUT_NOISE] = None
    """Federated: go on from a network of this study."""
    min_clients: Annotated[int | None, Field(ge=1, le=1_000), Only(RUNS)] = None
    """Federated: the fewest clients in a round. [default: 3, or 1 if plain; if private, three
    quarters of those that start]"""
    round_seconds: Annotated[float, Field(gt=0, le=10 * 3_600), Only(RUNS)] = 300
    """Federated: how long a client may take to answer."""
    spline: Annotated[_Terms, _spelled("="), Flag("COL[=K1,K2,K3]")] = ()
    """Regression: a restricted cubic spline, with 3 to 7 knots. [default: 4, from the schema]"""
    interaction: Annotated[_Terms, _spelled(":"), Flag("A:B")] = ()
    """Regression: let the effect of one column depend on another."""
    reference: Annotated[_Terms, _spelled("="), Flag("COL=LEVEL")] = ()
    """Regression: the category with which the others are compared."""
