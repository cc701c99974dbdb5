"""The risk report's opening sentences, for a steward who is no statistician."""

from typing import NamedTuple

from inpp.parties.input.assessment import Assessment
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.risk import Risk
from inpp.privacy.risk.guessing import Guessing
from inpp.privacy.risk.labels import LabelInference
from inpp.storage.errors import plural, quoted


class Finding(NamedTuple):
    question: str
    answer: str
    detail: str


def what_leaves(assessment: Assessment) -> Finding:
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
    detail += mechanism.promise.format(min_group=shape.min_group)
    bare = [w.column for w in shape.widths if w.share_in_one_cell > 0.5 and w.cells > 1]
    if bare and not mechanism.measured:
        detail += f" In {quoted(bare)}, most boxes show one value, which the whole group shares."
    return Finding("What leaves?", answer, detail)


def what_it_reveals(risk: Risk, terms: LabelTerms) -> list[Finding]:
    labels = [_labels(risk.label_inference, terms)] if risk.label_inference else []
    return [*labels, _linkage(risk), _membership(risk), _guessing(risk)]


def _describe_sets(terms: LabelTerms) -> str:
    if terms.epsilon:
        return f"a randomised set of classes (epsilon = {terms.epsilon:g})"
    return "a set of classes that they are not"


def _labels(inference: LabelInference, terms: LabelTerms) -> Finding:
    chance = inference.best.value
    verdict = "Usually" if chance >= 0.5 else "Sometimes"
    if inference.best.low <= inference.without_release.high:
        verdict = "No better than by always naming the commonest class"
    bound = "Only `epsilon` in your policy bounds this."
    if terms.epsilon:
        bound = (
            f"Epsilon = {terms.epsilon:g} bounds what a record's own label adds to this, and not "
            "what its features and its neighbours tell."
        )
    return Finding(
        "Could the true label be inferred from the release?",
        f"{verdict}: {_in_hundred(chance)}.",
        f"A record's own set gives it {_in_hundred(inference.own_set.value)}, and the commonest "
        f"class is right {_in_hundred(inference.without_release.value)}. Similar records often "
        f"share a class, so their sets together say more, as would labellers' sets. {bound}",
    )


def _linkage(risk: Risk) -> Finding:
    chance = risk.linkage.value
    verdict = "Rarely" if chance < 0.1 else "Sometimes" if chance < 0.5 else "Usually"
    return Finding(
        "Could someone who knows a record exactly pick out its row?",
        f"{verdict}: {_in_hundred(chance)}.",
        f"By blind guessing they would succeed {_in_hundred(risk.linkage_by_chance)}.",
    )


def _membership(risk: Risk) -> Finding:
    wins = risk.membership
    verdict = "Often" if wins.value >= 0.75 else "To some degree"
    if wins.low <= 0.5:
        verdict = "Not that this trial could show"
    return Finding(
        "Could they tell that the record took part?",
        f"{verdict}.",
        f"Shown one record that took part and one that did not, they would point to the right one "
        f"{_in_hundred(wins.value)}; a coin manages 50. No setting promises to hide this, so think "
        "twice if being in the table is itself sensitive.",
    )


def _guessing(risk: Risk) -> Finding:
    question = "Could they guess a value that they do not know?"
    about_class = ""
    if risk.label and not risk.label_inference:
        about_class = f"They would guess the class, {risk.label.column!r}, {_compared(risk.label)}."
    helped = [cell for cell in risk.cells if cell.members.low > cell.without_release.high]
    if not helped:
        return Finding(
            question, "The class aside, no better than without the release.", about_class
        )
    columns = plural(len(risk.cells), "column")
    worst = max(helped, key=lambda cell: cell.members.value - cell.without_release.value)
    return Finding(
        question,
        f"Better than without the release, in {len(helped)} of {columns}.",
        f"It helps most with {worst.column!r}, which they would guess {_compared(worst)}. "
        + about_class,
    )


def _compared(guessing: Guessing) -> str:
    return (
        f"{_in_hundred(guessing.members.value)} ({100 * guessing.without_release.value:.0f} "
        f"without the release; {100 * guessing.controls.value:.0f} for a record that took no part)"
    )


def _in_hundred(share: float) -> str:
    count = round(100 * share)
    return f"about {plural(count, 'time')} in 100" if count else "less than once in 100"
