"""Release once, for people. Who is in a box is worked out from the test's own table."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.privacy.drafting import draft_release
from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from tests.support.tables import PEOPLE, as_records, check_release, clinic_schema, visits

SCHEMA, K = clinic_schema(), 5
FRAME = visits(90, each=3)
TEMPERATURE = "temperature (C)"


class Owner:
    """It restarts before every request: all that it keeps is the cohorts' bytes."""

    def __init__(self, preset="balanced", terms=None):
        self.stored, self.encoding, self.terms = [], Encoding.of(preset, q=0.6), terms

    def match(self, frame, reading=PEOPLE):
        cohorts = [Cohort.from_bytes(content) for content in self.stored]
        records = as_records(frame, SCHEMA, reading)
        return MatchedTable.of(records, SCHEMA, cohorts, b"secret", self.terms)

    def ask(self, frame, reading=PEOPLE, **options):
        draft = draft_release(
            self.match(frame, reading),
            SCHEMA,
            self.encoding,
            Safeguards(),
            terms=self.terms,
            holdout_share=0.1,
            randomness=Randomness(len(self.stored)),
            **options,
        )
        self.stored += [draft.cohort.to_bytes()] if draft.cohort else []
        return draft

    def changed(self, frame, reading=PEOPLE):
        changes = Changes.of(self.match(frame, reading))
        return changes.count(changes.gone), changes.count(changes.edited)


def later_visits(frame, patients, seed):
    rows = frame[frame["patient"].isin(patients)].groupby("patient").head(1)
    shift = np.random.default_rng(seed).normal(0, 0.2, len(rows))
    return rows.assign(**{TEMPERATURE: (rows[TEMPERATURE] + shift).round(4)})


STEPS = st.sampled_from(["visits", "one person", "people", "edit", "relabel", "delete", "shuffle"])


@settings(max_examples=10)
@given(st.lists(STEPS, min_size=2, max_size=5), st.integers(0, 999), st.booleans())
def test_whatever_happens_to_the_table_each_row_stays_among_k_people(steps, seed, lopsided):
    rng, owner = np.random.default_rng(seed), Owner()
    frame = visits(40, [300 if lopsided else 2] + [2] * 39, seed)
    groups_of, held_out = defaultdict(set), set()
    for turn, step in enumerate(["start", *steps]):
        some = rng.choice(frame["patient"].unique(), 8, replace=False)
        chosen = frame["patient"].isin(some)
        frame = {
            "visits": pd.concat([frame, later_visits(frame, some, turn)]),
            "one person": pd.concat([frame, visits(1, 60, turn, first=1_000 * turn)]),
            "people": pd.concat([frame, visits(20, 2, seed + turn, first=1_000 * turn)]),
            "edit": frame.assign(age=frame["age"] + chosen),
            "relabel": frame.assign(diagnosis=frame["diagnosis"].mask(chosen, "flu")),
            "delete": frame[frame["patient"] != some[0]],
            "shuffle": frame.sample(frac=1, random_state=turn),
        }.get(step, frame)
        draft = owner.ask(frame)
        check_release(draft.release, SCHEMA)
        if not draft.cohort:
            continue
        table, batch = owner.match(frame), draft.cohort.batch
        rows = draft.cohort.keys.rows_in(table.keys)[batch.released]
        groups, patients = batch.home[batch.released], frame["patient"].to_numpy()[rows]
        assert batch.fine.boxes[groups].contains(table.records.boxes[rows]).all()
        assert pd.Series(patients).groupby(groups).nunique().min() >= K
        for patient, label, group in zip(
            patients, frame["diagnosis"].to_numpy()[rows], groups, strict=True
        ):
            groups_of[patient, label].add((turn, group))
        held_out |= {*frame["patient"].to_numpy()[draft.cohort.held_out.rows_in(table.keys)]}

    assert {len(groups) for groups in groups_of.values()} == {1}
    turns = pd.DataFrame([(who, turn) for (who, _), ((turn, _),) in groups_of.items()])
    assert turns.groupby(0)[1].nunique().max() == 1
    assert not held_out & {patient for patient, _ in groups_of}


def test_later_visits_make_no_box_and_new_people_do():
    owner = Owner()
    first = owner.ask(FRAME)
    again = pd.concat([FRAME, later_visits(FRAME, FRAME["patient"], seed=1)])
    later = owner.ask(again)
    assert (later.release.digest(), later.cohort) == (first.release.digest(), None)
    assert later.census.later + later.census.held_out - first.census.held_out == 90
    assert owner.changed(again) == (0, 0)
    new = visits(K, 2, first=500).assign(diagnosis="flu")
    assert owner.ask(pd.concat([again, new[2:]])).cohort is None
    assert owner.ask(pd.concat([again, new])).census.new == 2 * K


def test_new_people_need_not_wait_for_one_who_was_deleted():
    owner = Owner()
    owner.ask(FRAME)
    new = visits(K, 2, first=500).assign(diagnosis="flu")
    assert owner.ask(pd.concat([FRAME[3:], new])).census.new == 2 * K


def test_of_two_people_with_equal_rows_the_one_who_left_is_found():
    owner, twins = Owner(), pd.concat([FRAME[:3].assign(patient="twin"), FRAME])
    owner.ask(twins)
    before = owner.match(twins)
    for leaver, rows in (("twin", [0, 1, 2]), ("P0", [3, 4, 5])):
        changes = Changes.of(owner.match(twins[twins["patient"] != leaver]))
        assert sorted(before.found[changes.gone]) == rows
        assert not changes.edited.any()


def test_a_deleted_visit_or_a_corrected_label_is_an_edit_even_if_labels_are_hidden():
    relabelled = FRAME.copy()
    relabelled.loc[0, "diagnosis"] = next(c for c in SCHEMA.classes if c != FRAME["diagnosis"][0])
    for terms in (None, LabelTerms(hidden=True, epsilon=1.0)):
        owner = Owner(terms=terms)
        owner.ask(FRAME)
        assert [owner.changed(each) for each in (FRAME[1:], relabelled)] == [(0, 1), (0, 1)]
        assert owner.changed(FRAME[3:]) == (1, 0)


@pytest.mark.parametrize("renumber", [lambda n: f"X{n}", lambda n: f"P{n - 1}"])
def test_people_numbered_anew_are_known_by_their_rows(renumber):
    owner = Owner()
    first = owner.ask(FRAME)
    rest = FRAME[3:].assign(patient=[renumber(int(name[1:])) for name in FRAME["patient"][3:]])
    changes = Changes.of(owner.match(rest))
    assert sorted(owner.match(FRAME).found[changes.gone]) == [0, 1, 2]
    grown = pd.concat([rest, later_visits(rest, rest["patient"], seed=1)])
    assert owner.ask(grown).release.digest() == first.release.digest()


def test_a_ledger_of_people_refuses_a_table_without_them():
    owner = Owner()
    owner.ask(FRAME)
    with pytest.raises(InputError, match="--person-column"):
        owner.ask(FRAME, ReadOptions())


def test_a_home_of_rows_is_not_regrouped_and_learns_which_boxes_are_too_small():
    owner, frame = Owner(), visits(60, each=6)
    first = owner.ask(frame, ReadOptions())
    grown = pd.concat([frame, later_visits(frame, frame["patient"], seed=1)])
    assert owner.ask(grown).release.digest() == first.release.digest()

    batch, table = first.cohort.batch, owner.match(frame)
    groups = batch.home[batch.released]
    patients = frame["patient"].iloc[table.found[: len(groups)]].reset_index(drop=True)
    fine = patients.groupby(groups).nunique()[batch.shown(0.6)]
    coarse = patients.groupby(batch.parents[groups]).nunique()
    assert len(Changes.of(table).too_small(0.6)) == (fine < K).sum() + (coarse < K).sum() > 0


@pytest.mark.parametrize("preset", ["balanced", "paper"])
@pytest.mark.parametrize("terms", [None, LabelTerms(hidden=True)])
def test_leaving_a_person_out_only_takes_whole_boxes_away(preset, terms):
    def lines(release):
        found = []
        for groups in (release.coarse, release.fine):
            found += zip(
                map(bytes, groups.boxes.lo), map(bytes, groups.boxes.hi), groups.counts, strict=True
            )
        finest = release.finest().boxes.lo[release.sets.boxes]
        return set(found), set(
            zip(map(bytes, finest), map(bytes, release.sets.labels.ruled_out), strict=True)
        )

    owner = Owner(preset, terms)
    first, table = owner.ask(FRAME).release, owner.match(FRAME)
    leaver = FRAME["patient"][table.found[0]]
    rest = FRAME[FRAME["patient"] != leaver]
    second = owner.ask(rest, left_out=Changes.of(owner.match(rest)).unfit(0.6)).release
    check_release(second, SCHEMA)
    (boxes, sets), (fewer_boxes, fewer_sets) = lines(first), lines(second)
    assert fewer_boxes < boxes
    assert fewer_sets <= sets
    own = table.records[np.flatnonzero(FRAME["patient"] == leaver)]
    gone = boxes - fewer_boxes
    for row in range(len(own)):
        lo, hi = own.boxes.lo[row], own.boxes.hi[row]
        assert any(((np.frombuffer(a) <= lo) & (np.frombuffer(b) >= hi)).all() for a, b, _ in gone)
