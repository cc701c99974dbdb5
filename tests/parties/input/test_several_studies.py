"""One home in two studies: one daemon, one ledger and one budget."""

import shutil

import pytest

from inpp.parties.computation.store import members
from inpp.privacy.ledger.entries import ChargeEntry, ErasureEntry, ReleaseEntry, TalliesEntry
from inpp.protocol.identity import Role
from inpp.storage.errors import InputError
from inpp.study import join
from inpp.tables import Encoding
from inpp.tables.guarantee import Guarantee
from tests.support.evidence import release, respond
from tests.support.processes import eventually, inpp
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, clinic, clinic_schema, save, visits
from tests.support.tallies import people_in, settle, steward, uploaded

pytestmark = pytest.mark.usefixtures("forked")

FRAME = visits(400, each=2)


def narrower(schema):
    return schema.model_copy(update={"columns": schema.columns[1:]})


@pytest.fixture
def second(tmp_path):
    """At the defaults, on other columns than `private_study`."""
    schema = narrower(clinic_schema(fine=False))
    with LocalStudy(tmp_path / "second", schema, Encoding.of(), name="second") as running:
        yield running


def also_in(study, home):
    members.invite(study.home, "north", Role.INPUT).save(invite := study.folder / "north.invite")
    join(invite, home=home.folder)
    (view,) = home.other_studies()
    view.set_study(study.home.study)
    return view


def code_of(home, *words):
    with pytest.raises(InputError) as caught:
        steward(home, *words)
    return caught.value.code


def epsilon(home):
    return steward(home, "ledger")["spending"]["epsilon"]


@pytest.mark.parametrize("has_people", [True, False])
def test_two_schemas_are_each_counted_once_and_their_costs_add(private_study, second, has_people):
    frame, reading = (FRAME, PEOPLE) if has_people else (clinic(400), None)
    home = private_study.new_owner("north", frame, reading, approval="auto")
    other = also_in(second, home)
    for _ in range(2):
        for study, view in ((private_study, home), (second, other)):
            settle(view)
            if not study.operator.status().models:
                study.train(wait_seconds=0)
    assert [len(view.sent(ChargeEntry)) for view in (home, other)] == [2, 2]
    assert people_in(uploaded(second)[-1], second.schema)[0] == pytest.approx(400, abs=150)
    # Two Gaussian mechanisms of ε = 3 are one whose noise is √2 times less, at δ = 1e-6.
    assert epsilon(home) == pytest.approx(4.4, abs=0.06)
    for study, view in ((private_study, home), (second, other)):
        settle(view)
        assert study.party("north").spending.epsilon == epsilon(home)
    second.operator.evidence.ask("describe", Guarantee.of(2.5))
    respond(other)
    assert "beyond the owner's budget" in second.operator.evidence.description().absent["north"]


def test_a_request_that_fits_only_alone_is_refused_and_the_other_study_can_finish(
    private_study, second
):
    home = private_study.new_owner("north", FRAME, PEOPLE, approval="auto", record_epsilon=4.3)
    settle(home)
    settle(also_in(second, home))
    refused = second.party("north")
    assert (refused.state, "other studies" in refused.reason) == ("refused", True)
    private_study.train(wait_seconds=0)
    settle(home)
    assert home.sent(TalliesEntry)[-1].answers == 1
    assert epsilon(home) == pytest.approx(3, abs=0.001)


def test_people_whom_another_study_may_have_counted_get_no_new_budget(private_study, second):
    home = private_study.new_owner("north", FRAME[:600], PEOPLE, approval="auto")
    settle(home)
    save(FRAME, home.table_path)
    settle(also_in(second, home))
    assert code_of(home, "approve", "--study=test", "--new-rows") == "counted-elsewhere"


def test_one_daemon_serves_a_study_that_is_joined_later_and_outlasts_leaving_it(
    private_study, second, daemons
):
    home = private_study.new_owner("north", FRAME, PEOPLE)
    daemons.start("north", "input", "serve", "--home", home.folder)
    private_study.await_state("north", "awaiting-approval")
    also_in(second, home)
    second.await_state("north", "awaiting-approval")
    assert [each["study"] for each in steward(home, "status")["studies"]] == ["test", "second"]
    for words in (["approve", "--yes"], ["withdraw", "--yes"]):
        assert code_of(home, *words) == "several-studies"
    assert code_of(home, "status", "--study=third") == "unknown-study"

    steward(home, "approve", "--yes", "--study=second")
    second.await_state("north", "released")
    assert not private_study.party("north").HasField("release")
    steward(home, "approve", "--yes")  # only one study waits now
    private_study.await_state("north", "released")

    steward(home, "withdraw", "--yes", "--study=second")
    assert not second.await_state("north", "withdrawn").HasField("release")
    members.revoke(second.home, "north")
    eventually(lambda: "The other studies go on" in daemons.log("north"))
    private_study.train()
    assert home.sent(TalliesEntry)[-1].answers == 1
    assert "[second] Released" in daemons.log("north")
    assert daemons.stop("north") == 0


def test_an_erasure_takes_the_tallies_out_of_every_study(private_study, second):
    home = private_study.new_owner("north", FRAME, PEOPLE, approval="auto", record_epsilon=9.0)
    other = also_in(second, home)
    settle(home), settle(other)
    save(FRAME[2:], home.table_path)
    erased = steward(home, "erase", "--yes")
    assert (erased["gone"], erased["delivered"], [*erased["studies"]]) == (
        1,
        True,
        ["test", "second"],
    )
    assert not any(study.party("north").HasField("release") for study in (private_study, second))
    assert len(home.ledger.entries(ErasureEntry)) == 1
    for study, view in ((private_study, home), (second, other)):
        settle(view)
        first, again = uploaded(study)
        assert (first.counts != again.counts).any()


def test_an_erasure_leaves_each_study_the_rest_of_its_boxes(study, tmp_path):
    asked = Encoding.of("balanced", q=0.2)
    with LocalStudy(tmp_path / "second", narrower(study.schema), asked, name="second") as second:
        home = release(study.owner("north", FRAME, PEOPLE, holdout_share=0.0))
        other = release(also_in(second, home))
        save(FRAME[2:], home.table_path)
        steward(home, "erase", "--yes")
        for each, view in ((study, home), (second, other)):
            before, after = view.sent(ReleaseEntry)
            assert after.en_boxes < before.en_boxes
            assert each.party("north").release.digest == after.digest


def test_reading_options_can_be_one_studys_but_not_the_person_column(
    private_study, second, daemons
):
    home = private_study.new_owner("north", FRAME, PEOPLE)
    other, serve = (
        also_in(second, home),
        ("input", "serve", "--study=second", "--home", home.folder),
    )
    assert "one person column" in inpp(*serve, "--person-column=age", code=2).stderr
    daemons.start("north", *serve, "--missing", "weight=0")
    second.await_state("north", "awaiting-approval")
    assert (home.source.reading, other.source.reading.missing) == (PEOPLE, {"weight": ("0",)})


def test_a_table_that_another_home_has_served_is_refused(private_study, tmp_path, daemons):
    table, copy = save(FRAME, tmp_path / "rows.csv"), save(FRAME, tmp_path / "copy.csv")
    private_study.join("north"), private_study.join("south")

    def serve(name, file):
        return "input", "serve", file, "--person-column=patient", "--home", tmp_path / name

    daemons.start("north", *serve("north", table))
    private_study.await_state("north", "awaiting-approval")
    daemons.stop("north")
    save(FRAME[2:], table)
    for file in (table, copy):
        refusal = inpp(*serve("south", file), code=2).stderr
        assert f"inpp join INVITE --home {tmp_path / 'north'}" in refusal
    shutil.move(tmp_path / "north", tmp_path / "moved")
    daemons.start("moved", *serve("moved", copy))
    eventually(lambda: "Connected to" in daemons.log("moved"))
