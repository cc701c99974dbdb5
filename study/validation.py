"""`compute validate`: a model's figures at sites that it never saw."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inpp.disclosures.summaries.wording import describe_absent
from inpp.disclosures.validation import wording as words
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.progress import Progress, part_of
from inpp.parties.computation.evidence.requests import ValidationRequest
from inpp.parties.computation.operator_client import OperatorClient
from inpp.protocol.messages import read_value
from inpp.rendering.html import page_of
from inpp.rendering.text import Part
from inpp.reports.evidence.documents import validation_document
from inpp.storage.files import write_atomically
from inpp.study import waiting
from inpp.study.destinations import check_outputs, kinds
from inpp.study.results import Figures, OnNote
from inpp.tables.guarantee import Guarantee

OUTPUTS = {
    "validation.html": kinds.page("a validation", "Validation of "),
    "validation.csv": kinds.csv_table("a validation", words.CSV_HEADER),
    "validation.json": kinds.json_object("a validation", "model", "observed_expected", "absent"),
}


@dataclass(frozen=True, eq=False, repr=False)
class ValidationResult(Figures):
    """While it is `waiting_for` some sites, `next` is the command that takes their answers in."""

    _FIGURES = "validation"
    validation: Validation
    next: str | None


def validate(
    client: OperatorClient,
    progress: Progress,
    *,
    cost: Guarantee,
    wait_seconds: float,
    model: str = "",
    groups: int = 0,
    positive: str = "",
    again: Callable[[str], str] = "inpp compute validate {}".format,
    out: Path | None = None,
    overwrite: bool = False,
    on_note: OnNote | None = None,
) -> ValidationResult:
    """`again` spells the command that asks the same of a model."""
    if out:
        check_outputs({out / name: kind for name, kind in OUTPUTS.items()}, overwrite=overwrite)
    job = client.evidence.submit(model, groups, positive, cost)
    if on_note:
        on_note(
            f"Queued job {job.id}. It goes on if you leave; `inpp compute cancel {job.id}` ends it."
        )
    done = client.follow(job, part_of(progress, "", 0, 0.95))
    wanted = read_value(ValidationRequest, done.validation, "The job")
    model, last = wanted.model, part_of(progress, "", 0.95, 1)
    client.evidence.await_answers("validate", model, wait_seconds, last, wanted.terms)
    found = client.evidence.validation(model, wanted.terms)
    assert found is not None
    reasons, summary = describe_absent(found.absent), found.model_dump(mode="json")
    parts: list[Part] = [f"Asked the sites to score {model}. No figures have come yet.", *reasons]
    document = validation_document(found)
    if found.sites:
        parts = document.parts
    else:
        waiting.require_hope(words.describe_subject(found), reasons, found.waiting_for)
    parts += waiting.describe_wait(found.waiting_for, again(model))
    files = []
    if out and found.sites:
        texts = page_of(document), words.validation_csv(found), json.dumps(summary, indent=2)
        for name, text in zip(OUTPUTS, texts, strict=True):
            write_atomically(out / name, text)
            files.append(str(out / name))
        parts.append(f"Wrote {', '.join(files)}.")
    next_ = again(model) if found.waiting_for else None
    fields = summary | {"job": job.id, "files": files, "next": next_}
    return ValidationResult(fields, parts, (), found, next_)


def trial_fields(found: Validation | None) -> dict[str, Any]:
    """For a trial's result. A site that gave no figure has only its name and the reason."""
    if found is None:
        return {"validation": [], "validation_pooled": None}
    figures = words.FIGURES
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
        "validation_pooled": found.model_dump(include={*figures, "withheld"}),
    }
