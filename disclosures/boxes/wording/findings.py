"""The risk report's questions and answers, for a steward who is no statistician."""

from dataclasses import replace

from inpp.disclosures.boxes.owner.assessment import Assessment
from inpp.disclosures.boxes.wording.summary import how_often
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.risk import Risk
from inpp.privacy.risk.guesses import Guessing
from inpp.privacy.risk.labels import LabelInference
from inpp.rendering.blocks import Finding
from inpp.storage.errors import plural, quoted

_BY_WIDER_BOXES = (
    "To lower it: larger groups, fewer fine boxes, a wider `min_width`, or more columns in "
    "`never_release`."
)


def risk_findings(assessment: Assessment) -> list[Finding]:
    """Answer a question on each risk, unless none could be measured."""
    risk = assessment.risk
    if risk is None:
        return []
    found = [_membership(risk), _box(risk), _singling_out(risk), _guessing(risk)]
    if not assessment.encoding.preset.is_grouped:
        remedy = "To lower it: use the preset balanced or strict, which releases groups."
        found = [replace(finding, remedy=remedy) for finding in found]
    if risk.label_inference:
        found.insert(1, _labels(risk.label_inference, assessment.labels))
    if risk.label and not assessment.labels.hidden:
        found.insert(1, _class(risk, risk.label))
    return found


def what_is_sent(assessment: Assessment) -> Finding:
    """Say what the boxes are."""
    shape, rows, mechanism = assessment.shape, assessment.rows, assessment.encoding.mechanism
    boxes = plural(shape.en_boxes + shape.in_boxes, "box", "boxes")
    answer = f"{boxes}, which describe {rows.released:,} of your {plural(rows.rows, 'record')}."
    detail = "A box gives a range for each column, one class, and a count. "
    if shape.label_sets:
        detail = (
            f"A box gives a range for each column, and a count. "
            f"{plural(shape.label_sets, 'record')} each add {_describe_sets(assessment.labels)}"
            f"{', and a pseudonym' if shape.pseudonyms else ''}"
            f"{'; the other boxes give their class' if shape.label_sets < rows.released else ''}. "
        )
    detail += promise(assessment)
    bare = [w.column for w in shape.widths if w.share_in_one_cell > 0.5 and w.cells > 1]
    if bare and not mechanism.measured:
        detail += f" In {quoted(bare)}, most boxes show one value, which the whole group shares."
    return Finding("What is sent?", answer, detail)


def promise(assessment: Assessment) -> str:
    """Say how many people or records each box stands for."""
    mechanism = assessment.encoding.mechanism
    if mechanism.is_k_anonymous and assessment.people and not assessment.by_rows:
        return f"Each box stands for at least {assessment.encoding.k} people."
    return mechanism.promise.format(min_group=assessment.shape.min_group)


def _describe_sets(terms: LabelTerms) -> str:
    if terms.epsilon:
        return f"a randomised set of classes (epsilon = {terms.epsilon:g})"
    return "a set of classes that they are not"


def _membership(risk: Risk) -> Finding:
    verdict = f"{how_often(risk).capitalize()}: they recognise {_of_hundred(risk.caught.value)}."
    return Finding(
        "Could someone who knows a person tell that they took part?",
        verdict if risk.membership.low > 0.5 else "Not that this simulation could show.",
        "To recognise people, they accept being wrong about 5 in 100 of those who took no part. "
        "Shown one person who took part and one who did not, they point to the right one "
        f"{_in_hundred(risk.membership.value)}; a coin manages 50. No setting of boxes promises to "
        "hide this. If being in the table is itself sensitive, ask for the preset private, "
        "which does.",
        _BY_WIDER_BOXES,
    )


def _class(risk: Risk, label: Guessing) -> Finding:
    return Finding(
        f"Could they learn the person's {label.column!r}?",
        f"For certain, for {_of_hundred(risk.class_certain.value)}.",
        "Every box that fits those people has the same class, so it is enough to know that they "
        f"took part. Certain or not, they guess it {_compared(label)}.",
        f'{_BY_WIDER_BOXES} With `labels = "hidden"` no box gives a class, and `epsilon` bounds '
        "what is told of it.",
    )


def _labels(inference: LabelInference, terms: LabelTerms) -> Finding:
    chance = inference.best.value
    verdict = "Usually" if chance >= 0.5 else "Sometimes"
    if inference.best.low <= inference.without_release.high:
        verdict = "No better than by always naming the commonest class"
    remedy = "To lower it: set `epsilon`. Nothing else bounds this."
    if terms.epsilon:
        remedy = (
            f"To lower it: an `epsilon` below {terms.epsilon:g}. It bounds what a record's own "
            "label adds to this, and not what its features and its neighbours tell."
        )
    return Finding(
        "Could the true label be inferred from the release?",
        f"{verdict}: {_in_hundred(chance)}.",
        "This takes the worst case, that they have found the record's own set. That set gives it "
        f"{_in_hundred(inference.own_set.value)}, and the commonest class is right "
        f"{_in_hundred(inference.without_release.value)}. Similar records often share a class, so "
        "their sets together say more, as would labellers' sets.",
        remedy,
    )


def _box(risk: Risk) -> Finding:
    chance = risk.box_found.value
    return Finding(
        "Could they find the person's box?",
        f"{_verdict(chance)}: {_in_hundred(chance)}.",
        "They then know the person's range in every column. Picking one of the box's rows, they "
        f"hit the person's own {_in_hundred(risk.linkage.value)}.",
        _BY_WIDER_BOXES,
    )


def _singling_out(risk: Risk) -> Finding:
    chance = risk.singling_out.value
    return Finding(
        "Could the release describe exactly one person?",
        f"{_verdict(chance)}: {_of_hundred(chance)} boxes do.",
        "Someone in a box lies at each end of its ranges, and often only one person does. So "
        '"in this box, and at the top of that range" can fit one person alone, though it does not '
        "name them.",
        _BY_WIDER_BOXES,
    )


def _guessing(risk: Risk) -> Finding:
    question = "Could they guess another value that they do not know?"
    helped = [cell for cell in risk.cells if cell.members.low > cell.without_release.high]
    if not helped:
        return Finding(question, "The class aside, no better than without the release.", "")
    worst = max(helped, key=lambda cell: cell.members.value - cell.without_release.value)
    return Finding(
        question,
        f"Better than without the release, in {len(helped)} of "
        f"{plural(len(risk.cells), 'column')}.",
        f"It helps most with {worst.column!r}, which they guess {_compared(worst)}.",
        "To lower it: list the column under `sensitive` or `never_release`.",
    )


def _verdict(chance: float) -> str:
    return "Rarely" if chance < 0.1 else "Sometimes" if chance < 0.5 else "Usually"


def _compared(guessing: Guessing) -> str:
    return (
        f"{_in_hundred(guessing.members.value)} ({100 * guessing.without_release.value:.0f} "
        f"without the release; {100 * guessing.controls.value:.0f} for someone who took no part)"
    )


def _in_hundred(share: float) -> str:
    count = round(100 * share)
    return f"about {plural(count, 'time')} in 100" if count else "less than once in 100"


def _of_hundred(share: float) -> str:
    count = round(100 * share)
    return f"about {count} in 100" if count else "fewer than 1 in 100"
