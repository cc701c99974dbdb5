"""With a person column, all that counts to k counts people."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.privacy.drafting import draft_release
from inpp.privacy.encoders import Safeguards, assemble, encode
from inpp.privacy.holdout import choose_held_out
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import Encoding, LabelSets
from tests.support.tables import PEOPLE, as_records, check_release, clinic_schema, visits

SCHEMA = clinic_schema()
FRAME = visits(120, [700, *np.random.default_rng(0).integers(1, 7, 119)])
RECORDS = as_records(FRAME, options=PEOPLE)
HIDDEN = LabelTerms(hidden=True, set_size=1)


@st.composite
def some_visits(draw):
    """Often one person has most of the rows, and those are of every class."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    patients = [f"P{n}" for n in rng.permutation(119)[: draw(st.integers(25, 119))] + 1]
    patients += ["P0"] * draw(st.booleans())
    rows = rng.permutation(np.flatnonzero(FRAME["patient"].isin(patients)))
    return FRAME.iloc[rows].reset_index(drop=True), RECORDS[rows]


def encoded(records, encoding=None, seed=0, **options):
    return encode(
        records, SCHEMA, encoding or Encoding.of("balanced"), randomness=Randomness(seed), **options
    )


@settings(max_examples=25)
@given(some_visits(), st.integers(2, 9), st.booleans())
def test_each_box_holds_k_people_and_a_person_is_in_one_box_for_each_class(case, k, hidden):
    (frame, records), encoding = case, Encoding.of("balanced", k=k, q=1)
    batch = encoded(records, encoding, terms=HIDDEN if hidden else None)
    frame = frame.assign(box=batch.home, seen="" if hidden else frame["diagnosis"])
    assert (batch.released == (frame.groupby("seen")["patient"].transform("nunique") >= k)).all()
    left, rows = frame[batch.released], records.boxes[batch.released]
    assert left.groupby("box")["patient"].nunique().min() >= k
    assert left.groupby(["patient", "seen"])["box"].nunique().max() == 1
    around = batch.fine.boxes[left["box"].to_numpy()]
    assert (around.lo <= rows.lo).all()
    assert (rows.hi <= around.hi).all()
    check_release(assemble([batch], SCHEMA, encoding), SCHEMA)


@settings(max_examples=15)
@given(some_visits())
def test_a_sensitive_columns_values_come_from_different_people(case):
    frame, _ = case
    # One person has been on every ward, and that alone must not make a group varied.
    wards = np.resize(["east", "north", "south", "west"], len(frame))
    frame = frame.assign(ward=frame["ward"].mask(frame["patient"] == "P0", wards))
    safeguards = Safeguards(sensitive={"ward": 3})
    batch = encoded(
        as_records(frame, options=PEOPLE), Encoding.of("balanced", k=2), safeguards=safeguards
    )
    assert batch.released.any()
    for _, box in frame[batch.released].groupby(batch.home[batch.released]):
        others = box[box["patient"] != "P0"]
        assert others["ward"].nunique() + (len(others) < len(box)) >= 3


@pytest.mark.parametrize("preset", ["balanced", "paper"])
def test_a_class_of_many_rows_and_few_people_is_withheld(preset):
    frame = visits(60, 6).assign(diagnosis=["asthma"] * 24 + ["flu"] * 336)
    batch = encoded(as_records(frame, options=PEOPLE), Encoding.of(preset))
    assert not batch.released[:24].any()
    assert batch.released[24:].any()
    assert set(batch.coarse.labels.codes) == {1}


def test_many_rows_of_fewer_than_k_people_release_nothing():
    records = as_records(visits(4, 50), options=PEOPLE)
    matched = MatchedTable.of(records, SCHEMA, cohorts=[], secret=b"", terms=LabelTerms())
    with pytest.raises(InputError, match="names 4 people, and no class has enough people"):
        draft_release(matched, SCHEMA, Encoding.of("balanced"), Safeguards())


def test_the_paper_preset_gives_a_person_windows_or_bins_and_never_both():
    batch = encoded(RECORDS, Encoding.of("paper"))
    in_window = pd.Series((batch.home >= 0) & (batch.home < len(batch.fine))).groupby(
        FRAME["patient"]
    )
    assert in_window.nunique().max() == 1
    assert in_window.any().sum() == round(0.3 * 120)


def test_neither_the_order_of_the_rows_nor_the_ids_leave():
    def content(records):
        return assemble(
            [encoded(records, terms=HIDDEN)], SCHEMA, Encoding.of("balanced")
        ).to_bytes()

    assert content(RECORDS[np.random.default_rng(0).permutation(len(FRAME))]) == content(RECORDS)
    renamed = as_records(FRAME.assign(patient="secret" + FRAME["patient"]), options=PEOPLE)
    assert content(renamed) == content(RECORDS)


def test_hidden_labels_have_no_bearing_on_the_groups_of_people():
    other = as_records(FRAME.assign(diagnosis="flu"), options=PEOPLE)
    assert (encoded(other, terms=HIDDEN).home == encoded(RECORDS, terms=HIDDEN).home).all()


def test_a_persons_truthful_sets_tell_no_more_than_one_for_each_class():
    ruled_out = encoded(RECORDS, terms=HIDDEN).labels.ruled_out
    frame = FRAME.assign(ruled_out=np.array(SCHEMA.classes)[ruled_out.argmax(axis=1)])
    assert (ruled_out.sum(axis=1) == 1).all()
    assert (frame["ruled_out"] != frame["diagnosis"]).all()
    assert frame.groupby(["patient", "diagnosis"])["ruled_out"].nunique().max() == 1


def test_epsilon_covers_all_of_a_persons_labels_together():
    people, terms = np.repeat(np.arange(20_000), 4), LabelTerms(hidden=True, epsilon=1.0)

    def chances(codes):
        drawn = terms.draw(LabelSets.exact(np.tile(codes, 20_000), 2), Randomness(0), people)
        assert not drawn.sizes[3::4].any()  # the unlabelled visit stays so
        outcomes = drawn.ruled_out.reshape(20_000, 8) @ 2 ** np.arange(8)
        return np.bincount(outcomes, minlength=256) / 20_000

    well, mixed, ill = chances([0, 0, 0, -1]), chances([0, 1, 0, -1]), chances([1, 1, 1, -1])
    assert ((well > 0) == (mixed > 0)).all()
    assert ((well > 0) == (ill > 0)).all()
    assert (well[well > 0] / ill[well > 0]).max() == pytest.approx(math.e, rel=0.05)
    assert mixed.max() == pytest.approx((2 * math.e + 1) / (3 * math.e + 3), abs=0.015)


@settings(max_examples=40)
@given(some_visits(), st.integers(2, 12), st.floats(0.05, 0.5))
def test_people_are_held_out_whole_and_never_those_who_make_up_k(case, k, share):
    frame, records = case
    frame = frame.assign(held=choose_held_out(records, share, k, Randomness(k)))
    assert frame.groupby("patient")["held"].nunique().max() == 1
    before = frame.groupby("diagnosis")["patient"].nunique()
    after = frame[~frame["held"]].groupby("diagnosis")["patient"].nunique()
    assert (after.reindex(before.index) >= np.minimum(before, k)).all()


def test_the_share_held_out_is_of_people():
    held = choose_held_out(RECORDS, 0.25, 5, Randomness(0))
    assert FRAME[held]["patient"].nunique() == pytest.approx(30, abs=2)
