"""A request for tallies, in a steward's words: on a page, in JSON and in a terminal."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inpp.disclosures.guarantee import describe_schema
from inpp.disclosures.tallies.owner.assessment import TallyAssessment
from inpp.rendering import plots
from inpp.rendering.blocks import Block, Document, Finding, Items, Picture, Section
from inpp.rendering.html import page_of
from inpp.rendering.text import lines_of
from inpp.storage.errors import plural, quoted
from inpp.storage.notes import Note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

THROWAWAY = Note(
    "tallies.csv is a throwaway draw, of the noise that a release would get. It was not charged to "
    "any budget, so it must not be shared: beside a release it would weaken the guarantee.",
    "throwaway-counts",
)
_OF_OUTCOME = {
    "time": (
        " The two classes are those with the event by the horizon, and the others, who count for "
        "the part of it that they were followed. Both uploads also have noisy counts of events "
        "and of censored people in each range of time. No exact time and no date is sent."
    ),
    "measured": (
        " The two classes are the lower and the upper values of the measurement, and a middle "
        "value counts partly in each. The first upload also has a noisy count of each range of "
        "the measurement. No exact value is sent."
    ),
}
_SWEEP = (
    "Scores from this table's tallies, with simulated noise, on the third of its people who were "
    "kept out, in the mean of three such splits. Further sites bring more people and more noise; "
    "here they only thin the noise, so real ones usually do better."
)


def review_document(
    found: TallyAssessment,
    *,
    is_preview: bool = False,
    has_counts: bool = False,
    changes: Sequence[str] = (),
) -> Document:
    """Give all that a steward reads before answering a request for tallies."""
    blocks: list[Block] = []
    if not is_preview:
        blocks.append(
            f"The study {found.study!r} asks for noisy counts ({found.encoding}), in request "
            f"{found.digest[:12]}. No noise is drawn until you approve, so that nobody can choose "
            "among draws."
        )
    if has_counts:
        blocks.append(THROWAWAY)
    blocks += [Note(warning, "table-size") for warning in found.size_warnings]
    blocks += [Note(warning, "budget") for warning in found.budget_warnings]
    blocks += _findings(found)
    if changes:
        blocks.append(Section("What has changed since the last approval", [Items(changes)]))
    if found.sweep:
        plot = partial(plots.draw, lambda axes: _paint_sweep(axes, found), height=3.4)
        blocks.append(Section("What ε buys", [Picture(plot, "Expected AUROC against ε"), _SWEEP]))
    if found.notes:
        blocks.append(Section("Notes on the table", [Items(found.notes)]))
    return Document("What this release gives away", blocks)


def request_page(found: TallyAssessment, **options: Any) -> str:
    """Render the review as a page. `options` are those of `review_document`."""
    return page_of(review_document(found, **options))


def request_fields(found: TallyAssessment) -> dict[str, Any]:
    bound = dict.fromkeys(("value", "low", "high"), found.best_auc)
    of_boxes = dict.fromkeys(("box_found", "class_certain", "singling_out"))
    return found.model_dump(mode="json") | {
        "record_epsilon": found.encoding.record_epsilon,
        "min_group": None,
        "risk": {"membership": bound, **of_boxes},
        "findings": [asdict(finding) for finding in _findings(found)],
    }


def request_files(found: TallyAssessment, page: str) -> dict[str, str]:
    return {"report.json": json.dumps(request_fields(found), indent=2), "report.html": page}


def describe_request(out: Path | None, found: TallyAssessment) -> list[str]:
    """Give the review's findings and warnings as lines for a terminal."""
    blocks = review_document(found).blocks
    lines = ["", *lines_of(block for block in blocks if isinstance(block, Finding)), ""]
    lines += [f"Warning: {block}" for block in blocks if isinstance(block, Note)]
    if out:
        lines.append(f"The report is {out / 'report.html'}.")
    return lines


def _findings(found: TallyAssessment) -> list[Finding]:
    unit = "person" if found.has_person_column else "row"
    promise = (
        f"With ε = {found.spent:.3g}, no outcome becomes more than {_factor(found.spent)} "
        f"times as likely, apart from a chance of δ = {found.delta:g}. That holds whatever an "
        "attacker knows, even every other record."
    )
    if not found.has_person_column:
        promise += " Without --person-column, someone with several rows spends that for each."
    return [
        _what_is_sent(found),
        Finding(
            "What is promised?",
            f"Whether or not any one {unit} is in the table, all that is sent is about as likely.",
            promise,
        ),
        Finding(
            "Can someone tell that a person took part?",
            f"The best AUC that any attacker can reach is {found.best_auc:.2f}.",
            f"Shown one {unit} who took part and one who did not, nobody picks the right one more "
            f"than {found.best_auc:.0%} of the time. A coin toss is 50%. This is a proven limit, "
            "and not the result of one attack.",
        ),
        _cost(found),
        Finding("What is not covered?", *_not_covered(found)),
    ]


def _what_is_sent(found: TallyAssessment) -> Finding:
    figures = f"{found.tallies:,} noisy counts, and then {found.sums:,} noisy sums"
    if not found.is_drawn:
        detail = "What was drawn before is sent as the very same numbers, which tell nothing new."
        return Finding("What is sent?", f"{figures}.", detail)
    people = plural(found.people, *(("person", "people") if found.has_person_column else ("row",)))
    detail = (
        "The first upload counts, for each column, how many of each class are in each range or "
        "category, or have a missing value. Each count gets noise with a standard deviation of "
        f"{found.noise:.1f}. The second follows when the study trains. It has each class's sums "
        "of each column and of products of two columns, and counts in six ranges of a first "
        "score, all with noise too. One approval covers both."
    )
    detail += _OF_OUTCOME.get(found.outcome, "")
    if found.hidden:
        detail += f" These columns count as missing throughout: {quoted(found.hidden)}."
    return Finding("What is sent?", f"No row and no box of {people}: only {figures}.", detail)


def _cost(found: TallyAssessment) -> Finding:
    if not found.is_drawn:
        answer = "Nothing more for what was drawn."
        detail = "The second upload is charged when it is drawn, unless it has been."
    else:
        answer = f"{found.cost}, of which the second upload takes {found.second_share:.0%}."
        detail = f"These people have spent ε = {found.spent_before:.3g}, and will have spent "
        detail += f"{found.spent:.3g}."
    if found.cap is None:
        detail += " The policy sets no `record_epsilon`, so nothing caps what may be sent later."
    elif found.left:
        detail += f" Under the cap of {found.cap:g}, a request of {found.left:.3g} then still fits."
    else:
        detail += f" That uses up the cap of {found.cap:g}."
    return Finding("What does it cost?", answer, detail)


def _not_covered(found: TallyAssessment) -> tuple[str, str]:
    details = describe_schema(found.schema_drafted, declared=found.is_schema_declared)
    if found.outside:
        details.append(f"This home has already sent, without noise: {', '.join(found.outside)}.")
    details.append("Someone whom two owners hold spends at both.")
    return "When, and whether, this home sends; and what is true of many people.", " ".join(details)


def _factor(epsilon: float) -> str:
    return f"{math.exp(epsilon):,.1f}" if epsilon < 14 else f"e^{epsilon:.0f}"


def _paint_sweep(axes: "Axes", found: TallyAssessment) -> None:
    epsilons, points = [point.epsilon for point in found.sweep], found.sweep
    together = f"with {points[0].sites - 1} more sites like this one"
    axes.plot(epsilons, [p.together for p in points], "o-", color=plots.BLUE, label=together)
    axes.plot(epsilons, [p.alone for p in points], "s-", color=plots.GREY, label="this table alone")
    attacker = [p.best_auc for p in points]
    axes.plot(epsilons, attacker, "--", color=plots.ORANGE, label="the best attacker's AUC")
    axes.set(xscale="log", xlabel="ε", ylabel="expected AUROC", ylim=(0.45, 1))
    axes.set_xticks(epsilons, [f"{epsilon:g}" for epsilon in epsilons])
    axes.minorticks_off()
    plots.legend_above(axes)
