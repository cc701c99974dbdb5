"""Keeping the difference of two regressions from telling of a few clients, or of a few people."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.models.bundle.federation import FEWEST_SECURE
from inpp.tables.sets import locate, rank_among_equals

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LEFT_OUT, _SUMMED, _EDITED = range(3)


def exposed_by(cohorts: Sequence[Collection[str]]) -> list[str]:
    """Name the clients whose sums these cohorts would give away.

    No adding and subtracting of sums can part clients who were in the very same runs.

    So it is enough that each such group is as large as a secure sum must be.

    >>> exposed_by(["abcd", "abc"]), exposed_by(["abcdef", "abc"])
    (['d'], [])
    """
    groups = defaultdict[tuple[bool, ...], list[str]](list)
    for name in {name for cohort in cohorts for name in cohort}:
        groups[tuple(name in cohort for cohort in cohorts)].append(name)
    return sorted(name for group in groups.values() if len(group) < FEWEST_SECURE for name in group)


@dataclass(frozen=True, eq=False)
class Summed:
    """What one regression sums. The arrays run in step, and hold digests.

    With a scope there is an entry for each row, with its class as the `outcome` has it, and the
    pattern of its person. Without, there is one for each person, all of whose rows are summed.
    """

    people: np.ndarray
    rows: np.ndarray | None = None
    classes: np.ndarray | None = None
    patterns: np.ndarray | None = None
    outcome: str = ""

    @classmethod
    def from_bytes(cls, content: bytes, *, by_row: bool, outcome: str) -> Self:
        digests = np.frombuffer(content, "<u8")
        if not by_row:
            return cls(digests)
        people, rows, classes, patterns = digests.reshape(4, -1)
        return cls(people, rows, classes, patterns, outcome)

    def to_bytes(self) -> bytes:
        parts = self.people, self.rows, self.classes, self.patterns
        return b"".join(part.astype("<u8").tobytes() for part in parts if part is not None)

    def sets(self) -> list[np.ndarray]:
        """Give its people, and any parts of them that other fits could tell apart."""
        if self.patterns is None:
            return [self.people]
        return [self.people, *(self.people[self.patterns == n] for n in np.unique(self.patterns))]

    def treatment(self, table: "Summed") -> np.ndarray:
        """Say of each row of a whole table whether it was left out, summed, or has been edited."""
        if self.rows is None:
            return np.where(np.isin(table.people, self.people), _SUMMED, _LEFT_OUT)
        assert table.rows is not None
        assert self.classes is not None
        found = locate(table.rows, self.rows)
        is_edited = (self.outcome == table.outcome) & (self.classes[found] != table.classes)
        return np.where(found < 0, _LEFT_OUT, np.where(is_edited, _EDITED, _SUMMED))

    def rows_in(self, table: "Summed", in_scope: np.ndarray) -> np.ndarray | None:
        """Mask its rows in a whole table, or give None if any is gone or has changed."""
        is_summed = (self.treatment(table) == _SUMMED) & in_scope
        if self.rows is None:
            return is_summed if np.isin(self.people, table.people).all() else None
        return is_summed if is_summed.sum() == len(self.rows) else None


def choose_rows(
    table: Summed, in_scope: np.ndarray, earlier: Sequence[Summed], k: int
) -> tuple[np.ndarray, Summed]:
    """Mask the rows of a `table` that a regression may sum, and give them with their patterns.

    A row's history is how each regression treated it, and a person's pattern is the set of their
    rows' histories. Sums can tell people apart only by their patterns, so none may be rare.
    """
    assert table.rows is not None
    assert table.classes is not None
    history = in_scope.astype(np.int64)
    for fit in earlier:
        history = np.unique(3 * history + fit.treatment(table), return_inverse=True)[1]
    people, person = np.unique(table.people, return_inverse=True)
    whose, histories = np.unique(np.stack([person, history]), axis=1)
    marks = np.random.default_rng(0).integers(2**63, size=len(history) + 2, dtype=np.uint64)
    patterns = np.zeros(len(people), np.uint64)
    np.add.at(patterns, whose, marks[histories])

    wanted = np.unique(person[in_scope])
    sets = [each for fit in earlier for each in fit.sets()]
    chosen = choose_people(people[wanted], sets, k, patterns[wanted])
    rows = in_scope & np.isin(table.people, chosen)
    summed = replace(table, people=table.people[rows], rows=table.rows[rows])
    return rows, replace(summed, classes=table.classes[rows], patterns=patterns[person][rows])


def digest_rows(contents: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a digest of each row's person and of the row, from digests of the rows' contents."""
    people = np.zeros(person.max(initial=-1) + 1, "<u8")
    np.add.at(people, person, contents)
    people += rank_among_equals(people).astype("<u8")
    rows = people[person] * _MIXER + contents
    return people[person], rows + rank_among_equals(rows).astype("<u8")


def choose_people(
    people: np.ndarray, earlier: Sequence[np.ndarray], k: int, patterns: np.ndarray | None = None
) -> np.ndarray:
    """Give the digests of those `people` who may be in a regression after the `earlier` ones.

    No adding and subtracting of sums can part people who were in the very same regressions. So
    such a group stays whole, or else splits into parts of k or more, and newcomers wait until they
    are k. An edited person has left their group, and is a newcomer. People of different `patterns`
    are in different parts. Those with the lowest digests are left out, which is at random, and the
    same at every reading.

    >>> choose_people(np.arange(1, 12), [np.arange(10)], 3)
    array([3, 4, 5, 6, 7, 8, 9])
    """
    everyone = np.unique(np.concatenate([people, *earlier]))
    is_chosen, group = np.isin(everyone, people), np.zeros(len(everyone), np.int64)
    pattern = np.zeros(len(everyone), np.uint64)
    if patterns is not None:
        pattern[np.searchsorted(everyone, people)] = patterns
    memberships = [np.isin(everyone, before) for before in earlier]
    is_known = np.zeros(len(everyone), bool)
    for was_in in memberships:
        group = np.unique(2 * group + was_in, return_inverse=True)[1]
        is_known |= was_in
    for number in np.unique(group):
        members = group == number
        staying = np.flatnonzero(members & is_chosen)
        _, part, sizes = np.unique(pattern[staying], return_inverse=True, return_counts=True)
        is_chosen[staying[sizes[part] < k]] = False
        gone = (members & is_known & ~is_chosen).sum()
        if 0 < gone < k and len(staying):
            largest = staying[part == sizes.argmax()]
            further = k - gone if len(largest) - (k - gone) >= k else len(largest)
            is_chosen[largest[:further]] = False
    # An earlier group may be smaller than k, as when k has been raised since.
    while is_chosen.any() and any(_are_close(is_chosen, was_in, k) for was_in in memberships):
        largest = np.bincount(group[is_chosen]).argmax()
        is_chosen[np.flatnonzero(is_chosen & (group == largest))[:k]] = False
    return np.asarray(everyone[is_chosen])


def _are_close(one: np.ndarray, other: np.ndarray, k: int) -> bool:
    """Tell whether two sets differ by fewer than k people.

    An edited person is in both differences, so the larger is the fewest that there can be.
    """
    return bool(0 < max((one & ~other).sum(), (other & ~one).sum()) < k)
