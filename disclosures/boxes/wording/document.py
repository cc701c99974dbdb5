"""The risk report of a release of boxes, which can go into an ethics application as it is."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from inpp.disclosures.boxes.owner.assessment import Assessment
from inpp.disclosures.boxes.wording import measurements, terms
from inpp.disclosures.boxes.wording.findings import risk_findings, what_is_sent
from inpp.disclosures.boxes.wording.summary import figures_of, headline
from inpp.privacy.risk import Risk
from inpp.privacy.risk.ceilings import above_ceilings, describe_excess
from inpp.rendering.blocks import (
    Block,
    Document,
    Items,
    Lead,
    OnPage,
    Quiet,
    Section,
    Summary,
)
from inpp.rendering.figures import Cell, Grid, rounded
from inpp.storage.notes import Note

_SETTINGS = (
    "The study's operator sets the size of the smallest group, k, and the share of boxes that are "
    "also sent as finer groups. Your policy limits them with `min_k` and `max_q`, and holds the "
    "other settings. Choose before the first approval: records are grouped only once."
)


def review_document(assessment: Assessment, changes: Sequence[str] = ()) -> Document:
    """Write what a steward reads before approving. `changes` are those since the last approval."""
    to, findings = assessment.recipient, risk_findings(assessment)
    origin = f"From {to.owner} to the study “{to.study}”." if to else "A preview: nothing is sent."
    subtitle = f"{origin} Preset {assessment.encoding}. Release `{assessment.digest[:12]}`."
    colophon = (
        f"Written by inpp {version('inpp')}, which sends this page to no one. It holds names of "
        "columns, counts and shares, and no one's record. The release's SHA-256 is "
        f"`{assessment.digest}`."
    )
    return Document(
        "What this release gives away",
        [
            OnPage([Quiet(subtitle)]),
            Summary("What you are deciding", [*_decision(assessment)]),
            Summary("What has changed since the last approval?", [Items(changes)]),
            OnPage([Section("Check these", [Items(assessment.notes)])]),
            Section(
                "What is sent, and what it risks",
                [what_is_sent(assessment), *findings, OnPage([_SETTINGS] if findings else [])],
            ),
            OnPage(
                [
                    measurements.choice_of_k(assessment.sweep),
                    Section("What the release holds", [*terms.contents(assessment)]),
                    terms.audience(assessment),
                    terms.promises(assessment),
                    measurements.method(assessment),
                    *measurements.columns(assessment),
                    Quiet(colophon),
                ]
            ),
        ],
    )


def _decision(assessment: Assessment) -> Iterator[Block]:
    risk, ceilings = assessment.risk, assessment.policy.ceilings
    yield (
        f"Whether {assessment.rows.released:,} records may be sent as ranges, called boxes, so "
        "that a model can be trained on them with other owners' records. What has been sent cannot "
        "be made secret again."
    )
    yield Lead(headline(assessment))
    if excess := describe_excess(risk, ceilings):
        text = f"{' '.join(excess)} It is sent only if a steward approves it."
        yield Note(text, "above-ceiling")
    yield OnPage([*_assumptions(assessment)])
    if risk:
        legend = Quiet(
            "Brackets give 95% confidence intervals. “Others” are people of the same table who "
            "took no part. What works on them too is knowledge about people in general."
        )
        yield OnPage([_risk_grid(risk, ceilings), legend])


def _assumptions(assessment: Assessment) -> Iterator[str]:
    if assessment.known:
        yield (
            "These figures hold only against someone who knows no more than "
            f"{', '.join(assessment.known)}. Someone who knows more can do better."
        )
    elif assessment.risk:
        yield (
            "This is the worst case, such as a colleague or another hospital that holds the same "
            "values. `inpp preview --known` measures it for a neighbour or an insurer, who knows "
            "less."
        )
    if assessment.by_rows:
        yield Note(
            "Some of these boxes were made before the table had a person column. They count rows, "
            "so a box may stand for one person, and the risk was measured for such boxes.",
            "grouped-by-rows",
        )
    elif not assessment.people:
        yield (
            "Each row was taken for a different person. If a person can have several rows, the "
            "risk is higher than this page says, and a box may stand for one person: name their "
            "column with `--person-column`."
        )


def _risk_grid(risk: Risk, ceilings: dict[str, float]) -> Grid:
    above = above_ceilings(risk, ceilings)
    grid = Grid(["Risk", "Measured", "To compare", *(["Ceiling"] if ceilings else [])])
    for name, title, estimate, comparison in figures_of(risk):
        ceiling = f"{100 * ceilings[name]:g}%" if name in ceilings else ""
        if name in above:
            ceiling += ", exceeded"
        grid.add(title, rounded(estimate), comparison, *([Cell(ceiling)] if ceilings else []))
    return grid
