"""D_IN's question. It is a table of numbers, which the owner's own code adds up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.storage.errors import InputError
from inpp.tables.tallies.layout import TallyLayout

SCORE_RANGES = 6
MOST_PAIRED = 20

_LARGEST = 1e6
_REACH = 1.5  # times the usual squared length of a row's deviations, beyond which they are clipped


@dataclass(frozen=True, eq=False)
class ScoreQuestion:
    """Model 1 scores a class by `bias` plus the `ratios`, (lines, classes), of a row's lines.

    One part of the answer counts rows by the range of their score, which `edges` part, and by an
    event: with two classes that the row is of the second, and with more that the model is right.

    The other part shows which columns say the same thing. It sums products of the deviations
    (z − `centres`[class]) × `gains`, where z is the log odds ratio of each of the `paired` columns.
    Only columns with a gain take part, and they get the share `pair_share` of the cost.
    """

    ratios: np.ndarray
    bias: np.ndarray
    edges: np.ndarray
    paired: np.ndarray
    centres: np.ndarray
    gains: np.ndarray
    pair_share: float

    @staticmethod
    def shapes(layout: TallyLayout) -> list[tuple[int, ...]]:
        paired = min(len(layout.schema.columns), MOST_PAIRED) if layout.shape[1] == 2 else 0
        return [
            *(layout.shape, layout.shape[1:], (SCORE_RANGES - 1,)),
            *((paired,), (layout.shape[1], paired), (paired,), ()),
        ]

    @classmethod
    def sizes(cls, layout: TallyLayout) -> tuple[int, int]:
        """How many numbers the question has, and its answer."""
        shapes = cls.shapes(layout)
        paired = shapes[3][0]
        pairs = paired * (paired + 1) // 2
        return sum(int(np.prod(shape)) for shape in shapes), 2 * SCORE_RANGES + pairs

    @classmethod
    def from_vector(cls, vector: np.ndarray, layout: TallyLayout) -> Self:
        """Whatever passes, one person moves the answer by no more than was charged for."""
        if vector.shape == cls.sizes(layout)[:1] and (np.abs(vector) <= _LARGEST).all():
            shapes = cls.shapes(layout)
            parts = np.split(vector, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1])
            ratios, bias, edges, paired, centres, gains, share = map(np.reshape, parts, shapes)
            is_column = np.isin(paired, np.arange(len(layout.schema.columns)))
            if is_column.all() and 0 <= share < 1 and (np.diff(edges) >= 0).all():
                return cls(ratios, bias, edges, paired.astype(int), centres, gains, float(share))
        raise InputError("The question about Model 1's scores does not fit the study's schema.")

    def to_vector(self) -> np.ndarray:
        return np.concatenate([np.ravel(part) for part in vars(self).values()], dtype=float)

    def logits(self, lines: np.ndarray) -> np.ndarray:
        return sum((self.ratios[column] for column in lines.T), self.bias[None, :])

    def scores(self, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log odds of the event's class, and that class."""
        logits = self.logits(lines)
        best = np.ones(len(lines), int) if len(self.bias) == 2 else logits.argmax(axis=1)
        own = logits[np.arange(len(lines)), best]
        logits[np.arange(len(lines)), best] = -(_LARGEST**2)
        return own - np.logaddexp.reduce(logits, axis=1), best

    def score_cells(self, lines: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Where each row counts, in a flat table of (score ranges, event or not)."""
        scores, best = self.scores(lines)
        return 2 * np.searchsorted(self.edges, scores) + (codes == best)

    def products(self, lines: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """(rows, pairs): each row's products of two deviations, as a vector of length at most 1."""
        odds = self.ratios[:, -1] - self.ratios[:, 0]
        deviations = (odds[lines[:, self.paired]] - self.centres[codes]) * self.gains
        reach = _REACH * max(int(np.count_nonzero(self.gains)), 1)
        deviations /= np.sqrt(np.maximum((deviations**2).sum(axis=1, keepdims=True), reach))
        first, second = np.triu_indices(len(self.paired))
        return deviations[:, first] * deviations[:, second] * self.pair_factors

    @property
    def pair_factors(self) -> np.ndarray:
        """A product of two columns stands for both halves of the matrix."""
        first, second = np.triu_indices(len(self.paired))
        return np.where(first == second, 1, np.sqrt(2))

    @property
    def factors(self) -> tuple[float, float]:
        """What the counts and the products are scaled by, so that a row's length is at most 1."""
        return float(np.sqrt(1 - self.pair_share)), float(np.sqrt(self.pair_share))

    def product_noise(self, scale: float, people: float) -> float:
        """The standard error of a correlation, for an answer with noise of `scale` people."""
        reach = _REACH * np.count_nonzero(self.gains)
        return float(scale * reach / (np.sqrt(2 * self.pair_share) * people))
