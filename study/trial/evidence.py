"""A trial's summaries and validation, asked for as its operator would."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inpp.disclosures.validation.server.validation import Validation
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.progress import Progress, part_of
from inpp.parties.computation.operator_client import OperatorClient
from inpp.privacy.noise.cost import epsilon_of, rho_of
from inpp.rendering.text import Part
from inpp.storage.errors import InppError, InputError
from inpp.study import description as describing
from inpp.study import study_report
from inpp.study import validation as validating
from inpp.study.destinations.kinds import Kind
from inpp.study.results import Notes
from inpp.study.trial.labels import Labelling
from inpp.tables.guarantee import Guarantee

REPORT_FILE = "report.html"

_COST = describing.cost_of(None, None)
_ANSWER_SECONDS = 600


@dataclass(frozen=True)
class Questions:
    """What the sites are asked once there is a model. Either also gets the trial a report."""

    describe: bool = False
    validate: bool = False
    by_outcome: bool = False

    def __len__(self) -> int:
        return self.describe + self.validate

    @property
    def outputs(self) -> dict[str, Kind]:
        return {
            **(describing.OUTPUTS if self.describe else {}),
            **(validating.OUTPUTS if self.validate else {}),
            **({REPORT_FILE: study_report.REPORT} if self else {}),
        }


@dataclass
class TrialEvidence:
    """`fields` go into the trial's result, and `parts` after its text."""

    description: describing.DescriptionResult | None = None
    validation: validating.ValidationResult | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)


def check_validation(training: Training, labelling: Labelling, owners: int) -> None:
    if owners < 2:
        raise InputError("--validate leaves each site out in turn, so it needs two or more owners.")
    if labelling.terms.hidden:
        raise InputError(
            "Owners that hide their labels score no model. Use --describe, not --validate."
        )
    if (run := training.federation) and run.model_dump().get("record_epsilon"):
        raise InputError(
            "A private federated model is validated only at sites that did not train, and a trial "
            "has none. Use --describe in place of --validate, or leave out --mode."
        )


def cap_with_answers(training: Guarantee, answers: int) -> float:
    """The least ε, rounded up, that pays for training and so many answers besides."""
    rho = rho_of(training) + answers * rho_of(_COST)
    return round(epsilon_of(rho, training.delta) + 0.01, 2)


def gather(
    operator: OperatorClient,
    questions: Questions,
    out: Path | None,
    progress: Progress,
    notes: Notes,
) -> TrialEvidence:
    """The trial has its model by now, so a question that no site answers is only noted."""
    found, asked = TrialEvidence(), {"cost": _COST, "wait_seconds": _ANSWER_SECONDS}
    options: dict[str, Any] = asked | {"out": out, "overwrite": True}
    if questions.describe:
        try:
            step = part_of(progress, "Describing", 0, 0.1)
            found.description = describing.describe(
                operator, step, by_outcome=questions.by_outcome, **options
            )
            found.parts = ["", *found.description.parts]
        except InppError as error:
            notes.add(str(error))
    if questions.validate:
        try:
            step = part_of(progress, "Validating", 0.1, 1)
            found.validation = validating.validate(operator, step, **options)
            found.parts = ["", *found.validation.parts]  # both would fill several screens
        except InppError as error:
            notes.add(str(error))
        found.fields = validating.trial_fields(validation := operator.evidence.validation())
        if out and validation:
            _add_to_card(operator, validation, out)
    return found


def _add_to_card(operator: OperatorClient, validation: Validation, out: Path) -> None:
    """The card was written when the model was fetched, before anyone had validated it."""
    from inpp.reports.card import write_card  # loads matplotlib

    record = next(each for each in operator.status().models if each.id == validation.model)
    write_card(out / "model.html", Bundle.load(out / "model.inpp"), record, validation)
