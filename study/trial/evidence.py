"""A simulation's summaries and validation, asked for as its operator would."""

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
from inpp.study import description, study_report, validation
from inpp.study.answers import cost_of
from inpp.study.description import DescriptionResult
from inpp.study.destinations.kinds import Kind
from inpp.study.options.local import Simulate
from inpp.study.options.operator import (
    Describe,
    Question,
    Validate,
)
from inpp.study.plans.results import PlanResult
from inpp.study.results import Notes
from inpp.study.trial.labels import Labelling
from inpp.study.validation import ValidationResult
from inpp.tables import Schema
from inpp.tables.existing_scores import NEEDS_AN_EVENT, ExistingScore
from inpp.tables.guarantee import Guarantee
from inpp.tables.wording import option

REPORT_FILE = "report.html"

_ANSWER_SECONDS = 600


def outputs_of(options: Simulate) -> dict[str, Kind]:
    """List the files that a simulation's questions add to its folder."""
    if not options.questions:
        return {}
    outputs = description.OUTPUTS | {REPORT_FILE: study_report.REPORT}
    return outputs | validation.OUTPUTS if options.validates else outputs


@dataclass
class TrialEvidence:
    """The sites' answers. `fields` go into the result, and `parts` after its text."""

    description: DescriptionResult | None = None
    validation: ValidationResult | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)


def check_validation(training: Training, labelling: Labelling, owners: int) -> None:
    if owners < 2:
        raise InputError("--validate leaves each site out in turn, so it needs two or more owners.")
    if labelling.terms.hidden:
        raise InputError(
            "Owners that hide their labels score no model. Use --describe, not --validate."
        )
    if training.federation and training.federation.guarantee:
        raise InputError(
            "A private federated model is validated only at sites that did not train, and a "
            "simulation has none. Use --describe in place of --validate, or leave out --mode."
        )


def check_score(name: str, schema: Schema, notes: Notes) -> None:
    """Refuse a column that the sites could not compare, before anything is trained."""
    score = ExistingScore.named(name, schema).column.name
    if schema.event is None and len(schema.classes) > 2:
        raise InputError(NEEDS_AN_EVENT, code="score-needs-event")
    if score in schema.names:
        notes.add(
            f"{score!r} is also a predictor. To keep it out, pass {option('outcome', score)}."
        )


def cap_with_answers(training: Guarantee, answers: int) -> float:
    """Give the least ε, rounded up, that pays for training and so many answers besides."""
    rho = rho_of(training) + answers * rho_of(cost_of(Question()))
    return round(epsilon_of(rho, training.delta) + 0.01, 2)


def gather(
    operator: OperatorClient, home: Path, options: Simulate, progress: Progress, notes: Notes
) -> TrialEvidence:
    """Ask the questions. There is a model by now, so one that no site answers is only noted."""
    found = TrialEvidence()
    asked: dict[str, Any] = {"wait_seconds": _ANSWER_SECONDS, "out": options.out, "overwrite": True}
    if options.questions:
        try:
            step = part_of(progress, "Describing", 0, 0.1)
            table_1 = Describe(by_outcome=options.by_outcome, progress=step, **asked)
            found.description = description.describe(operator, home, table_1)
            found.parts = ["", *found.description.parts]
        except InppError as error:
            notes.add(str(error))
    if options.validates:
        try:
            step = part_of(progress, "Validating", 0.1, 1)
            wanted = Validate(compare=options.compare, progress=step, **asked)
            found.validation = validation.validate(operator, home, wanted)
            found.parts = ["", *found.validation.parts]  # both would fill several screens
        except InppError as error:
            notes.add(str(error))
        found.fields = _validated(operator, options)
    return found


def of_plan(operator: OperatorClient, options: Simulate, done: PlanResult) -> TrialEvidence:
    """Give the answers that a plan has had."""
    fields = _validated(operator, options) if done.validation else {}
    return TrialEvidence(done.description, done.validation, fields)


def _validated(operator: OperatorClient, options: Simulate) -> dict[str, Any]:
    figures = operator.evidence.validation()
    if options.out and figures:
        _add_to_card(operator, figures, Path(options.out))
    return validation.trial_fields(figures)


def _add_to_card(operator: OperatorClient, figures: Validation, out: Path) -> None:
    """Write the card again, since it was written before anyone had validated the model."""
    from inpp.reports.card import write_card

    record = next(each for each in operator.status().models if each.id == figures.model)
    write_card(out / "model.html", Bundle.load(out / "model.inpp"), record, figures)
