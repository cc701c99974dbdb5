"""Finding keyed hashes among millions of others, in little time and memory."""

from collections.abc import Sequence

import numpy as np

from inpp.tables.sets import count_different, index_type, locate, row_bytes, slices_of

Words = Sequence[np.ndarray]  # the keys of some rows, as columns of 64 bits

_ROWS_AT_ONCE = 1_000_000
_ODD = np.uint64(0x9E3779B97F4A7C15)


def words_of(*keys: np.ndarray) -> Words:
    """View keys of 16 bytes as words. Several arrays together are one longer key for each row."""
    return [word for each in keys for word in each.view(np.uint64).reshape(-1, 2).T]


def find(keys: Words, among: Words) -> np.ndarray:
    """Give for each key a position in `among` that has it, or -1."""
    found = np.full(len(keys[0]), -1, index_type(len(among[0])))
    both = slice(min(len(found), len(among[0])))
    stays = _are_equal(keys, both, among, both)  # as all do in a table that has not changed
    np.copyto(found[both], np.arange(both.stop, dtype=found.dtype), where=stays)
    if not len(among[0]) or (found >= 0).all():
        return found

    sums = _sums(among, slice(None))
    order = np.argsort(sums)
    sums.sort()
    for part in slices_of(len(found), _ROWS_AT_ONCE):
        rows = part.start + np.flatnonzero(found[part] < 0)
        own = _sums(keys, rows)
        rows, own = rows[np.argsort(own)], np.sort(own)  # searching in order stays in the cache
        places = np.minimum(np.searchsorted(sums, own), len(sums) - 1)
        is_found = _are_equal(keys, rows, among, order[places])
        found[rows[is_found]] = order[places[is_found]]
        if (collides := ~is_found & (sums[places] == own)).any():
            rivals = order[np.isin(sums, own[collides])]
            whole = locate(_whole(keys, rows[collides]), _whole(among, rivals))
            found[rows[collides]] = np.append(rivals, -1)[whole]
    return found


def is_among(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    return find(words_of(keys), words_of(among)) >= 0


def count_keys(keys: np.ndarray) -> int:
    """Count them by 64 bits each. Among ten million, it is one short once in 400,000 tables."""
    return count_different(_sums(words_of(keys), slice(None)))


def _sums(keys: Words, rows: np.ndarray | slice) -> np.ndarray:
    """Reduce each key to one word, which sorts many times faster."""
    sums = keys[0][rows].copy()
    for word in keys[1:]:
        sums *= _ODD
        sums += word[rows]
    return sums


def _are_equal(
    keys: Words, rows: np.ndarray | slice, others: Words, places: np.ndarray | slice
) -> np.ndarray:
    alike = [own[rows] == other[places] for own, other in zip(keys, others, strict=True)]
    return np.asarray(np.all(alike, axis=0))


def _whole(keys: Words, rows: np.ndarray) -> np.ndarray:
    return row_bytes(*(word[rows] for word in keys))
