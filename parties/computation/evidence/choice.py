"""Choosing which of a site's answers stands: its latest, unless an earlier one tells more."""

from collections.abc import Sequence

import numpy as np

from inpp.tables.answers import Answer

_AGREE = 4.5  # standard deviations of the noise


def best_of(answers: Sequence[Answer]) -> int:
    """Give the place of the one that stands. `answers` have figures, and come oldest first.

    An earlier answer whose counts the later one contradicts is of a table that has since changed.
    """
    best = 0
    for place, later in enumerate(answers):
        if not (_blur(answers[best]) < _blur(later) and _agree(answers[best], later)):
            best = place
    return best


def _blur(answer: Answer) -> tuple[float, int]:
    """Rank an answer by its noise, less what a split, a subgroup or a compared score is worth."""
    extras = bool(answer.summary and answer.summary.is_split) + len(answer.subgroups)
    if answer.compared or answer.compared_tally:
        extras += 2
    return answer.noise / (1 + extras), -extras


def _agree(one: Answer, other: Answer) -> bool:
    ours, theirs = _counts(one), _counts(other)
    if not ours or ours.keys() != theirs.keys() or bool(one.noise) != bool(other.noise):
        return False
    for name, own in ours.items():
        noise = np.sqrt(len(own) * one.noise**2 + len(theirs[name]) * other.noise**2)
        apart = np.sum(own, axis=0) - np.sum(theirs[name], axis=0)
        if np.abs(apart).max() > _AGREE * noise:
            return False
    return True


def _counts(answer: Answer) -> dict[object, list[tuple[float, ...]]]:
    """Give each table's parts, which add up to it, under all that decides its cells."""
    tables: dict[object, list[tuple[float, ...]]] = {}
    for each in answer.summary.histograms if answer.summary else ():
        cells = each.column, len(each.counts), len(each.ties)
        tables.setdefault(cells, []).append(each.counts + each.ties)
    for code, own in enumerate(answer.tally.classes if answer.tally else ()):
        tables[code, own.low, own.high] = [own.positives + own.negatives]
    if exact := answer.performance:
        tables["exact"] = [(exact.rows, exact.events or 0, exact.auroc.value if exact.auroc else 0)]
    return tables
