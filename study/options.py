"""Keywords that several calls share, named as the commands' flags, and what is built of each group.

A keyword that is left out, or None, has its default.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from typing_extensions import TypedDict

from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.privacy.label_sets import LabelTerms
from inpp.tables import Encoding, InputError
from inpp.tables.reading.options import ReadOptions, parse_names, parse_pairs

_SUBJECT = "The choice of options"


class ReadingKeywords(TypedDict, total=False):
    sheet: str | None
    columns: str | None
    decimal: str | None
    map_column: Sequence[str] | None
    map_class: Sequence[str] | None


def reading_of(given: ReadingKeywords) -> ReadOptions:
    columns = given.get("columns")
    fields = {
        **_chosen(given, "sheet", "decimal"),
        "columns": parse_names(columns) if columns else None,
        "column_map": parse_pairs(list(given.get("map_column") or ()), "--map-column"),
        "class_map": parse_pairs(list(given.get("map_class") or ()), "--map-class"),
    }
    return ReadOptions.parse(fields, _SUBJECT)


class EncodingKeywords(TypedDict, total=False):
    preset: str | None
    k: int | None
    q: float | None


def encoding_of(given: EncodingKeywords) -> Encoding:
    return Encoding.of(**_chosen(given, "preset", "k", "q"))


class LabelKeywords(TypedDict, total=False):
    labels: Literal["exact", "sets"] | None
    set_size: int | None
    epsilon: float | None


def terms_of(given: LabelKeywords) -> LabelTerms:
    hidden, fields = given.get("labels") == "sets", _chosen(given, "set_size", "epsilon")
    if fields and not hidden:
        raise InputError("--set-size and --epsilon are for label sets. Add --labels sets.")
    if given.get("set_size") and given.get("epsilon"):
        raise InputError("--epsilon decides the size of its sets. Leave out --set-size.")
    return LabelTerms.parse({"hidden": hidden, **fields}, _SUBJECT)


class FederationKeywords(TypedDict, total=False):
    mode: Literal["inpp", "federated"] | None
    rounds: int | None
    local_epochs: int | None
    aggregation: Literal["secure", "plain"] | None
    momentum: float | None
    weight_decay: float | None
    start_from: str | None
    client: Sequence[str] | None
    min_clients: int | None
    wait_seconds: float | None
    round_seconds: float | None


def federation_of(given: FederationKeywords) -> Federation | None:
    fields = _chosen(given, *FederationKeywords.__annotations__)
    if fields.pop("mode", "inpp") != "federated":
        if fields:
            flag = next(iter(fields)).replace("_", "-")
            raise InputError(
                f"--{flag} is for a federated run. Add --mode federated, or leave it out."
            )
        return None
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
    seed: int | None


def training_of(given: TrainingKeywords) -> Training:
    names = "learner", "search", "balance_classes", "oversample", "loss", "device", "seed"
    fields = _chosen(given, *names) | {"federation": federation_of(given)}
    return Training.parse(fields, _SUBJECT)


def _chosen(given: Mapping[str, object], *names: str) -> dict[str, Any]:
    return {name: given[name] for name in names if given.get(name) not in (None, [], ())}
