"""`compute describe`: who is in the study, by site and overall."""

import json
from dataclasses import dataclass
from pathlib import Path

from inpp.models.evaluation.sites.description import Description
from inpp.models.progress import Progress
from inpp.parties.computation.operator_client import OperatorClient
from inpp.reports.evidence import description as words
from inpp.reports.text import Part
from inpp.storage.errors import InppError
from inpp.storage.files import write_atomically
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
    _FIGURES = "description"
    description: Description


def cost_of(record_epsilon: float | None, delta: float | None) -> Guarantee:
    return Guarantee.of(ANSWER_EPSILON if record_epsilon is None else record_epsilon, delta)


def describe(
    client: OperatorClient,
    progress: Progress,
    *,
    cost: Guarantee,
    wait_seconds: float,
    out: Path | None = None,
    overwrite: bool = False,
) -> DescriptionResult:
    if out:
        check_outputs({out / name: kind for name, kind in OUTPUTS.items()}, overwrite=overwrite)
    client.evidence.ask_for_summaries(cost)
    is_open = client.evidence.await_answers("describe", "", wait_seconds, progress)
    found = client.evidence.description()
    assert found is not None
    absent = words.describe_absent(found.absent) + [words.ASK_AGAIN] * is_open
    if not found.sites:
        raise InppError("\n".join(["No site has sent a summary.", *absent]))
    summary = found.model_dump(mode="json")
    parts: list[Part] = [
        words.describe_size(found),
        words.overall_grid(found),
        *words.describe_method(found),
        words.outcome_grid(found),
        words.describe_differences(found),
        words.difference_grid(found),
        *absent,
    ]
    files = []
    if out:
        from inpp.reports.evidence.pages import description_page  # loads matplotlib

        texts = description_page(found), words.description_csv(found), json.dumps(summary, indent=2)
        for name, text in zip(OUTPUTS, texts, strict=True):
            write_atomically(out / name, text)
            files.append(str(out / name))
        parts.append(f"Wrote {', '.join(files)}, with each site's figures.")
    return DescriptionResult(summary | {"files": files}, parts, (), found)
