"""An owner's tallies and its budget, against a real server."""

import shutil

import numpy as np
import pandas as pd
import pytest

from inpp.cli.checks import examine
from inpp.home.owner import OwnerHome
from inpp.parties.computation.store.members import invite
from inpp.parties.input.continuity import find_loss, start_afresh
from inpp.privacy.ledger.entries import ChargeEntry, PeopleEntry
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.storage.errors import InputError
from inpp.study import preview
from inpp.tables import Encoding, Schema
from inpp.tables.tallies import STEPS, TallyLayout
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import PEOPLE, clinic, clinic_schema, save, visits
from tests.support.tallies import people_in, settle, steward, uploaded

pytestmark = pytest.mark.usefixtures("forked")

CLEAR = 1e5  # an ε whose noise is far below one person, so that counts can be checked
FRAME = visits(120, each=3)


def asking(epsilon):
    return Encoding.of("private", record_epsilon=epsilon)


@pytest.fixture
def study(tmp_path):
    with LocalStudy(tmp_path, encoding=asking(3)) as running:
        yield running


def released(study, frame=FRAME, reading=PEOPLE, name="north", **policy):
    home = study.owner(name, frame, reading, **policy)
    steward(home, "approve", "--yes")
    settle(home)
    return home


def charges(home):
    return home.ledger.entries(ChargeEntry)


def test_no_noise_is_drawn_before_the_yes_and_none_is_seen_before_it_has_left(study):
    home = study.owner("north", FRAME, PEOPLE, record_epsilon=3.0)
    settle(home)
    shown = steward(home, "approve")
    assert (study.party("north").state, shown["approved"]) == ("awaiting-approval", False)
    assert not charges(home)
    assert not [*home.ledger_folder.glob("files/*")]
    assert (shown["people"], shown["spent"], shown["left"]) == (120, 3, 0)
    assert "left to validate a model here" in shown["budget_warnings"][0]

    steward(home, "approve", "--digest", shown["digest"][:12])
    export = "ledger", "--export", home.decision.number, "--out", study.folder / "out"
    with pytest.raises(InputError, match="not confirmed these tallies"):
        steward(home, *export)
    settle(home)
    steward(home, *export)
    counts = pd.read_csv(study.folder / "out" / "tallies.csv")["count"]
    assert counts.to_numpy() == pytest.approx(uploaded(study)[0].counts[0] / STEPS, abs=1e-3)


def test_the_noise_on_the_wire_has_the_variance_that_the_ledger_charged_for(tmp_path):
    wards = [f"w{n}" for n in range(500)]
    columns = [{"name": name, "kind": "category", "categories": wards} for name in ("a", "b")]
    schema = Schema(declared=True, label="y", classes=("0", "1"), columns=columns)
    with LocalStudy(tmp_path, schema, asking(1)) as study:
        frame = pd.DataFrame({"a": wards, "b": wards, "y": "0"})
        (charge,) = charges(released(study, frame, None))
        exact = np.tile([[1, 0]] * 500 + [[0, 0]], (2, 1)).ravel()
        noise = uploaded(study)[0].counts[0] / STEPS - exact
    assert noise.std() == pytest.approx(np.sqrt(2 / (2 * charge.rho)), rel=0.09)
    assert abs(noise.mean()) < 1


def test_asking_again_is_free_and_beyond_the_cap_is_refused_with_nothing_spent(study):
    home = released(study, record_epsilon=4.0, approval="auto")
    study.operator.request(asking(3.9))
    settle(home)
    party = study.party("north")
    assert party.state == "refused"
    assert "beyond the owner's budget" in party.reason
    assert party.reason in [check.found for check in examine(home.folder)]
    assert len(charges(home)) == 1

    study.operator.request(asking(party.spending.left))  # which the refusal says still fits
    settle(home)
    study.operator.request(asking(3))
    settle(OwnerHome(home.folder))
    first, second, again = (each.to_bytes() for each in uploaded(study))
    assert first == again != second
    assert len(charges(home)) == 2
    assert 2 < study.party("north").spending.epsilon <= 4  # the first draw alone is 1.4
    assert steward(home, "ledger")["spending"]["epsilon"] == study.party("north").spending.epsilon


def test_the_cap_holds_across_studies(study, tmp_path):
    home = released(study, record_epsilon=3.0, approval="auto")
    with LocalStudy(tmp_path / "second", encoding=asking(2.9)) as other:
        join(invite(other.home, "north", Role.INPUT), home.folder, replace=True)
        settle(OwnerHome(home.folder))
        assert "beyond the owner's budget" in other.party("north").reason
        assert not uploaded(other)


def test_a_lost_ledger_does_not_fill_the_budget_again(study):
    home = released(study, record_epsilon=3.0, approval="auto")
    shutil.rmtree(home.ledger_folder)
    start_afresh(home.folder, find_loss(OwnerHome(home.folder)), "steward")
    settle(OwnerHome(home.folder))
    assert "beyond the owner's budget" in study.party("north").reason
    assert study.party("north").spending.outside == ["whatever a lost ledger held"]


@pytest.mark.parametrize(
    ("policy", "state", "reason"),
    [
        ({}, "awaiting-approval", ""),
        ({"record_epsilon": 3.0, "max_membership": 0.6}, "awaiting-approval", ""),
        ({"record_epsilon": 3.0, "presets": ["balanced"]}, "refused", "not among its `presets`"),
        ({"record_epsilon": 3.0, "labels": "hidden"}, "refused", "hides `labels`"),
        ({"record_epsilon": 3.0, "delta": 1e-9}, "refused", "beyond the owner's budget"),
    ],
)
def test_tallies_leave_unasked_only_under_a_cap_that_they_fit(study, policy, state, reason):
    settle(home := study.owner("north", FRAME, PEOPLE, approval="auto", **policy))
    assert study.party("north").state == state
    assert reason in study.party("north").reason
    assert not charges(home)


def test_later_people_wait_for_the_steward_and_later_visits_are_never_new_people(study):
    study.operator.request(asking(CLEAR))
    home = released(study, record_epsilon=CLEAR, approval="auto")
    more = pd.concat([FRAME, FRAME[:30].assign(age=99), visits(40, first=500)])
    save(more.sample(frac=1, random_state=0), home.table_path)
    settle(home)
    assert len(charges(home)) == 1

    steward(home, "approve", "--yes", "--new-rows")
    settle(home)
    assert people_in(uploaded(study)[-1], study.schema) == [120, 40]
    assert [charge.batches for charge in charges(home)] == [(0,), (1,)]
    assert steward(home, "approve", "--yes")["pending"] is False


@pytest.mark.parametrize("how", ["edited without ids", "renumbered", "person column named"])
def test_someone_who_may_have_been_counted_starts_from_what_was_spent(study, how):
    frame = clinic(100).assign(patient=range(100))
    home = released(study, frame, PEOPLE if how == "renumbered" else None, record_epsilon=3.0)
    study.train(wait_seconds=0)
    settle(home)
    if how == "person column named":
        home.use_table(None, PEOPLE)
    else:
        change = {"patient": range(50, 150)} if how == "renumbered" else {"ward": "east"}
        save(frame.assign(**change), home.table_path)
    with pytest.raises(InputError, match="beyond the owner's budget"):
        steward(home, "approve", "--yes", "--recount")
    with pytest.raises(InputError, match="--recount"):
        steward(home, "approve", "--yes", "--new-rows")
    assert len(home.ledger.entries(PeopleEntry)) == 1


def test_an_erased_persons_batch_goes_whole_and_the_others_are_counted_again_at_a_cost(study):
    study.operator.request(asking(CLEAR))
    home = released(study, record_epsilon=CLEAR)
    save(both := pd.concat([FRAME, visits(40, first=500)]), home.table_path)
    steward(home, "approve", "--yes", "--new-rows")
    settle(home)
    before = uploaded(study)[-1]

    save(both[both["patient"] != "P7"], home.table_path)
    erased = steward(home, "erase", "--yes")
    assert (erased["gone"], erased["batches"], erased["to_count_again"]) == (1, 1, 119)
    assert not study.party("north").HasField("release")
    settle(home)
    assert (uploaded(study)[-1].counts == before.counts[1:]).all()
    assert study.party("north").state == "awaiting-approval"

    set_policy(home, record_epsilon=3 * CLEAR)
    save(both, home.table_path)  # an old export brings nobody back
    steward(home, "approve", "--yes")
    settle(home)
    assert people_in(uploaded(study)[-1], study.schema) == [40, 119]


def test_a_column_that_is_never_released_counts_as_gaps(study):
    study.operator.request(asking(CLEAR))
    released(study, never_release=["age"], record_epsilon=CLEAR)
    layout = TallyLayout(study.schema)
    ages = uploaded(study)[0].counts.reshape(layout.shape)[: layout.starts[1]].sum(axis=1) / STEPS
    assert ages == pytest.approx([0] * 8 + [120], abs=0.2)


def test_a_cap_stops_boxes_and_names_those_that_left_as_outside_the_guarantee(study):
    study.operator.request(Encoding.of("balanced"))
    home = released(study)
    set_policy(home, record_epsilon=3.0)
    save(FRAME[FRAME["patient"].str.len() > 2], home.table_path)
    uploads = len(study.wiretap.of("Upload"))
    steward(home, "erase", "--yes")
    settle(home)
    party = study.party("north")
    assert "has no differential privacy" in party.reason
    assert party.spending.outside == ["boxes"]
    assert not party.HasField("release")  # what remained would show whose boxes went
    assert len(study.wiretap.of("Upload")) == uploads


def test_a_small_table_is_warned_of_at_home_and_still_answers(study):
    home = study.owner("north", clinic(12, classes=["flu"]))
    assert "fewer columns" in steward(home, "approve", "--yes")["size_warnings"][0]
    settle(home)
    assert (study.party("north").state, study.party("north").reason) == ("released", "")


def test_too_many_tallies_are_refused_before_anyone_is_asked(tmp_path):
    names = [str(n) for n in range(1_000)]
    column = {"name": "code", "kind": "category", "categories": names}
    schema = Schema(declared=True, label="y", classes=names[:30], columns=[column])
    with LocalStudy(tmp_path, schema) as study:
        with pytest.raises(InputError, match=r"30,030 tallies.*at most 25,000"):
            study.operator.request(asking(3))
        assert study.home.study.encoding == Encoding.of("balanced")


def test_a_preview_is_a_throwaway_draw_of_each_count(tmp_path):
    clinic_schema(fine=False).save(schema := tmp_path / "schema.toml")
    frame = clinic(150)
    options = {"schema": schema, "counts": True, "out": tmp_path / "out"}
    counts = preview(frame, record_epsilon=CLEAR, **options).tables["tallies"]
    assert [*counts] == ["column", "lo", "hi", "category", "label", "count"]
    for line in counts[(counts["column"] == "age") & (counts["lo"] != "")].itertuples():
        ages = frame["age"][frame["diagnosis"] == line.label]
        assert line.count == pytest.approx(ages.between(int(line.lo), int(line.hi)).sum(), abs=0.2)

    result = preview(frame, sweep=True, seed=0, **options)
    assert (result.tables["tallies"]["count"] < 0).any()
    assert result.summary["risk"]["membership"]["value"] == pytest.approx(0.666, abs=1e-3)
    assert "must not be shared" in (tmp_path / "out" / "report.html").read_text()
    weakest, *_, strongest = result.summary["sweep"]
    assert weakest["alone"] < strongest["alone"] > 0.9
