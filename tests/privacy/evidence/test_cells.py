from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.disclosures.summaries.owner.splits import split
from inpp.privacy.small_cells import bound_ties, gather, histogram, suppress
from inpp.tables import CategoryColumn, NumericColumn


def tables(cells, people):
    for counts in product(range(people + 1), repeat=cells - 1):
        if sum(counts) <= people:
            yield np.array([*counts, people - sum(counts)])


def pinned(tell, cells, people, k):
    """What a reader who knows the rule and the total can work out: the small cells that are the
    same in every table that gives an answer."""
    alike = defaultdict(list)
    for counts in tables(cells, people):
        alike[repr(tell(counts))].append(counts)
    for found in map(np.array, alike.values()):
        is_fixed = (found == found[0]).all(axis=0)
        if (is_fixed & (found[0] > 0) & (found[0] < k)).any():
            yield found[0].tolist()


@pytest.mark.parametrize(("cells", "k"), [(2, 5), (3, 3), (3, 5), (4, 3)])
def test_no_small_count_of_a_category_follows_from_the_answer_and_the_total(cells, k):
    def tell(counts):
        shown, hidden, host = suppress(counts, k)
        assert not ((shown > 0) & (shown < k)).any()
        return shown.tolist(), hidden.tolist(), host

    assert not [each for people in range(k, 3 * k + 4) for each in pinned(tell, cells, people, k)]


@pytest.mark.parametrize(("categories", "k"), [("ab", 3), ("ab", 5), ("abc", 3)])
def test_a_column_without_gaps_says_so_and_that_pins_no_small_count(categories, k):
    column = CategoryColumn(name="x", categories=(*categories,))
    for people in range(k, 3 * k + 4):
        cells = len(categories) + 1
        assert not list(pinned(lambda counts: histogram(column, counts, k), cells, people, k))
    assert histogram(column, np.array([40] * (cells - 2) + [2, 0]), k).hidden == (cells - 2,)


def test_no_small_cell_of_a_grid_and_no_small_count_of_gaps_follows_either():
    column = NumericColumn(name="x", kind="number", grid=(0, 1, 2, 3))
    for people in range(3, 13):
        assert not list(pinned(lambda counts: histogram(column, counts, 3), 4, people, 3))


@given(st.lists(st.integers(0, 12), min_size=1, max_size=12).map(np.array), st.integers(3, 6))
def test_gathering_moves_fewer_than_k_across_any_cut_and_leaves_k_at_each_end(counts, k):
    counts[0] += k * (counts.sum() < k)
    moved = gather(counts, k)
    assert moved.sum() == counts.sum()
    assert moved[moved > 0].min() >= k
    assert np.abs(moved.cumsum() - counts.cumsum()).max() < k
    assert (gather(moved, k) == moved).all()
    if counts.sum() >= 2 * k:
        first, last = np.flatnonzero(moved)[[0, -1]]
        assert min(counts[: first + 1].sum(), counts[last:].sum()) >= k


@pytest.mark.parametrize(
    "column",
    [
        CategoryColumn(name="x", categories=("a", "b")),
        NumericColumn(name="x", kind="number", grid=(0, 1, 2)),
    ],
    ids=["categories", "grid"],
)
@pytest.mark.parametrize("classes", [(3, 5), (8, 9)])
def test_no_small_count_follows_from_a_histogram_and_its_split_together(column, classes):
    unsplit, alike = cache(lambda sums: histogram(column, np.array(sums), 3)), defaultdict(list)
    for table in map(np.column_stack, product(*(tables(3, size) for size in classes))):
        sums = table.sum(axis=1)
        told = split(column, unsplit(tuple(sums)), table, 3)
        assert told.model_copy(update={"groups": ()}) == unsplit(tuple(sums))
        assert min(count for group in told.groups for count in group.counts) >= 3
        alike[told].append(np.r_[table.ravel(), sums, (classes - table).ravel()])
    for found in map(np.array, alike.values()):
        assert not ((found == found[0]).all(axis=0) & (found[0] > 0) & (found[0] < 3)).any()
    assert (max(len(told.groups) for told in alike) > 1) == (min(classes) > 7)


def test_ties_leave_k_people_of_their_cell_untold():
    column = NumericColumn(name="x", kind="number", grid=(0, 1))
    for shown, floor, ceiling in product(range(5, 24), range(24), range(24)):
        if floor + ceiling <= shown:
            told = bound_ties(column, np.array([floor, ceiling]), np.array([shown]), 5)
            assert (told <= [floor, ceiling]).all()
            assert shown - told.sum() >= 5
            assert not (told % 5).any()
