"""`compute describe`: who is in the study, by site and overall."""

from dataclasses import dataclass
from pathlib import Path

from inpp.disclosures.summaries import wording as words
from inpp.disclosures.summaries.server.description import Description
from inpp.models.progress import part_of
from inpp.parties.computation.operator_client import OperatorClient
from inpp.reports.evidence.documents import description_document
from inpp.study.answers import Answers, cost_of
from inpp.study.destinations import kinds
from inpp.study.options.operator import (
    Describe,
)
from inpp.study.results import Figures

OUTPUTS = {
    "description.html": kinds.page("a description of a study", "Who is in the study"),
    "description.csv": kinds.csv_table("a description of a study", words.CSV_HEADER),
    "description.json": kinds.json_object("a description of a study", "outcome", "differences"),
}


@dataclass(frozen=True, eq=False, repr=False)
class DescriptionResult(Figures):
    """Table 1. While it is `waiting_for` sites, `next` is the command that fetches the rest."""

    _FIGURES = "description"
    description: Description
    next: str | None


def describe(client: OperatorClient, home: Path, options: Describe) -> DescriptionResult:
    cost, answers = cost_of(options), Answers(options, home, OUTPUTS)
    terms = client.evidence.ask("describe", cost, options.by_outcome)
    progress = part_of(options.progress, "", 0, 1)
    client.evidence.await_answers("describe", "", options.wait_seconds, progress, terms)
    found = client.evidence.description(terms)
    assert found is not None
    summary, parts = answers.report(
        found,
        description_document(found, options.by_outcome),
        words.description_csv(found) if found.sites else "",
        command=["describe"],
        if_none="No site has sent a summary.",
    )
    return DescriptionResult(summary, parts, (), found, summary["next"])
