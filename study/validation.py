"""`compute validate`: a model's figures at sites that it never saw."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inpp.disclosures.validation import wording as words
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.progress import part_of
from inpp.parties.computation.evidence.requests import ValidationRequest
from inpp.parties.computation.operator_client import OperatorClient
from inpp.protocol.messages import read_value
from inpp.reports.evidence.documents import validation_document
from inpp.study.answers import Answers, cost_of
from inpp.study.destinations import kinds
from inpp.study.options.operator import (
    Validate,
)
from inpp.study.results import Figures, describe_queued
from inpp.tables.answers import Subgroup

OUTPUTS = {
    "validation.html": kinds.page("a validation", "Validation of "),
    "validation.csv": kinds.csv_table("a validation", words.CSV_HEADER),
    "validation.json": kinds.json_object("a validation", "model", "observed_expected", "absent"),
}


@dataclass(frozen=True, eq=False, repr=False)
class ValidationResult(Figures):
    """The figures. While it is `waiting_for` sites, `next` is the command that fetches theirs."""

    _FIGURES = "validation"
    validation: Validation
    next: str | None


def validate(client: OperatorClient, home: Path, options: Validate) -> ValidationResult:
    cost, answers, progress = cost_of(options), Answers(options, home, OUTPUTS), options.progress
    subgroups = [Subgroup.of(name, where) for name, where in (options.subgroups or {}).items()]
    asked = options.model, options.groups or 0, options.positive or "", cost
    job = client.evidence.submit(*asked, options.compare or "", subgroups)
    if options.on_note:
        options.on_note(describe_queued(job.id))
    done = client.follow(job, part_of(progress, "", 0, 0.95))
    wanted = read_value(ValidationRequest, done.validation, "The job")
    model, last = wanted.model, part_of(progress, "", 0.95, 1)
    client.evidence.await_answers("validate", model, options.wait_seconds, last, wanted.terms)
    found = client.evidence.validation(model, wanted.terms)
    assert found is not None
    summary, parts = answers.report(
        found,
        validation_document(found),
        words.validation_csv(found) if found.sites else "",
        command=["validate", model],
        if_none=words.describe_subject(found),
    )
    return ValidationResult(summary | {"job": job.id}, parts, (), found, summary["next"])


def trial_fields(found: Validation | None) -> dict[str, Any]:
    """Give a simulation's fields. A site without figures has only its name and the reason."""
    if found is None:
        return {"validation": [], "validation_pooled": None}
    figures = words.figures_of(found.outcome)
    sites = [
        {"name": site.name, "rows": site.rows}
        | {name: (own := getattr(site, name)) and own.value for name in figures}
        for site in found.sites
    ]
    sites += [
        {"name": name, "rows": None, **dict.fromkeys(figures), "reason": reason}
        for name, reason in found.absent.items()
    ]
    return {
        "validation": sites,
        "validation_pooled": found.model_dump(
            include={*figures, "withheld", "curves", "compared", "subgroups"}
        ),
    }
