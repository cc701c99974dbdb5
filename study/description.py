"""`compute describe`: who is in the study, by site and overall."""

import json
from dataclasses import dataclass
from pathlib import Path

from inpp.disclosures.summaries import wording as words
from inpp.disclosures.summaries.server.description import Description
from inpp.models.progress import Progress
from inpp.parties.computation.operator_client import OperatorClient
from inpp.rendering.html import page_of
from inpp.rendering.text import Part
from inpp.reports.evidence.documents import description_document
from inpp.storage.files import write_atomically
from inpp.study import waiting
from inpp.study.destinations import check_outputs, kinds
from inpp.study.results import Figures
from inpp.tables.answers import ANSWER_EPSILON
from inpp.tables.guarantee import Guarantee

OUTPUTS = {
    "description.html": kinds.page("a description of a study", "Who is in the study"),
    "description.csv": kinds.csv_table("a description of a study", words.CSV_HEADER),
    "description.json": kinds.json_object("a description of a study", "outcome", "differences"),
}


@dataclass(frozen=True, eq=False, repr=False)
class DescriptionResult(Figures):
    """While it is `waiting_for` some sites, `next` is the command that takes their answers in."""

    _FIGURES = "description"
    description: Description
    next: str | None


def cost_of(record_epsilon: float | None, delta: float | None) -> Guarantee:
    return Guarantee.of(ANSWER_EPSILON if record_epsilon is None else record_epsilon, delta)


def describe(
    client: OperatorClient,
    progress: Progress,
    *,
    cost: Guarantee,
    wait_seconds: float,
    by_outcome: bool = False,
    again: str = "inpp compute describe",
    out: Path | None = None,
    overwrite: bool = False,
) -> DescriptionResult:
    if out:
        check_outputs({out / name: kind for name, kind in OUTPUTS.items()}, overwrite=overwrite)
    terms = client.evidence.ask("describe", cost, by_outcome)
    client.evidence.await_answers("describe", "", wait_seconds, progress, terms)
    found = client.evidence.description(terms)
    assert found is not None
    reasons, summary = words.describe_absent(found.absent), found.model_dump(mode="json")
    parts: list[Part] = ["Asked the sites for their summaries. None has come yet.", *reasons]
    document = description_document(found, by_outcome)
    if found.sites:
        parts = document.parts
    else:
        waiting.require_hope("No site has sent a summary.", reasons, found.waiting_for)
    parts += waiting.describe_wait(found.waiting_for, again)
    files = []
    if out and found.sites:
        texts = page_of(document), words.description_csv(found), json.dumps(summary, indent=2)
        for name, text in zip(OUTPUTS, texts, strict=True):
            write_atomically(out / name, text)
            files.append(str(out / name))
        parts.append(f"Wrote {', '.join(files)}, with each site's figures.")
    next_ = again if found.waiting_for else None
    return DescriptionResult(summary | {"files": files, "next": next_}, parts, (), found, next_)
