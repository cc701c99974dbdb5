"""Keywords that several calls share, named as the commands' flags, and what is built of each group.

A keyword that is left out, or None, has its default.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from typing_extensions import TypedDict

from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.storage.errors import InputError
from inpp.study.arguments import AnyPath, ByColumn, Name, Names, Pairs, Seed
from inpp.tables import Encoding, Preset
from inpp.tables.guarantee import USUAL_EPSILON, Guarantee

if TYPE_CHECKING:
    from inpp.privacy.label_sets import LabelTerms
    from inpp.tables.reading import ReadOptions

_SUBJECT = "The choice of options"
_ALSO_FOR_TALLIES = {"wait_seconds", "record_epsilon", "delta"}
_OF_ONE_FILE = {"sheet", "columns", "encoding", "skip_rows"}

_Keywords = TypeVar("_Keywords", bound=Mapping[str, object])


class ReadingKeywords(TypedDict, total=False):
    sheet: str | None
    columns: Sequence[str] | str | None
    decimal: str | None
    map_column: Pairs | None
    map_class: Pairs | None
    missing: ByColumn | None
    map_value: ByColumn | None
    scale: Pairs | None
    accept_misfit: Names | None
    encoding: str | None
    skip_rows: int | None
    read_options: AnyPath | None


def reading_of(given: ReadingKeywords) -> "ReadOptions":
    from inpp.tables.reading.flags import options_of  # loads pyarrow

    return options_of(given)


def translations_in(given: ReadingKeywords) -> ReadingKeywords:
    """What holds for all of a user's tables: names, codes and units, but not one file's layout."""
    names = ReadingKeywords.__annotations__.keys() - _OF_ONE_FILE
    return cast(ReadingKeywords, _chosen(given, *names))


class PredictKeywords(ReadingKeywords, total=False):
    keep: Names | None
    row_numbers: bool | None
    notes: bool | None
    threshold: float | None
    positive: Name | None
    out: AnyPath | None
    overwrite: bool | None
    allow_missing_columns: bool | None


class CostKeywords(TypedDict, total=False):
    record_epsilon: float | None
    delta: float | None


class EncodingKeywords(CostKeywords, total=False):
    preset: str | None
    k: int | None
    q: float | None


def encoding_of(given: EncodingKeywords) -> Encoding:
    """Build the study's request. In a federated trial the cost is the run's."""
    if not (run := federation_of(cast(FederationKeywords, given))):
        return Encoding.of(**_chosen(given, *EncodingKeywords.__annotations__))
    usual: dict[str, Any] = {} if run.guarantee else {"preset": Preset.BALANCED}
    return Encoding.of(**usual | _chosen(given, "preset", "k", "q"))


class LabelKeywords(TypedDict, total=False):
    labels: Literal["exact", "sets"] | None
    set_size: int | None
    epsilon: float | None


def terms_of(given: LabelKeywords) -> "LabelTerms":
    from inpp.privacy.label_sets import LabelTerms

    hidden, fields = given.get("labels") == "sets", _chosen(given, "set_size", "epsilon")
    if fields and not hidden:
        raise InputError("--set-size and --epsilon are for label sets. Add --labels sets.")
    if given.get("set_size") and given.get("epsilon"):
        raise InputError("--epsilon decides the size of its sets. Leave out --set-size.")
    return LabelTerms.parse({"hidden": hidden, **fields}, _SUBJECT)


class FederationKeywords(CostKeywords, total=False):
    mode: Literal["inpp", "federated", "regression"] | None
    no_noise: bool | None
    rounds: int | None
    local_epochs: int | None
    aggregation: Literal["secure", "plain"] | None
    momentum: float | None
    weight_decay: float | None
    start_from: str | None
    client: Names | None
    min_clients: int | None
    wait_seconds: float | None
    round_seconds: float | None
    leave_out: Names | None
    no_site_terms: bool | None


def federation_of(given: FederationKeywords) -> Federation | None:
    """Build a federated run's settings. It is private, unless it is a regression or `no_noise`."""
    fields = _chosen(given, *FederationKeywords.__annotations__)
    mode = fields.pop("mode", "inpp")
    if mode == "regression":
        fields["site_terms"] = not fields.pop("no_site_terms", False)
    elif "no_site_terms" in fields:
        raise InputError("--no-site-terms is for --mode regression. Add that, or leave it out.")
    if mode == "inpp":
        if misplaced := [name for name in fields if name not in _ALSO_FOR_TALLIES]:
            flag = misplaced[0].replace("_", "-")
            raise InputError(
                f"--{flag} is for a federated run. Add --mode federated, or leave it out."
            )
        return None
    if not (fields.pop("no_noise", False) or mode == "regression"):
        cost = Guarantee.of(fields.get("record_epsilon", USUAL_EPSILON), fields.get("delta"))
        fields["record_epsilon"] = cost.epsilon
    elif fields.keys() & CostKeywords.__annotations__.keys():
        raise InputError(
            "A regression, or a run with --no-noise, has no differential privacy. Leave out "
            "--record-epsilon and --delta, or use --mode federated alone."
        )
    if "aggregation" in fields:
        fields["secure"] = fields.pop("aggregation") == "secure"
    if "client" in fields:
        fields["clients"] = fields.pop("client")
    return Federation.parse(fields, _SUBJECT)


class TrainingKeywords(FederationKeywords, total=False):
    learner: str | None
    search: str | None
    balance_classes: bool | None
    oversample: bool | None
    loss: str | None
    device: str | None
    seed: Seed | None


def training_of(given: TrainingKeywords) -> Training:
    names = "learner", "search", "balance_classes", "oversample", "loss", "device", "seed"
    fields = _chosen(given, *names) | {"federation": federation_of(given)}
    fields |= {} if fields["federation"] else _chosen(given, "wait_seconds")
    if given.get("mode") == "regression":
        if fields.get("learner", "auto") not in ("auto", "linear"):
            raise InputError("--mode regression fits a logistic regression. Leave out --learner.")
        fields["learner"] = "linear"
    elif fields.get("learner") == "linear" and given.get("no_noise"):
        raise InputError(
            "For a linear model without noise, use --mode regression in place of both."
        )
    return Training.parse(fields, _SUBJECT)


def guarantee_of(encoding: Encoding, training: Training) -> Guarantee | None:
    """Give what a study with these choices promises each person, if anything."""
    if training.federation:
        return training.federation.guarantee
    return encoding.cost if encoding.mechanism.is_tallied else None


def chosen(given: _Keywords) -> _Keywords:
    """Without those that are left to their defaults."""
    return cast(_Keywords, _chosen(given, *given))


def _chosen(given: Mapping[str, object], *names: str) -> dict[str, Any]:
    said = {name: given[name] for name in names if given.get(name) not in (None, [], ())}
    return {name: value for name, value in said.items() if value or not name.startswith("no_")}
