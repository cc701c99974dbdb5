"""Whom an answer without noise may cover, so that no two differ by fewer than k people.

People who are in the very same earlier answers form a *stratum*. Those in none are divided by what
the boxes and the holdout scores tell of them. An answer takes none of a stratum or at least k, and
leaves out none or at least k. So no sum or difference of answers is about fewer.
"""

from collections.abc import Sequence

import numpy as np

from inpp.privacy.ledger.keys import RecordKeys
from inpp.tables.sets import number_in_order, row_bytes

_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(keys: RecordKeys) -> np.ndarray:
    """For each row, a keyed number of its person. It changes with any of that person's rows.

    It also changes with which of them is first, since that is the row that is described.
    """
    words = keys.content.view(np.uint32).reshape(-1, keys.content.itemsize // 4).astype(np.uint64)
    rows = words[:, 0] << np.uint64(32) | words[:, 1]
    if not keys.has_people:
        return rows + _ODD * words[:, -1]  # equal rows differ by their occurrence number
    names, first, person = np.unique(keys.people, return_index=True, return_inverse=True)
    sums = names.astype("S8").view(np.uint64) + _ODD * rows[first]
    np.add.at(sums, person, rows)
    return sums[person]


def choose_people(
    present: np.ndarray, answered: Sequence[np.ndarray], known: Sequence[np.ndarray], k: int
) -> np.ndarray:
    """Choose those of `present` whom the next answer covers. All are fingerprints.

    `answered` are the people of each earlier answer, and `known` the sets of people of which the
    server has learned totals in other ways. Fingerprints are keyed, so their order is a secret one.

    >>> everyone = np.arange(10)
    >>> choose_people(everyone[:-1], [everyone], [], k=3)
    array([2, 3, 4, 5, 6, 7, 8])
    """
    everyone = np.unique(np.concatenate([present, *answered, *known]))
    is_present = np.isin(everyone, present)
    in_answers, in_known = (_memberships(everyone, sets) for sets in (answered, known))
    was_answered, was_known = in_answers.sum(axis=1) > 0, in_known.sum(axis=1) > 0
    stratum = number_in_order(row_bytes(in_answers, in_known & ~was_answered[:, None]))
    # An edited person looks like one who left and one who is new. If the newcomers were all taken,
    # the columns that were not edited could differ by the few who did leave.
    may_be_edits = ~was_answered & (was_answered & ~is_present).any()
    may_be_edits |= ~was_answered & ~was_known & (was_known & ~is_present).any()

    chosen = [everyone[:0]]
    for number in range(stratum.max(initial=-1) + 1):
        members = stratum == number
        here, absent = everyone[members & is_present], int((members & ~is_present).sum())
        spared = max(k - absent, 0) if absent else 0
        if may_be_edits[members].any():
            spared = k
        if len(here) - spared >= k:
            chosen.append(here[spared:])
    return np.sort(np.concatenate(chosen))


def _memberships(everyone: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
    return np.column_stack([np.zeros(len(everyone), bool), *(np.isin(everyone, s) for s in sets)])
