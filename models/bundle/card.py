"""What a model says about itself. It travels in the bundle, under the signature."""

from typing import Annotated, Any

from pydantic import Field

from inpp.models.bundle.choices import Learning, Mode
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.bundle.privacy import TallyReport
from inpp.storage.values import Value
from inpp.tables import Encoding, Schema
from inpp.tables.guarantee import Guarantee, Spending
from inpp.tables.scope import Scope


class Curve(Value):
    name: str
    x_label: str
    y_label: str
    x: tuple[float, ...]
    y: tuple[float, ...]


class ViewReport(Value):
    """A view that was tried, with its best setting and, if validated, that setting's accuracy."""

    name: str
    beta: float | None
    learner: str
    setting: dict[str, Any]
    accuracy: float | None
    chosen: bool
    log_loss: float | None = None


class CalibrationBin(Value):
    confidence: float
    accuracy: float
    share: float


class FitReport(Value):
    """How a fit went. The figures are out of fold; `recall` is None for a class never held out.

    A model of tallies learned from `drawn_boxes`, which are no people, and has no figures.
    """

    device: str
    views: tuple[ViewReport, ...]
    curves: tuple[Curve, ...]
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    recall: tuple[float | None, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    accuracy_interval: tuple[float, float] | None = None
    guessing_accuracy: float | None = None
    held_out_boxes: int | None = None
    drawn_boxes: int | None = None

    def after(self, first: "FitReport") -> "FitReport":
        """A fine-tuning's report, with the curves and the rejected views of the first fit."""
        earlier = [curve for curve in first.curves if curve.x_label == "step"]
        start = max((curve.x[-1] for curve in earlier), default=0)
        later = [
            c.model_copy(
                update={"name": f"{c.name}, fine-tuning", "x": tuple(start + x for x in c.x)}
            )
            for c in self.curves
        ]
        views = (*self.views, *(view for view in first.views if not view.chosen))
        return self.model_copy(update={"curves": (*earlier, *later), "views": views})


class Training(Learning, Value):
    """A job's choices. With a `federation` it is a run on rows that stay with their owners.

    An analysis of a plan has a `name`, and may have its own `scope` and `sites`. With a scope, the
    owners draw tallies for it alone, at `cost`.
    """

    federation: Federation | None = None
    name: Annotated[str, Field(max_length=100)] = ""
    scope: Scope = Scope()
    sites: tuple[str, ...] = ()
    cost: Guarantee | None = None

    def asks(self, site: str) -> bool:
        return not self.sites or site in self.sites

    def schema_in(self, study: Schema) -> Schema:
        """Give the schema of the job's models, and refuse a choice that would distort them."""
        schema = self.scope.schema_in(study).without(self.leave_out)
        if self.balance_classes or self.oversample:
            schema.refuse_axis("--balance-classes or --oversample", "Leave it out.")
        if schema.time and self.loss != "log":
            schema.refuse_axis(f"--loss {self.loss}", "Censoring needs --loss log.")
        return schema

    @property
    def is_regression(self) -> bool:
        """Whether it is a pooled regression."""
        return self.learner == "linear" and bool(self.federation and not self.federation.guarantee)

    def check(self, *, label_sets: bool = False) -> None:
        """Refuse the choices that the job would ignore, given what its owners have sent."""
        if self.is_regression:
            mode = Mode.REGRESSION
        elif self.federation:
            mode = Mode.PRIVATE if self.federation.guarantee else Mode.FEDERATED
        else:
            mode = Mode.LABEL_SETS if label_sets else Mode.BOXES
        mode.check(self, self.federation)

    def options(self) -> dict[str, Any]:
        """As arguments of `MvIIIEClassifier`."""
        return {
            **self.model_dump(include={"learner", "search", "device", "oversample"}),
            "class_weight": "balanced" if self.balance_classes else None,
            "random_state": self.seed,
        }


class Contribution(Value):
    """`rows` are those behind the boxes. It is None where a row may be in several boxes.

    Of tallies, `en_boxes` and `in_boxes` are the numbers of noisy counts, and `min_group` is 0.
    """

    owner: str
    encoding: Encoding
    digest: str
    en_boxes: int
    in_boxes: int
    min_group: int
    label_sets: int = 0
    rows: int | None = None


class LabelSummary(Value):
    """What came of merging a job's label sets. proto/inpp/v1/labels.proto explains each count."""

    records: int
    unlabelled: int
    randomised: int
    matched: int
    unmatched: int
    contradictions: int
    narrowed: int
    labellers: tuple[str, ...]
    warnings: tuple[str, ...]


class Card(Value):
    """`stage` is 1 or 2. `personalised_by` names the owner whose raw rows tuned it further.

    `rarer_class` is that of two which had fewer records, where exact labels were released.
    `privacy` is what each owner that has a budget had said of it, when the model was made.
    `software` has the versions of inpp and of the libraries that fit models, at the server.
    """

    model: str
    study: str
    stage: int
    created: str
    training: Training
    contributions: tuple[Contribution, ...]
    fit: FitReport
    labels: LabelSummary | None = None
    federation: FederationReport | None = None
    personalised_by: str | None = None
    rarer_class: str | None = None
    tallies: TallyReport | None = None
    privacy: dict[str, Spending] = Field(default_factory=dict)
    software: dict[str, str] = Field(default_factory=dict)

    @property
    def title(self) -> str:
        """The model's id, with the name of its analysis if it has one."""
        return f"{self.model} ({self.training.name})" if self.training.name else self.model
