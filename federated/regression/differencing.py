"""Keeping the difference of two regressions from telling of a few clients, or of a few people."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from inpp.models.bundle.federation import FEWEST_SECURE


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


def choose_people(people: np.ndarray, earlier: Sequence[np.ndarray], k: int) -> np.ndarray:
    """Give the digests of those `people` who may be in a regression after the `earlier` ones.

    No adding and subtracting of sums can part people who were in the very same regressions. So
    such a group stays whole, or else splits into parts of k or more, and newcomers wait until they
    are k. An edited person has left their group, and is a newcomer. Those with the lowest digests
    are left out, which is at random, and the same at every reading.

    >>> choose_people(np.arange(1, 12), [np.arange(10)], 3)
    array([3, 4, 5, 6, 7, 8, 9])
    """
    everyone = np.unique(np.concatenate([people, *earlier]))
    is_chosen, group = np.isin(everyone, people), np.zeros(len(everyone), np.int64)
    memberships = [np.isin(everyone, before) for before in earlier]
    for was_in in memberships:
        group = np.unique(2 * group + was_in, return_inverse=True)[1]
    for number in np.unique(group):
        members = group == number
        staying, gone = np.flatnonzero(members & is_chosen), (members & ~is_chosen).sum()
        further = max(k - gone, 0) if gone else 0
        if len(staying) - further < k:
            further = len(staying)
        is_chosen[staying[:further]] = False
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
