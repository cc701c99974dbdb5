import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inpp.tables import NumericColumn
from inpp.tables.grid import infer_grid, merge_grids

samples = st.builds(
    lambda seed, rows, scale, digits: np.round(
        np.random.default_rng(seed).lognormal(0, 1.5, rows) * scale, digits
    ),
    st.integers(0, 999),
    st.integers(12, 600),
    st.sampled_from([1e-3, 1, -1, 40, 1e7]),
    st.sampled_from([0, 1, 6]),
)


def column_of(values, k=5):
    integer = bool((values % 1 == 0).all())
    grid = infer_grid(values, integer=integer, k=k)
    return NumericColumn(name="x", kind="integer" if integer else "number", grid=grid)


@given(samples, st.integers(2, 11))
def test_every_cell_has_k_records_and_the_ends_hold_them_all(values, k):
    column = column_of(values, k)
    assert column.starts[0] <= values.min() <= values.max() <= column.ends[-1]
    assert np.bincount(column.cells_of(values, values)[0], minlength=column.cells).min() >= k
    assert column.cells <= 33


@given(samples, samples)
def test_every_cell_of_a_merged_grid_still_has_k_records(first, second):
    grid = merge_grids([column_of(first), column_of(second)])
    counts = np.histogram(np.concatenate([first, second]), grid)[0]
    assert counts.min() >= 5
    assert counts.sum() == len(first) + len(second)


def test_a_small_integer_column_gets_a_cell_for_each_value():
    column = column_of(np.repeat(np.arange(16.0), 9))
    assert column.starts.tolist() == column.ends.tolist() == list(range(16))


def test_a_mostly_zero_column_keeps_the_detail_of_its_tail():
    tail = np.random.default_rng(0).lognormal(8, 1, 500)
    assert column_of(np.concatenate([np.zeros(9_500), tail])).cells >= 28


def test_no_cut_point_or_end_is_one_records_value():
    values = np.random.default_rng(0).normal(50, 10, 400)
    assert not np.isin(column_of(values).grid, values).any()


def test_a_small_table_of_integers_publishes_none_of_them():
    salaries = np.random.default_rng(0).integers(20_000, 200_000, 30).astype(float)
    assert not np.isin(column_of(salaries).grid, salaries).any()
