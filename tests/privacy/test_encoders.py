import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.privacy.encoders import Safeguards, assemble, encode, encode_windows
from inpp.privacy.encoders.clustering import cluster
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import Boxes, Encoding, NumericColumn, Records, Schema
from inpp.tables.geometry import split_into_blocks
from tests.support.tables import (
    as_records,
    clinic,
    clinic_schema,
    infer,
    release_of,
    save,
)

SCHEMA = clinic_schema()
LARGE = as_records(clinic(900).assign(age=lambda frame: 2 * frame["age"] - 40))  # some are clipped
RANGES = Schema(label=SCHEMA.label, classes=SCHEMA.classes, columns=SCHEMA.columns[3:4])


@st.composite
def encoded(draw):
    seed, rows = draw(st.integers(0, 999)), draw(st.integers(40, 900))
    records = LARGE[np.random.default_rng(seed).permutation(len(LARGE))[:rows]]
    preset = draw(st.sampled_from(("balanced", "strict")))
    encoding = Encoding.of(preset, draw(st.integers(2, 12)), draw(st.floats(0.05, 1)))
    batch = encode(records, SCHEMA, encoding, randomness=Randomness(seed))
    return records, SCHEMA, batch, assemble([batch], SCHEMA, encoding)


@given(encoded())
def test_each_box_counts_at_least_k_records_and_only_small_classes_are_withheld(case):
    records, _, batch, release = case
    k, codes = release.encoding.k, records.labels.codes
    sizes = np.bincount(codes, minlength=3)
    assert (batch.released == (sizes[codes] >= k)).all()
    assert (np.bincount(batch.home[batch.released]) == batch.fine.counts).all()
    assert release.min_group >= k
    coarse = release.coarse
    assert ((coarse.counts >= 2 * k) | (coarse.counts == sizes[coarse.labels.codes])).all()
    assert coarse.counts.sum() == batch.released.sum()


@given(encoded())
def test_d_in_refines_whole_boxes_of_d_en_in_the_share_q(case):
    *_, release = case
    refined = np.unique(release.parents)
    hulls = release.fine.boxes.hulls(release.parents)
    assert len(refined) == round(release.encoding.q * len(release.coarse))
    np.testing.assert_array_equal(hulls.lo, release.coarse.boxes.lo[refined])
    np.testing.assert_array_equal(hulls.hi, release.coarse.boxes.hi[refined])
    totals = np.bincount(release.parents, release.fine.counts)[refined]
    assert (totals == release.coarse.counts[refined]).all()


def test_boxes_are_not_in_the_order_of_a_sorted_file():
    by_age = LARGE[np.argsort(LARGE.boxes.lo[:, 0])]
    batch = encode(by_age, SCHEMA, Encoding.of("balanced"), randomness=Randomness(0))
    assert abs(np.corrcoef(batch.home, np.arange(len(by_age)))[0, 1]) < 0.2


def test_without_a_seed_no_two_releases_are_alike(records):
    first, second = (encode(records, SCHEMA, Encoding.of("balanced")) for _ in range(2))
    assert (first.home != second.home).any()


def test_grouping_recovers_well_separated_clusters():
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(np.arange(40), 5))
    group = cluster(100 * rng.normal(size=(40, 6))[truth] + rng.normal(size=(200, 6)), 5)
    assert len(set(zip(truth, group, strict=True))) == 40


def test_a_narrow_range_is_widened_to_either_side_at_random():
    cells = Boxes.exact(np.full((400, SCHEMA.features), 9, np.int16))
    widened = Safeguards(min_width_by_column={"age": 4}).widen(cells, SCHEMA, Randomness(0))
    assert set(widened.lo[:, 0]) == {6, 7, 8, 9}
    assert set(widened.hi[:, 0] - widened.lo[:, 0]) == {3}
    assert 0.4 < np.mean(widened.lo[:, 1] == 8) < 0.6


@given(st.integers(0, 99), st.integers(2, 4))
def test_every_group_has_l_distinct_sensitive_values(seed, least):
    records = LARGE[np.random.default_rng(seed).permutation(900)[:200]]
    guards = Safeguards(sensitive={"ward": least, "age": 3})
    batch = encode(
        records, SCHEMA, Encoding.of("balanced"), safeguards=guards, randomness=Randomness(seed)
    )
    values = SCHEMA.middle_cells(SCHEMA.to_cells(records.boxes))
    assert batch.released.all()
    for group in range(len(batch.fine)):
        assert len(set(values[batch.home == group, 4])) >= least
        assert len(set(values[batch.home == group, 0])) >= 3


def test_a_class_that_cannot_be_diverse_is_withheld():
    frame = clinic(150)
    frame.loc[frame["diagnosis"] == "flu", "ward"] = "east"
    guards = Safeguards(sensitive={"ward": 2})
    batch = encode(as_records(frame), SCHEMA, Encoding.of("balanced"), safeguards=guards)
    assert (batch.released == (frame["diagnosis"] != "flu")).all()


def test_a_window_is_as_likely_for_each_value_inside_it():
    column = NumericColumn(name="x", kind="integer", grid=tuple(range(8)))
    schema = Schema(label="y", classes=("a", "b"), columns=(column,))
    values = np.repeat(np.arange(7.0), 4_000)[:, None]
    windows = encode_windows(Boxes.exact(values), schema, Randomness(0))
    for lo, hi in np.unique(np.hstack([windows.lo, windows.hi]), axis=0).astype(int):
        inside = values[(windows.lo == lo) & (windows.hi == hi)].astype(int)
        counts = np.bincount(inside, minlength=7)
        assert hi > lo
        assert counts[lo : hi + 1].sum() == counts.sum()
        assert counts[lo : hi + 1].min() > 0.9 * counts.max()


def test_bins_keep_the_columns_maximum_and_withhold_small_groups(tmp_path):
    frame = clinic(600)[["age", "diagnosis"]].assign(age=np.arange(600) % 16)
    schema, _ = infer(save(frame, tmp_path / "t.csv"))
    release = release_of(as_records(frame, schema), schema, Encoding.of("paper", k=12, q=0))
    assert release.coarse.boxes.hi.max() == 15
    assert release.min_group >= 12
    assert 0 < release.coarse.counts.sum() < 600


def test_as_is_releases_ranges_unchanged_and_refuses_exact_columns(records):
    ranges = Records(SCHEMA.select(records.boxes, RANGES), records.labels)
    coarse = release_of(ranges, RANGES, Encoding.of("as-is")).coarse
    assert sorted(coarse.boxes.hi[:, 0]) == sorted(ranges.boxes.hi[:, 0])
    with pytest.raises(InputError, match="exact values in 'age'"):
        release_of(records, encoding=Encoding.of("as-is"))


def test_shared_offsets_do_not_depend_on_the_order_of_columns(records):
    other = SCHEMA.model_copy(update={"columns": SCHEMA.columns[::-1]})
    first, second = (
        encode_windows(SCHEMA.select(records.boxes, s), s, Randomness(0), shared_offsets=True)
        for s in (SCHEMA, other)
    )
    np.testing.assert_array_equal(SCHEMA.select(first, other).hi, second.hi)


@given(st.integers(2, 900), st.integers(2, 11), st.booleans())
def test_blocks_cover_every_row_once_and_all_but_one_are_whole_groups(rows, k, even):
    points = np.random.default_rng(rows).normal(size=(max(rows, k), 3))
    blocks = split_into_blocks(points, 50, unit=k, even=even)
    assert sorted(np.concatenate(blocks)) == list(range(len(points)))
    assert all(k <= len(block) <= 50 for block in blocks)
    assert sum(len(block) % k > 0 for block in blocks) <= 1
