"""Stored D_IN of the earlier form, which has no sums, as a case of today's.

Its products are of the log odds ratios of up to 20 columns, and only with two classes.
"""

import math
from collections.abc import Sequence

import numpy as np

from inpp.storage.errors import InputError
from inpp.tables.tallies.layout import TallyLayout
from inpp.tables.tallies.question import MISFIT, SCORE_RANGES, SumQuestion, pairs_of, split

_REACH = 1.5  # a row was clipped at this squared length for each paired column


def sizes(layout: TallyLayout) -> tuple[int, int]:
    """Give how many numbers an earlier question has, and its answer."""
    shapes = _shapes(layout)
    (paired,) = shapes["paired"]
    return sum(map(math.prod, shapes.values())), 2 * SCORE_RANGES + paired * (paired + 1) // 2


def read_question(vector: np.ndarray, layout: TallyLayout) -> SumQuestion:
    """Parse a question of either form."""
    if layout.outcome or vector.shape != sizes(layout)[:1]:
        return SumQuestion.from_vector(vector, layout)
    old = split(vector, _shapes(layout))
    if not np.isin(old["paired"], np.arange(len(layout.schema.columns))).all():
        raise InputError(MISFIT, code="question-misfit")
    new = {name: np.zeros(shape) for name, shape in SumQuestion.shapes(layout).items()}
    new |= {name: old[name] for name in ("ratios", "bias", "edges")}
    paired, reach = old["paired"].astype(int), _REACH * max(int(np.count_nonzero(old["gains"])), 1)
    new["values"] = (old["ratios"][:, -1] - old["ratios"][:, 0])[layout.of_fine]
    new["centres"][:, paired] = old["centres"]
    new["paired"][: len(paired)] = paired
    new["pair_gains"][:, : len(paired)] = old["gains"] / math.sqrt(reach)
    new["pair_shares"][:], new["count_share"] = 1, 1 - old["pair_share"]
    return SumQuestion.from_vector(SumQuestion(layout, **new).to_vector(), layout)


def read_answer(answer: np.ndarray, question: SumQuestion) -> np.ndarray:
    """Give an answer of either form in today's."""
    size = SumQuestion.sizes(question.layout)[1]
    if len(answer) == size:
        return answer
    new = np.zeros(size, answer.dtype)
    counts, _, products = question.parts(new)
    was_paired = pairs_of(len(question.paired))[1] < _shapes(question.layout)["paired"][0]
    counts.flat[:], products[0, was_paired] = np.split(answer, [counts.size])
    return new


def stack(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], layout: TallyLayout
) -> tuple[np.ndarray, np.ndarray]:
    """Put questions and answers in two tables. Earlier ones alone stay so, for the same digest."""
    widths = sizes(layout)
    if layout.outcome or any(len(asked) != widths[0] for asked, _ in pairs):
        widths = SumQuestion.sizes(layout)
        parsed = [(read_question(asked, layout), answer) for asked, answer in pairs]
        pairs = [(each.to_vector(), read_answer(answer, each)) for each, answer in parsed]
    questions = np.reshape([asked for asked, _ in pairs], (-1, widths[0]))
    return questions, np.reshape([answer for _, answer in pairs], (-1, widths[1]))


def _shapes(layout: TallyLayout) -> dict[str, tuple[int, ...]]:
    classes = layout.shape[1]
    paired = min(len(layout.schema.columns), 20) if classes == 2 else 0
    return {
        "ratios": layout.shape,
        "bias": (classes,),
        "edges": (SCORE_RANGES - 1,),
        "paired": (paired,),
        "centres": (classes, paired),
        "gains": (paired,),
        "pair_share": (),
    }
