"""Finding classes whose codes look swapped: the model ranks them the wrong way round."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from inpp.models.evaluation.metrics import surprise
from inpp.tables.estimates import placements

_FALSE_ALARMS = 0.01  # the chance of any, for a model that knows nothing
_FEWEST = 20  # people


def reversed_pairs(
    codes: np.ndarray, probabilities: np.ndarray, people: np.ndarray | None, looks: int = 1
) -> Iterator[tuple[int, int]]:
    """Give the pairs of classes that are ranked worse than by chance, beyond doubt.

    If a swap would clearly fit the outcome's rate better too, any ranking below chance will do.
    Each class is tried against the one that its rows look most like. `looks` are how many sets of
    rows are searched in all.
    """
    count = probabilities.shape[1]
    present = [code for code in range(count) if (codes == code).any()]
    lift = probabilities / np.maximum(probabilities.mean(axis=0), 1e-12)
    pairs = set()
    for code in present:
        likeness = lift[codes == code].mean(axis=0)
        if others := [other for other in present if other != code]:
            other = max(others, key=likeness.__getitem__)
            pairs.add((min(code, other), max(code, other)))
    sure = NormalDist().inv_cdf(1 - _FALSE_ALARMS / looks / (count * (count - 1) / 2 or 1))
    for one, other in sorted(pairs):
        scores = surprise(probabilities[:, other]) - surprise(probabilities[:, one])
        wins = placements(scores[codes == one], scores[codes == other]).mean()
        sizes = [_size(codes == code, people) for code in (one, other)]
        # Mann and Whitney's variance, which holds if the scores say nothing.
        error = np.sqrt((sum(sizes) + 1) / (12 * sizes[0] * sizes[1]))
        gains = np.r_[-scores[codes == one], scores[codes == other]]  # in likelihood, by a swap
        fits_better = (
            sum(sizes) >= _FEWEST and gains.mean() > sure * gains.std() / sum(sizes) ** 0.5
        )
        if wins < 0.5 - sure * error or (wins < 0.5 and fits_better):
            yield one, other


def _size(rows: np.ndarray, people: np.ndarray | None) -> int:
    return int(rows.sum()) if people is None else len(np.unique(people[rows]))
