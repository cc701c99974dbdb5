"""Two studies at the defaults, one with a person and one without, show the server the same."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import FitReport
from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear
from inpp.models.space import Space
from inpp.models.views import View
from inpp.parties.computation.store import questions
from inpp.privacy.ledger.entries import ChargeEntry
from inpp.tables import Encoding
from inpp.tables.answers import Question
from inpp.tables.reading import ReadOptions
from tests.support.evidence import describe, put, respond
from tests.support.models import bundle_of
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, as_records, visits
from tests.support.tallies import settle, steward
from tests.support.wire import in_the_open

pytestmark = pytest.mark.usefixtures("forked")

OTHERS = visits(150, each=1)
ONE = visits(1, each=1, seed=7, first=900)
NEXT_YEAR = visits(100, each=1, seed=3, first=5000)


def compare(tmp_path, story, person=ONE, reading=PEOPLE, **policy):
    """Tell a story with `person` and without. It gets their rows, and what the others' are."""
    seen = []
    for name, rows in (("with", person), ("without", person[:0])):
        with LocalStudy(tmp_path / name, encoding=Encoding.of()) as study:
            frame = pd.concat([OTHERS, rows])
            home = study.new_owner("north", frame, reading, **policy)
            story(study, home, rows)
            seen.append(in_the_open(study))
    assert seen[0] == seen[1]
    return seen[0][1]


def release(home, *flags):
    steward(home, "approve", "--yes", *flags)
    settle(home)


ODD_PEOPLE = {
    "a word for a number": ONE.assign(weight="HI"),
    "another unit": ONE.assign(weight="12 st"),
    "a code": ONE.assign(weight=9999),
    "ends swapped": ONE.assign(pulse_lo=90, pulse_hi=60),
    "an unlisted class": ONE.assign(diagnosis="measles"),
    "an unlisted category": ONE.assign(ward="morgue"),
}
UNREADABLE = {
    "no id": ONE.assign(patient=""),
    "two readings": ONE.assign(weight="1,234"),
    "a line break": ONE.assign(ward="east\nwing"),
}


@pytest.mark.parametrize("person", [*ODD_PEOPLE, *UNREADABLE])
def test_until_the_steward_approves_the_state_is_the_same_whatever_the_table_holds(
    tmp_path, person
):
    def story(study, home, rows):
        settle(home)
        describe(study, home)

    sent = compare(tmp_path, story, (ODD_PEOPLE | UNREADABLE)[person])
    assert sent["ReportStateRequest.state"] == ["awaiting-approval"]
    assert sent["Answer.awaits_approval"] == ["True"]


@pytest.mark.parametrize("person", ODD_PEOPLE)
def test_a_bad_cell_counts_as_missing_and_is_shown_only_at_home(tmp_path, person):
    def story(study, home, rows):
        settle(home)
        describe(study, home)
        notes = " ".join(steward(home, "status")["notes"])
        assert ("row 152" in notes) == (len(rows) and person != "a code")

    sent = compare(tmp_path, story, ODD_PEOPLE[person], approval="auto")
    assert sent["ReportStateRequest.state"] == ["released"]
    assert "Summary.noise" in sent


def test_a_table_that_breaks_after_the_yes_changes_no_state(tmp_path):
    def story(study, home, rows):
        steward(home, "approve", "--yes")
        put(home, OTHERS, rows.assign(patient=""))
        settle(home)

    assert compare(tmp_path, story)["ReportStateRequest.state"] == ["released"]


@pytest.mark.parametrize("reading", [PEOPLE, ReadOptions()], ids=["by person", "without ids"])
@pytest.mark.parametrize("change", ["comes later", "is edited", "is deleted"])
def test_no_cost_and_no_draw_comes_from_one_persons_row(tmp_path, reading, change):
    def story(study, home, rows):
        if change == "comes later":
            put(home, OTHERS)
        release(home)
        later = {"comes later": rows, "is edited": rows.assign(age=19), "is deleted": rows[:0]}
        put(home, OTHERS, later[change])
        release(home)
        put(home, OTHERS, later[change], NEXT_YEAR)
        release(home)
        release(home, "--recount")

    sent = compare(tmp_path, story, reading=reading)
    assert len(sent["ReleaseHeader.arrays"]) == 2
    assert "epsilon: 2.05" in sent["ReportStateRequest.spending"][-1]  # two first uploads


def test_a_batch_of_new_people_is_drawn_for_even_if_there_is_nobody(tmp_path):
    def story(study, home, rows):
        put(home, OTHERS)
        release(home)
        put(home, OTHERS, rows)
        release(home, "--new-rows")
        assert [charge.batches for charge in home.ledger.entries(ChargeEntry)] == [(0,), (1,)]

    compare(tmp_path, story)


def test_an_erasure_that_keeps_the_counts_shows_nothing(tmp_path):
    def story(study, home, rows):
        release(home)
        describe(study, home)
        put(home, OTHERS)
        assert steward(home, "erase", "--yes", "--keep-counts")["gone"] == len(rows)
        settle(home)
        describe(study, home)

    assert compare(tmp_path, story, approval="auto")["ReportStateRequest.state"][-1] == "released"


def overflowing_model(schema):
    """It is finite for everyone below the age of 95, and NaN above."""
    records = as_records(OTHERS, schema)
    space = Space.fit(schema, records.boxes, np.ones(len(records)), measured=False)
    _, ages, _ = space.axes()[0]
    positions = np.zeros_like(space.positions)
    positions[: len(ages)] = np.where(ages >= 100, 1e30, 0)
    weight = np.zeros((schema.features, 3))
    weight[0] = 1e300
    scaling = np.zeros(schema.features), np.ones(schema.features)
    member = Member(View.of("midpoint"), {}, *scaling, Linear(weight, np.zeros(3)))
    gaps = np.zeros(schema.features)
    return Ensemble(replace(space, positions=positions, gaps=gaps), [member], np.eye(3), False)


@pytest.mark.parametrize("approval", ["manual", "auto"])
def test_a_model_that_is_nan_for_one_person_finds_nobody(tmp_path, approval):
    def story(study, home, rows):
        model = overflowing_model(study.schema)
        with np.errstate(all="ignore"):
            shares = model.predict_proba(as_records(pd.concat([OTHERS, rows]), study.schema).boxes)
        assert np.isnan(shares).any(axis=1).sum() == len(rows)
        bundle = bundle_of(model, FitReport(device="cpu", views=(), curves=()), owner="south")
        content = bundle.seal(study.home.signing_key)
        assert Bundle.open(content)
        asked = {
            "model": "job1-model2",
            "bundle": hashlib.sha256(content).hexdigest(),
            "positive": "flu",
        }
        question = Question(id="1" * 32, kind="validate", record_epsilon=1, delta=1e-6, **asked)
        with study.home.database.transaction() as connection:
            questions.keep_fold(connection, question.bundle, content, [])
            questions.ask(connection, "north", question)
        respond(home)
        assert len(home.ledger.entries(ChargeEntry)) == (approval == "auto")

    sent = compare(tmp_path, story, ONE.assign(age=99), approval=approval)
    assert "Answer.declined" not in sent
