"""What a steward must decide on, in two or three sentences and one table."""

from typing import NamedTuple

from inpp.disclosures.boxes.owner.assessment import Assessment
from inpp.privacy.risk import Risk
from inpp.storage.errors import quoted
from inpp.tables.estimates import Estimate

_OFTEN = 0.75


class Figure(NamedTuple):
    """A line of the table of risks. `name` is its key in the JSON report."""

    name: str
    title: str
    estimate: Estimate
    comparison: str


def headline(assessment: Assessment) -> str:
    """Sum up the risk in two or three sentences."""
    risk = assessment.risk
    if risk is None:
        return (
            "The risk could not be measured, since there are too few people to keep some out of a "
            "simulated release. Treat it as high."
        )
    known, label = assessment.known, assessment.label
    facts = f"a person's {quoted(known)}" if known else "a person's values in this table"
    told = f"can {how_often(risk)} tell that they took part, and recognises {in_ten(risk.caught)}"
    if risk.membership.low <= 0.5:
        told = "was not shown to tell, better than by chance, that they took part"
    said = f"Someone who knows {facts} {told}."
    if risk.label_inference and (assessment.labels.hidden or not risk.label):
        return (
            f"{said} Although {label!r} is hidden, whoever finds a person's set guesses it for "
            f"{in_ten(risk.label_inference.best)} (without the release, "
            f"{in_ten(risk.label_inference.without_release)})."
        )
    if not risk.label or label in (known or ()):
        return said
    said += " An attacker who knows who took part would learn "
    without = f"Without the release, a guess is right for {in_ten(risk.label.without_release)}."
    if risk.class_certain.value == 1:
        return f"{said}every person's {label!r}. {without}"
    return (
        f"{said}the {label!r} of {in_ten(risk.class_certain)} for certain, and guess it right for "
        f"{in_ten(risk.label.members)}. {without}"
    )


def figures_of(risk: Risk) -> list[Figure]:
    def of_controls(estimate: Estimate) -> str:
        return f"{estimate.value:.0%} for others"

    rows = [
        ("membership", "Taking part is told apart", "50% by a coin toss"),
        ("caught", "Recognised as taking part", "5% of others, wrongly"),
        ("box_found", "The person's box is found", "-"),
        ("linkage", "Their own row is picked out", f"{risk.linkage_by_chance:.1%} by chance"),
        ("class_certain", "Their class is certain", of_controls(risk.class_certain_controls)),
        ("singling_out", "A box singles one person out", of_controls(risk.singling_out_controls)),
    ]
    figures = [Figure(name, title, getattr(risk, name), other) for name, title, other in rows]
    if label := risk.label:
        guessed = Figure(
            "label", "Their class is guessed", label.members, of_controls(label.controls)
        )
        figures.insert(-1, guessed)
    if inference := risk.label_inference:
        blind = f"{inference.without_release.value:.0%} without the release"
        figures.insert(
            -1, Figure("label_inferred", "A hidden class is inferred", inference.best, blind)
        )
    return figures


def how_often(risk: Risk) -> str:
    return "often" if risk.membership.value >= _OFTEN else "sometimes"


def in_ten(share: Estimate) -> str:
    """Put a share in words. Rounding never turns some into none, or most into all.

    >>> [in_ten(Estimate(value=v, low=0, high=1)) for v in (0, 0.01, 0.62, 0.97)]
    ['none', 'fewer than 1 in 20', '6 in 10', 'nearly all']
    """
    if share.value <= 0.05:
        return "fewer than 1 in 20" if share.value else "none"
    if share.value >= 0.95:
        return "nearly all" if share.value < 1 else "all"
    return f"{round(10 * share.value)} in 10"
