"""Counting again, and erasing, under a new home's policy."""

import pytest

from inpp.home.owner import OwnerHome
from inpp.home.population import read_population
from inpp.parties.computation.store.members import invite
from inpp.privacy.ledger.entries import ErasureEntry
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from inpp.tables.tallies import STEPS, TallyLayout
from tests.support.evidence import put, release
from tests.support.study import ALLOWS_GROUPS, LocalStudy, set_policy
from tests.support.tables import PEOPLE, clinic_schema, visits
from tests.support.tallies import settle, steward, uploaded

pytestmark = pytest.mark.usefixtures("forked")

FRAME = visits(150, each=1).assign(record=lambda rows: "R" + rows.index.astype(str))
READINGS = {"person": PEOPLE, "id": ReadOptions(id_column="record"), "content": ReadOptions()}


def approve(home, *flags):
    shown = steward(home, "approve", "--yes", *flags)
    settle(home)
    return shown


def counted(study, reading=PEOPLE, frame=FRAME, **policy):
    approve(home := study.new_owner("north", frame, reading, **policy))
    return home


def spent(study):
    return round(study.party("north").spending.epsilon, 2)


def test_next_years_export_with_new_ids_gets_no_fresh_budget(private_study):
    home = counted(private_study)
    put(home, FRAME.assign(patient="2028-" + FRAME["patient"], age=FRAME["age"] + 1))
    assert approve(home)["pending"] is False
    assert len(uploaded(private_study)) == 1
    approve(home, "--recount")
    assert spent(private_study) == 2.05  # two first uploads, each 1/4 of ρ = 0.185


def test_without_ids_there_is_only_ever_one_batch(private_study):
    home = counted(private_study, ReadOptions())
    put(home, FRAME, visits(50, each=1, seed=2))
    with pytest.raises(InputError, match="cannot be told from those who were counted"):
        approve(home, "--new-rows")
    assert approve(home, "--recount")["rows"] == 200
    assert len(uploaded(private_study)[-1].counts) == 1


@pytest.mark.parametrize("known_by", READINGS)
def test_corrected_labels_are_reported_and_can_be_counted_again(private_study, known_by):
    frame = visits(1200, each=1).assign(record=range(1200))  # too many for the noise to turn
    swapped = frame.replace({"diagnosis": {"flu": "well", "well": "flu"}})
    home = counted(private_study, READINGS[known_by], swapped)
    put(home, frame)
    status, edits = steward(home, "status"), (frame["diagnosis"] != "asthma").sum()
    (note,) = (note for note in status["notes"] if f"since they were counted: {edits}" in note)
    assert "costs ε = 3, and brings the total to 3.39" in note
    assert "approve --recount" in status["next"][-1]["command"]
    assert note in approve(home)["notes"]

    approve(home, "--recount")
    layout = TallyLayout(private_study.schema)
    counts = uploaded(private_study)[-1].counts.reshape(layout.shape) / STEPS
    temperature = counts[layout.starts[1] : layout.starts[2] - 1]
    assert (temperature[:, 2] - temperature[:, 1])[len(temperature) // 2 :].sum() > 0
    assert not [note for note in steward(home, "status")["notes"] if "--recount" in note]


@pytest.mark.parametrize("known_by", READINGS)
@pytest.mark.parametrize("preset", ["private", "balanced"])
@pytest.mark.parametrize("outcome", ["", "not yet known"])
def test_only_people_who_are_gone_are_gone(tmp_path, known_by, preset, outcome):
    with LocalStudy(tmp_path, encoding=Encoding.of(preset)) as study:
        home = study.owner("north", FRAME, READINGS[known_by], accept_misfits=["diagnosis"])
        approve(home) if preset == "private" else release(home)
        blanked = FRAME.assign(diagnosis=FRAME["diagnosis"].mask(FRAME.index < 30, outcome))
        put(home, blanked)
        assert steward(home, "erase", "--yes")["gone"] == 0
        assert not home.ledger.entries(ErasureEntry)
        put(home, blanked[:-1])
        assert steward(home, "erase", "--yes")["gone"] == 1


def people_read(home):
    population = read_population(home, home.study.schema)
    return {int(row) - 2 for row in population.records.row_numbers}


@pytest.mark.parametrize(
    ("then", "now"),
    [("content", "person"), ("content", "id"), ("id", "person"), ("person", "person")],
)
@pytest.mark.parametrize("flag", ["--yes", "--keep-counts"])
def test_an_erased_patient_stays_out_however_people_are_known_later(private_study, then, now, flag):
    home = counted(private_study, READINGS[then])
    put(home, FRAME.drop(index=7))
    steward(home, "erase", "--yes", flag)
    later_visit = FRAME[7:8].assign(age=80, record="R999")
    put(home, FRAME, *([later_visit] if now == "person" else []))
    home.use_table(None, READINGS[now])
    assert approve(home, "--recount")["people"] == 149
    assert people_read(home) == {*range(150)} - {7}


def test_an_erased_row_stays_out_of_a_study_with_another_schema(private_study, tmp_path):
    home = counted(private_study, ReadOptions())
    put(home, FRAME.drop(index=7))
    steward(home, "erase", "--yes")
    put(home, FRAME)
    fewer = private_study.schema.model_copy(update={"columns": private_study.schema.columns[:2]})
    with LocalStudy(tmp_path / "next", fewer, Encoding.of()) as other:
        join(invite(other.home, "north", Role.INPUT), home.folder, replace=True)
        settle(home := OwnerHome(home.folder))
        assert people_read(home) == {*range(150)} - {7}


@pytest.mark.parametrize("first", ["private", "balanced"])
def test_someone_erased_under_one_preset_stays_out_under_the_other(tmp_path, first):
    with LocalStudy(tmp_path, clinic_schema(fine=False), Encoding.of(first)) as study:
        home = study.new_owner("north", FRAME, PEOPLE, **ALLOWS_GROUPS)
        approve(home) if first == "private" else release(home)
        put(home, FRAME.drop(index=7))
        steward(home, "erase", "--yes")
        put(home, FRAME)
        if first == "balanced":
            assert people_read(home) == {*range(150)} - {7}
        else:
            matched, _ = home.read_matched(study.schema, home.policy, [])
            assert {*matched.records.people} == {f"p{n}".encode() for n in range(150) if n != 7}


def test_a_second_erasure_uses_what_is_left_and_a_third_can_keep_the_counts(private_study):
    study, home = private_study, counted(private_study)
    study.train(wait_seconds=0)
    settle(home)
    for erased in (1, 2):
        put(home, FRAME[erased:])
        steward(home, "erase", "--yes")
        study.operator.request(Encoding.of())
        shown = approve(home)
        assert (study.party("north").state, shown["people"]) == ("released", 150 - erased)
        study.train(wait_seconds=0)
        settle(home)
    first, *_, last = uploaded(study)
    assert "uses all that is left" in shown["budget_warnings"][0]
    assert spent(study) == 5
    # ρ is 0.463 at ε = 5, and 0.185 at ε = 3.
    left = 0.463 - 2 * 0.185
    assert last.scales[0] / first.scales[0] == pytest.approx((0.185 / left) ** 0.5, rel=0.01)
    assert len(last.answers) == 1

    put(home, FRAME[3:])
    said = steward(home, "erase", "--yes", "--keep-counts")
    settle(home)
    assert (said["gone"], said["batches"], study.party("north").state) == (1, 0, "released")
    assert study.party("north").release.digest == home.decision.digest


def test_a_request_above_ten_needs_a_cap_that_allows_it(private_study):
    study = private_study
    study.operator.request(Encoding.of(record_epsilon=1e6))
    home = study.new_owner("north", FRAME, PEOPLE, record_epsilon="none")
    with pytest.raises(InputError, match="hides little or nothing"):
        approve(home)
    settle(home)
    assert "`record_epsilon` that is high enough" in study.party("north").reason
    set_policy(home, record_epsilon=1e6)
    assert "should not be called private" in approve(home)["budget_warnings"][0]

    study.operator.request(Encoding.of(record_epsilon=10))
    settle(study.new_owner("south", FRAME, PEOPLE, record_epsilon="none"))
    assert study.party("south").state == "awaiting-approval"
