"""What a release of boxes holds, who sees it, and what is promised of it."""

from collections.abc import Iterator

from inpp.disclosures.boxes.owner.assessment import Assessment
from inpp.disclosures.boxes.wording.findings import promise
from inpp.rendering.blocks import Beside, Block, Items, Section
from inpp.rendering.figures import Grid


def contents(assessment: Assessment) -> Iterator[Block]:
    """Count what the release holds, and say what else the policy lets be sent."""
    rows, shape, blank = assessment.rows, assessment.shape, assessment.safeguards.never_release
    grid = Grid([])
    shown = [width.column for width in shape.widths if width.column not in blank]
    grid.add("Columns in the boxes", ", ".join(shown) or "None")
    if blank:
        grid.add("Left blank", ", ".join(blank))
    grid.add("The class", f"{assessment.label}, as {assessment.labels}")
    people = f", of {assessment.people:,} people" if assessment.people else ""
    grid.add("Records in the table", f"{rows.rows:,}{people}")
    new = f", of which {rows.new:,} for the first time" if rows.new != rows.released else ""
    grid.add("Released in boxes", f"{rows.released:,}{new}")
    for title, number in (
        ("Held out, to score models on", rows.held_out),
        ("Withheld, for want of a group", rows.withheld),
        ("Kept back, of people grouped before", rows.later),
        ("In boxes that are no longer sent", rows.left_out),
        ("Waiting for your word", rows.waiting),
    ):
        if number:
            grid.add(title, f"{number:,}")
    grid.add("Coarse boxes (first upload)", f"{shape.en_boxes:,}")
    grid.add("Fine boxes (second upload)", f"{shape.in_boxes:,}")
    yield grid
    if further := " ".join(_further(assessment)):
        yield (
            "The policy, as it stood when this page was written, allows more to be sent, which "
            f"this page does not measure. {further}"
        )


def _further(assessment: Assessment) -> Iterator[str]:
    policy = assessment.policy
    if policy.allows_scoring and policy.max_scores and assessment.rows.held_out:
        yield f"For up to {policy.max_scores} models: totals of how they do on held-out records."
    if policy.federated:
        rows = "exact rows" if policy.federated_rows == "exact" else "boxes"
        masks = ", which may be unmasked" if policy.plain_updates else ""
        yield f"In federated runs: model updates trained on {rows}{masks}."
    if policy.allows_regression:
        yield "In pooled regressions: sums over exact rows, without noise."


def audience(assessment: Assessment) -> Section:
    """Say who sees what."""
    address = f" at {assessment.recipient.address}" if assessment.recipient else ""
    grid = Grid([])
    grid.add(
        f"The study's server{address}, and its operator",
        "Every box, and which owner sent it. It is trusted to follow the protocol, and assumed to "
        "study all that it receives. It stores the release without encryption.",
    )
    grid.add(
        "Analysts and other owners",
        "The trained models. A support vector machine contains some of the boxes, and any model "
        "may have memorised some of what it learned.",
    )
    grid.add(
        "Anyone on the network",
        "Who sends, when, and how much. The content travels under mutual TLS.",
    )
    return Section("Who sees it", [grid])


def promises(assessment: Assessment) -> Section:
    """Set what is promised beside what is not."""
    promised = Section("Promised", [Items([*_promised(assessment)])])
    not_promised = Section("Not promised", [Items([*_not_promised(assessment)])])
    return Section("What is promised, and what is not", [Beside([promised, not_promised])])


def _promised(assessment: Assessment) -> Iterator[str]:
    if assessment.encoding.preset.is_grouped:
        yield promise(assessment)
        yield (
            "A record is grouped once, so later releases cannot narrow it down to less than its "
            "group."
        )
    else:
        yield "Only ranges are sent."
    for name, least in assessment.safeguards.sensitive.items():
        yield f"Every group holds at least {least} distinct values of {name}."
    if epsilon := assessment.labels.epsilon:
        yield f"Each record's label has differential privacy, with epsilon = {epsilon:g}."
    elif assessment.labels.hidden:
        yield "Each record's set leaves at least two classes open."
    yield "Only what the owner's policy allows is sent, and its signed ledger records that first."
    yield (
        "The owner can withdraw, or erase a person. The server then deletes the release, or every "
        "box that stood for them."
    )


def _not_promised(assessment: Assessment) -> Iterator[str]:
    labels = assessment.labels
    limit = (
        "epsilon covers only the labels" if labels.epsilon else "this is not differential privacy"
    )
    yield f"Anonymity in law. Ranges are not encryption, and {limit}."
    if not assessment.encoding.preset.is_grouped:
        yield "That anyone is hidden in a group: some boxes stand for one record."
    elif assessment.by_rows or not assessment.people:
        yield "Anything about a person who has several rows."
    yield "Hiding that a known person took part."
    yield f"Hiding a value{'' if labels.hidden else ', or a class,'} that a whole group shares."
    yield (
        "That a server which kept a copy forgets it or cannot see which box went, or that models "
        "already fetched forget."
    )
