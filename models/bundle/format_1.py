"""What the first release reads in a bundle. It refuses all else, so nothing is ever added here.

A card is cut down to these shapes by validating it: a field that they lack is dropped, and so is
what `OnErrorOmit` marks if its value is one that they lack.
"""

import re
from functools import cache
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, OnErrorOmit, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic takes that of `typing` from Python 3.12 on

from inpp.storage.arrays import Arrays
from inpp.storage.formats import Fields
from inpp.tables import Schema

_ARRAY_NAME = re.compile(
    r"fusion|(mean|scale)\d+|space\.(values|positions|prior)|member\d+\.(relu|(weight|bias)\d+"
    r"|vectors|counts|coefficients|intercepts|kernel|gamma"
    r"|roots|children|features|thresholds|shares|indices|starts|classes)"
)


class _View(TypedDict):
    name: str
    beta: float | None
    weights: list[tuple[float, float]]


class _Member(TypedDict):
    kind: Literal["network", "svm", "forest"]
    view: _View
    setting: Fields
    sharpness: float


class _Model(TypedDict):
    measured: bool
    members: list[_Member]


class _Federation(TypedDict, total=False):
    rounds: Annotated[int, Field(ge=1, le=1_000)]
    local_epochs: Annotated[int, Field(ge=1, le=100)]
    secure: bool
    momentum: OnErrorOmit[Annotated[float, Field(ge=0, lt=1)]]
    weight_decay: OnErrorOmit[Annotated[float, Field(ge=0, le=10)] | None]
    start_from: str | None
    clients: list[str]
    min_clients: int | None
    wait_seconds: float
    round_seconds: float


class _Training(TypedDict, total=False):
    learner: OnErrorOmit[Literal["network", "svm", "forest", "all"]]
    search: OnErrorOmit[Literal["quick", "none", "paper"]]
    device: OnErrorOmit[Literal["auto", "cpu", "cuda"]]
    balance_classes: OnErrorOmit[bool]
    oversample: OnErrorOmit[bool]
    seed: int | None
    loss: OnErrorOmit[Literal["log", "unbiased"]]
    federation: OnErrorOmit[_Federation | None]


class _Encoding(TypedDict):
    preset: Literal["balanced", "strict", "paper", "as-is"]
    k: int
    q: float


class _Contribution(TypedDict):
    owner: str
    encoding: _Encoding
    digest: str
    en_boxes: int
    in_boxes: int
    min_group: int
    label_sets: int


class _ViewReport(TypedDict):
    name: str
    beta: float | None
    learner: str
    setting: Fields
    accuracy: float | None
    chosen: bool


class _Curve(TypedDict):
    name: str
    x_label: str
    y_label: str
    x: list[float]
    y: list[float]


class _CalibrationBin(TypedDict):
    confidence: float
    accuracy: float
    share: float


class _FitReport(TypedDict):
    device: str
    views: list[OnErrorOmit[_ViewReport]]
    curves: list[OnErrorOmit[_Curve]]
    accuracy: NotRequired[OnErrorOmit[float | None]]
    balanced_accuracy: NotRequired[OnErrorOmit[float | None]]
    recall: NotRequired[OnErrorOmit[list[float | None]]]
    calibration: NotRequired[OnErrorOmit[list[_CalibrationBin]]]


class _LabelSummary(TypedDict):
    records: int
    unlabelled: int
    randomised: int
    matched: int
    unmatched: int
    contradictions: int
    narrowed: int
    labellers: list[str]
    warnings: list[str]


class _RoundReport(TypedDict):
    clients: list[str]
    loss: float
    seconds: float
    attempts: int
    unexplained: float | None


class _FederationReport(TypedDict):
    clients: list[str]
    secure: bool
    started_from: str | None
    counts: list[int]
    rounds: list[OnErrorOmit[_RoundReport]]


class _Card(TypedDict):
    model: str
    study: str
    stage: int
    created: str
    training: _Training
    contributions: list[OnErrorOmit[_Contribution]]
    fit: _FitReport
    labels: NotRequired[OnErrorOmit[_LabelSummary | None]]
    federation: NotRequired[OnErrorOmit[_FederationReport | None]]
    personalised_by: str | None


def holds(schema: Schema, arrays: Arrays, description: Fields) -> bool:
    """Whether it knows every part of a model. One that it skipped would change its predictions."""
    try:
        _reader(_Model).validate_python(description, extra="forbid")
    except ValidationError:
        return False
    return not schema.later_fields() and all(map(_ARRAY_NAME.fullmatch, arrays))


def card(whole: Fields, description: Fields) -> Fields:
    """What it knows of a card. A learner that it lacks is named by what that learner chose."""
    known = _reader(_Card).validate_python(whole)
    kinds = {member["kind"] for member in description["members"]}
    known["training"].setdefault("learner", kinds.pop() if len(kinds) == 1 else "all")
    return known


def training(whole: Fields) -> Fields:
    """What it knows of a job's options."""
    return _reader(_Training).validate_python(whole)


@cache
def _reader(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
