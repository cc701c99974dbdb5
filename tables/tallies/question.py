"""D_IN's question. It is a table of numbers, which the owner's own code adds up."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from inpp.storage.errors import InputError
from inpp.tables.tallies.layout import TallyLayout

SCORE_RANGES = 6
RISK_GROUPS = "low risk", "middle risk", "high risk"  # each of two ranges of the score
MISFIT = "The question for the second upload does not fit the study's schema."

_MOST_PAIRED = 40
_MOST_PRODUCTS = 12_000
_LARGEST = 1e6
_CURVES_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class SumQuestion:
    """What to add up for each row: a count, its deviations, and their products.

    A row counts in one range of its score, which `edges` part, and by an event: with two classes
    that it is of the second, and with more that the score is right. A class's score is `bias` plus
    the `ratios`, (lines, classes), of the row's lines.

    Each line of `layout.fine` has one of the `values`. A row's deviations are its values less its
    class's `centres`, (classes, columns). Times the `sum_gains`, they go to its class's sums. Those
    of the `paired` columns, times the `pair_gains`, go to the products. Two classes add their
    products together, and more have a block each.

    The counts get `count_share` of the cost, and each class's products `pair_shares` of the rest.
    Before that, a time to an event sets a share aside for its histogram in each of `RISK_GROUPS`.
    """

    layout: TallyLayout
    ratios: np.ndarray
    bias: np.ndarray
    edges: np.ndarray
    values: np.ndarray
    centres: np.ndarray
    sum_gains: np.ndarray
    paired: np.ndarray
    pair_gains: np.ndarray
    pair_shares: np.ndarray
    count_share: np.ndarray

    @staticmethod
    def products_shape(layout: TallyLayout) -> tuple[int, int]:
        """Give the number of blocks of products, and the most columns that can be paired."""
        blocks = 1 if layout.shape[1] == 2 else layout.shape[1]
        most = min(_MOST_PAIRED, math.isqrt(2 * _MOST_PRODUCTS // blocks))
        return blocks, min(most, len(layout.schema.columns))

    @classmethod
    def shapes(cls, layout: TallyLayout) -> dict[str, tuple[int, ...]]:
        classes, columns = layout.shape[1], len(layout.schema.columns)
        paired = cls.products_shape(layout)[1]
        return {
            "ratios": layout.shape,
            "bias": (classes,),
            "edges": (SCORE_RANGES - 1,),
            "values": layout.fine.shape[:1],
            "centres": (classes, columns),
            "sum_gains": (classes, columns),
            "paired": (paired,),
            "pair_gains": (classes, paired),
            "pair_shares": (classes,),
            "count_share": (),
        }

    @classmethod
    def sizes(cls, layout: TallyLayout) -> tuple[int, int]:
        """Give how many numbers the question has, and its answer."""
        shapes, (blocks, paired) = cls.shapes(layout), cls.products_shape(layout)
        sums, products = math.prod(shapes["centres"]), blocks * paired * (paired + 1) // 2
        answer = 2 * SCORE_RANGES + sums + products + _curves_size(layout)
        return sum(map(math.prod, shapes.values())), answer

    @classmethod
    def from_vector(cls, vector: np.ndarray, layout: TallyLayout) -> Self:
        """Parse a question. Under any that passes, a row's vector has a length of at most 1."""
        if vector.shape != cls.sizes(layout)[:1] or not (np.abs(vector) <= _LARGEST).all():
            raise InputError(MISFIT, code="question-misfit")
        parts = split(vector, cls.shapes(layout))
        shares = np.append(parts["pair_shares"], parts["count_share"])
        if not (
            np.isin(parts["paired"], np.arange(len(layout.schema.columns))).all()
            and ((shares >= 0) & (shares <= 1)).all()
            and parts["count_share"] > 0
            and (np.diff(parts["edges"]) >= 0).all()
        ):
            raise InputError(MISFIT, code="question-misfit")
        return cls(layout, **parts | {"paired": parts["paired"].astype(int)})

    def to_vector(self) -> np.ndarray:
        parts = [np.ravel(getattr(self, field.name)) for field in fields(self)[1:]]
        return np.concatenate(parts, dtype=float)

    def parts(self, answer: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Split an answer: counts (ranges, 2), sums (classes, columns), products (blocks, -1)."""
        answer = answer[: len(answer) - _curves_size(self.layout)]
        counts, sums, products = np.split(answer, np.cumsum([2 * SCORE_RANGES, self.centres.size]))
        blocks = self.products_shape(self.layout)[0]
        return counts.reshape(-1, 2), sums.reshape(self.centres.shape), products.reshape(blocks, -1)

    def curves(self, answer: np.ndarray) -> np.ndarray:
        """Give the end of an answer: a time's histograms, as (risk groups, cells)."""
        return answer[len(answer) - _curves_size(self.layout) :].reshape(len(RISK_GROUPS), -1)

    def risk_groups(self, lines: np.ndarray) -> np.ndarray:
        ranges = np.searchsorted(self.edges, self.scores(lines)[0])
        return ranges * len(RISK_GROUPS) // SCORE_RANGES

    @property
    def curves_factor(self) -> float:
        return math.sqrt(_CURVES_SHARE) if self.layout.schema.time else 0

    @property
    def factors(self) -> tuple[float, np.ndarray, np.ndarray]:
        """What the counts, and each class's sums and products, are scaled by."""
        whole = 1 - self.curves_factor**2
        rest = whole * (1 - self.count_share)
        on_sums, on_products = np.sqrt(rest * np.array([1 - self.pair_shares, self.pair_shares]))
        return math.sqrt(whole * self.count_share), on_sums, on_products

    def scores(self, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's log odds of the event's class, and that class."""
        ratios = self.ratios[self.layout.of_fine]
        logits = sum((ratios[column] for column in lines.T), self.bias[None, :])
        best = np.ones(len(lines), int) if len(self.bias) == 2 else logits.argmax(axis=1)
        own = logits[np.arange(len(lines)), best]
        logits[np.arange(len(lines)), best] = -(_LARGEST**2)
        return own - np.logaddexp.reduce(logits, axis=1), best

    def deviations(self, lines: np.ndarray, code: int) -> tuple[np.ndarray, np.ndarray]:
        """Give one class's deviations times the gains of the sums and of the pairs, unclipped."""
        deviations = self.values[lines] - self.centres[code]
        return deviations * self.sum_gains[code], deviations[:, self.paired] * self.pair_gains[code]

    def vectors(self, lines: np.ndarray, code: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the places in the answer that a class adds to, and what each row adds there."""
        scores, best = self.scores(lines)
        counts = np.eye(2 * SCORE_RANGES)[2 * np.searchsorted(self.edges, scores) + (best == code)]
        summed, paired = map(clipped, self.deviations(lines, code))
        first, second, halves = pairs_of(len(self.paired))
        on_counts, on_sums, on_products = self.factors
        products = paired[:, first] * paired[:, second] * (halves * on_products[code])
        of_counts, of_sums, blocks = self.parts(np.arange(self.sizes(self.layout)[1]))
        places = np.concatenate([of_counts.ravel(), of_sums[code], blocks[code % len(blocks)]])
        return places, np.hstack([counts * on_counts, summed * on_sums[code], products])


def _curves_size(layout: TallyLayout) -> int:
    return len(RISK_GROUPS) * len(layout.outcome or ()) if layout.schema.time else 0


def clipped(rows: np.ndarray) -> np.ndarray:
    """Shorten each row to a length of at most 1."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)


def pairs_of(columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each product's columns, and its factor: √2 if it stands for both halves of a matrix."""
    first, second = np.triu_indices(columns)
    return first, second, np.where(first == second, 1, np.sqrt(2))


def split(vector: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """Cut a vector into named arrays."""
    parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
