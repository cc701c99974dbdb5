"""A request for tallies, in a steward's words: on a page, in JSON and in a terminal."""

import json
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from inpp.disclosures.guarantee import describe_schema
from inpp.disclosures.tallies.owner.assessment import TallyAssessment
from inpp.rendering import plots
from inpp.rendering.html import render_page
from inpp.storage.errors import plural, quoted
from inpp.tables.tallies.layout import SECOND_SHARE

THROWAWAY = (
    "tallies.csv is a throwaway draw, of the noise that a release would get. It was not charged to "
    "any budget, so it must not be shared: beside a release it would weaken the guarantee."
)


class Finding(NamedTuple):
    question: str
    answer: str
    detail: str


def findings_of(found: TallyAssessment) -> list[Finding]:
    unit = "person" if found.has_person_column else "row"
    return [
        _what_leaves(found),
        Finding(
            "What is promised?",
            f"Whether or not any one {unit} is in the table, all that leaves is about as likely.",
            f"With ε = {found.spent:.3g}, no outcome becomes more than {_factor(found.spent)} "
            f"times as likely, apart from a chance of δ = {found.delta:g}. That holds whatever an "
            "attacker knows, even every other record."
            + " Without --person-column, someone with several rows spends that for each."
            * (not found.has_person_column),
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


def request_page(
    found: TallyAssessment,
    *,
    is_preview: bool = False,
    has_counts: bool = False,
    changes: Sequence[str] = (),
) -> str:
    return render_page(
        "privacy/request.html",
        found=found,
        changes=changes,
        findings=findings_of(found),
        is_preview=is_preview,
        throwaway=THROWAWAY if has_counts else "",
        plot=found.sweep and plots.draw(lambda axes: _paint_sweep(axes, found), height=3.4),
    )


def request_fields(found: TallyAssessment) -> dict[str, Any]:
    bound = dict.fromkeys(("value", "low", "high"), found.best_auc)
    of_boxes = dict.fromkeys(("box_found", "class_certain", "singling_out"))
    return found.model_dump(mode="json") | {
        "record_epsilon": found.encoding.record_epsilon,
        "min_group": None,
        "risk": {"membership": bound, **of_boxes},
        "findings": [finding._asdict() for finding in findings_of(found)],
    }


def request_files(found: TallyAssessment, page: str) -> dict[str, str]:
    return {"report.json": json.dumps(request_fields(found), indent=2), "report.html": page}


def describe_request(out: Path | None, found: TallyAssessment) -> list[str]:
    lines = []
    for question, *sentences in findings_of(found):
        text = textwrap.wrap(" ".join(sentences), 94, break_on_hyphens=False)
        lines += ["", question, *(f"  {line}" for line in text)]
    warnings = (f"Warning: {each}" for each in (*found.size_warnings, *found.budget_warnings))
    return [*lines, "", *warnings, *([f"The report is {out / 'report.html'}."] if out else [])]


def _what_leaves(found: TallyAssessment) -> Finding:
    if not found.is_drawn:
        detail = "They are the very numbers that were drawn before, so they tell nothing new."
        return Finding("What leaves?", f"{found.tallies:,} noisy counts.", detail)
    people = plural(found.people, *(("person", "people") if found.has_person_column else ("row",)))
    return Finding(
        "What leaves?",
        f"No row and no box: only {found.tallies:,} noisy counts of {people}, later a few more.",
        "First, for each column, how many of each class are in each range or category, or have a "
        f"gap. Each count gets noise with a standard deviation of {found.noise:.1f}. Second, once "
        "the study has its Model 1, how many of each class are in six ranges of its score, and "
        "sums that show which columns go together, with noise too. One approval covers both."
        + f" These columns count as gaps throughout: {quoted(found.hidden)}."
        * bool(found.hidden),
    )


def _cost(found: TallyAssessment) -> Finding:
    if not found.is_drawn:
        answer = "Nothing more for what was drawn."
        detail = "The second step is charged when it is drawn, unless it has been."
    else:
        answer = f"{found.cost}, of which the second step takes {SECOND_SHARE:.0%}."
        detail = f"These people have spent ε = {found.spent_before:.3g}, and will have spent "
        detail += f"{found.spent:.3g}."
    if found.cap is None:
        detail += " The policy sets no `record_epsilon`, so nothing caps what may leave later."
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


def _paint_sweep(axes: Axes, found: TallyAssessment) -> None:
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
