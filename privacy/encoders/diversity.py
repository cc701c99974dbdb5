"""l-diversity: merging groups until each has enough distinct values in sensitive columns."""

import numpy as np

from inpp.privacy.encoders.clustering import centres_of
from inpp.tables.geometry import split_into_blocks, squared_distances

_BLOCK = 500


def diversify(
    points: np.ndarray, group: np.ndarray, values: np.ndarray, least: list[int]
) -> np.ndarray | None:
    """New group numbers, or None if all the rows together are not diverse enough.

    `values` holds each row's cell in each sensitive column, or -1 for a gap. Two values in one
    cell give the same box as one value would, so they count as one.
    """
    held: list[list[set[int]]] = [[set() for _ in least] for _ in range(group.max() + 1)]
    for number, row in zip(group.tolist(), values.tolist(), strict=True):
        for found, value in zip(held[number], row, strict=True):
            if value >= 0:
                found.add(value)
    merger = _Merger(centres_of(points, group), held, least)

    # Most groups find a partner in their own block. The few that cannot then look everywhere.
    for block in split_into_blocks(merger.centres, _BLOCK):
        merger.settle(block)
    if not merger.settle(np.arange(len(held))):
        return None
    return np.unique(merger.into[group], return_inverse=True)[1]


class _Merger:
    def __init__(self, centres: np.ndarray, held: list[list[set[int]]], least: list[int]) -> None:
        self.centres = centres
        self.into = np.arange(len(held))
        self._held = held
        self._least = least

    def settle(self, groups: np.ndarray) -> bool:
        """Merge among `groups` until all are diverse. False if one cannot be."""
        for number in groups:
            while self.into[number] == number and self._lack(number):
                live = groups[(self.into[groups] == groups) & (groups != number)]
                distances = squared_distances(self.centres[[number]], self.centres[live])[0]
                helpful = (
                    other
                    for other in live[np.argsort(distances, kind="stable")]
                    if self._lack(number, other) < self._lack(number)
                )
                if (partner := next(helpful, None)) is None:
                    return False
                self.into[self.into == partner] = number
                for found, more in zip(self._held[number], self._held[partner], strict=True):
                    found |= more
        return True

    def _lack(self, *groups: int) -> int:
        """How many more distinct values these groups need, taken together."""
        return sum(
            max(least - len(set().union(*(self._held[g][column] for g in groups))), 0)
            for column, least in enumerate(self._least)
        )
