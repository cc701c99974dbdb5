"""A validation's curves, its existing score and its subgroups, as sections of a document."""

from collections.abc import Iterator
from functools import partial

from inpp.disclosures.validation import extra_wording, wording
from inpp.disclosures.validation.server.comparison import Comparison
from inpp.disclosures.validation.server.noisy_figures import NOISE
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering.blocks import Block, OnPage, Picture, Quiet, Section
from inpp.reports.scores import benefit
from inpp.reports.scores.curves import calibration_plot
from inpp.storage.errors import plural


def extra_sections(found: Validation) -> Iterator[Block]:
    """Give the sections that the sites' answers allow."""
    yield OnPage([Section("Calibration and decision curves", [*_curves(found)])])
    if found.compared:
        yield Section("Beside the existing score", [*_comparison(found.compared)])
    notes = (line for each in found.subgroups for line in extra_wording.describe_subgroup(each))
    grid = extra_wording.subgroup_grid(found.subgroups)
    yield Section("In subgroups", [grid, Quiet(" ".join(notes))])


def describe_comparison(found: Comparison) -> str:
    """Say in a sentence whether the model ranks people better than the score."""
    if not found.difference:
        return f"The model could not be compared with {found.name!r}. {found.withheld}"
    if difference := wording.overall(found, "difference"):
        return benefit.verdict(found.name, difference)
    return (
        f"The model's AUROC less that of {found.name!r} is {found.difference.value:+.3f}, with too "
        "few sites for a pooled interval."
    )


def _curves(found: Validation) -> Iterator[Block]:
    if not found.curves:
        yield found.no_curves and f"There are no curves. {found.no_curves}"
        return
    points, benefits = found.curves.calibration, found.curves.net_benefit
    said = (
        f"The curves are of the people at {plural(found.curves.sites, 'site')} together. Their "
        "intervals cover chance and any noise, but not how a new site may differ."
    )
    if points:
        line = [each.predicted for each in points], [each.observed for each in points]
        yield Picture(
            partial(calibration_plot, [line]),
            "Calibration curve",
            "People with similar risks, with 95% intervals. Below the dashed line, the model "
            "overstates. A range of risk with too few people is not shown.",
        )
    if found.compared and found.compared.net_benefit:
        yield "The decision curve is below, beside that of the existing score."
    elif not benefits:
        yield f"There is no decision curve. {NOISE}"
    else:
        yield benefit.decision_curve(benefits)
        yield benefit.benefit_grid(benefits)
    yield Quiet(said)


def _comparison(found: Comparison) -> Iterator[Block]:
    yield describe_comparison(found)
    if not found.difference:
        return
    yield extra_wording.comparison_grid(found)
    if found.net_benefit:
        yield benefit.benefit_grid(found.net_benefit)
        yield benefit.decision_curve(found.net_benefit, found.name)
    said = ["Both are judged on the people who have a score."]
    said += benefit.describe_reading(found.name, found.lower_is_riskier, found.is_probability)
    if any(site.is_noisy for site in found.sites):
        said.append(
            "With noise, the two count as erring apart, so a difference's interval is wide. "
            "A higher --record-epsilon narrows it."
        )
    if found.absent:
        said.append(
            f"It lacks {', '.join(found.absent)}, where too few people have a score, or the column "
            "is kept back."
        )
    yield Quiet(" ".join(said))
