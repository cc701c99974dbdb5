import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from inpp.disclosures.releases.advice import advise
from inpp.disclosures.runs.owner.rows import departures, rows_for_federation
from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import backup, members
from inpp.parties.input.continuity import reconcile
from inpp.parties.input.daemon.releaser import Releaser
from inpp.parties.input.daemon.room import RoomWait
from inpp.parties.input.gate.dispatch import Gate
from inpp.parties.input.steward import erasure
from inpp.parties.labeller.party import Labeller
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import ErasureEntry
from inpp.protocol.channel import Denied, connect
from inpp.protocol.client import ask_study
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.storage.errors import InputError
from inpp.tables import Encoding, Release
from inpp.tables.reading import ReadOptions
from inpp.tables.submission import Submission
from tests.support import gate
from tests.support.gate import record_score
from tests.support.models import clinic_bundle
from tests.support.processes import eventually, inpp, invoke, invoke_json
from tests.support.study import ALLOWS_GROUPS, LocalStudy, set_policy
from tests.support.tables import PEOPLE, as_records, save, visits

pytestmark = pytest.mark.usefixtures("forked")

FRAME, K = visits(120, each=3), 5


def release(study, frame=FRAME, reading=PEOPLE, **policy):
    """An owner whose release the study holds."""
    home = study.owner("north", frame, reading, **policy)
    send(home)
    return home


def send(home):
    gate.approve(home, seed=1)
    with connect(home.membership) as channel:
        Gate(home, channel).upload(home.decision)


def put(home, frame):
    save(frame, home.table_path)


def without(*patients):
    return FRAME[~FRAME["patient"].isin(patients)]


def members_of(home, frame=FRAME):
    """The patients in each box of D_EN and in each finer group, by the box's edges."""
    (cohort,) = home.cohorts()
    table = home.match(as_records(frame, options=home.source.reading), cohort.schema, [cohort])
    batch = cohort.batch
    groups = batch.home[batch.released]
    patients = frame["patient"].to_numpy()[table.found[: len(groups)]]
    return {
        edge: set(patients[member_of == number])
        for boxes, member_of in ((batch.fine, groups), (batch.coarse, batch.parents[groups]))
        for number, edge in enumerate(edges(boxes))
    }


def edges(groups):
    return [(bytes(lo), bytes(hi)) for lo, hi in zip(groups.boxes.lo, groups.boxes.hi, strict=True)]


def boxes_in(release):
    return {*edges(release.coarse), *edges(release.fine)}


def stored(folder):
    (path,) = (folder / "releases").glob("*.release")
    return Release.from_bytes(path.read_bytes())


def someone(home):
    return min(next(iter(members_of(home).values())))


def someone_held_out(home):
    return min({*FRAME["patient"]} - set().union(*members_of(home).values()))


def erase(home, *options):
    return json.loads(
        invoke("input", "erase", "--home", home.folder, "--yes", "--json", *options).stdout
    )


def test_a_deleted_patient_is_in_no_box_at_the_server_and_the_others_stay_among_k(
    tmp_path, daemons, schema
):
    save(FRAME, tmp_path / "visits.csv")
    (tmp_path / "schema.toml").write_text(schema.to_toml())
    server, north = ("--home", tmp_path / "compute"), ("--home", tmp_path / "north")
    invoke(
        "compute",
        "init",
        "--schema",
        tmp_path / "schema.toml",
        "--listen",
        "127.0.0.1:0",
        "--preset=balanced",
        *server,
    )
    daemons.start("compute", "compute", "serve", *server)
    eventually(lambda: "Serving" in daemons.log("compute"))
    invoke(
        "compute", "invite", "north", "--role", "input", "--out", tmp_path / "north.invite", *server
    )
    invoke("join", tmp_path / "north.invite", *north)
    set_policy(home := OwnerHome(tmp_path / "north"), approval="auto", **ALLOWS_GROUPS)
    daemons.start("north", "input", "serve", "visits.csv", "--person-column", "patient", *north)
    eventually(lambda: "Released" in daemons.log("north"))
    for learner in ("svm", "linear"):
        invoke("compute", "train", "--learner", learner, "--search", "none", *server)

    people, before = members_of(home), stored(tmp_path / "compute")
    patient = min(people[edges(before.fine)[0]])
    theirs = {box for box in boxes_in(before) if patient in people[box]}
    put(home, without(patient))
    eventually(lambda: "inpp input erase" in daemons.log("north"))
    refused = inpp("input", "erase", *north, code=2)
    assert stored(tmp_path / "compute").digest() == before.digest()

    done = invoke_json("input", "erase", *north, answer="y\n")
    after = stored(tmp_path / "compute")
    gone = boxes_in(before) - boxes_in(after)
    others = set().union(*(people[box] for box in gone)) - {patient}
    assert (done["gone"], done["boxes"], done["others"]) == (1, len(gone), len(others))
    assert f"{len(others)} other people" in refused.stderr
    assert theirs <= gone
    assert boxes_in(after) < boxes_in(before)
    assert all(len(people[box] - {patient}) >= K for box in boxes_in(after))
    for path in filter(lambda path: path.is_file(), (tmp_path / "compute").rglob("*")):
        content = path.read_bytes()
        assert not any(lo in content and hi in content for lo, hi in theirs), path

    assert sorted(path.stem for path in (tmp_path / "compute/models").iterdir()) == [
        "job2-model1",
        "job2-model2",
    ]
    status = invoke("compute", "status", *server).stdout
    assert re.search("job1-model2 .* deleted: north erased people", status)
    assert re.search("job2-model2 .* needs retraining", status)
    assert patient not in daemons.log("north") + daemons.log("compute")
    assert not erase(home)["erased"]
    put(home, without(patient, min(people[edges(after.fine)[0]])))
    eventually(lambda: daemons.log("north").count("No longer in the table: 1 person") == 2)

    put(home, FRAME)  # an old export brings nobody back
    assert gate.propose(home).digest == after.digest()


def test_someone_who_goes_right_after_an_erasure_is_pointed_out_too(study, caplog):
    home = release(study)
    patient, boxes = someone(home), members_of(home).values()
    other = min(set().union(*boxes).difference(*(each for each in boxes if patient in each)))
    with connect(home.membership) as channel:
        releaser = Releaser(home, channel, 1, RoomWait(home.folder))
        put(home, without(patient))
        releaser._advise(home.study)
        releaser._advise(home.study)
        assert caplog.text.count("No longer in the table: 1 person") == 1

        erase(home)
        put(home, without(patient, other))  # before the daemon has looked again
        releaser._advise(home.study)
    assert caplog.text.count("No longer in the table: 1 person") == 2


def test_an_erasure_waits_for_a_server_that_is_down_and_outlives_its_restore(study, daemons):
    home = release(study)
    backup.back_up(study.home, study.folder / "before.tar")
    before, patient = stored(study.home.folder), someone(home)
    theirs = {box for box, people in members_of(home).items() if patient in people}
    put(home, pd.concat([without(patient), visits(30, seed=5, first=500)]))
    study.close()
    assert not erase(home)["delivered"]

    def is_erased():
        return study.party("north").state == "awaiting-approval"

    study.restart()
    daemons.start("north", "input", "serve", "--home", home.folder)
    eventually(is_erased)
    rest = boxes_in(stored(study.home.folder))
    assert rest <= boxes_in(before) - theirs

    study.close()
    backup.restore(study.folder / "before.tar", study.folder / "restored")
    study.move_to(study.folder / "restored")
    assert boxes_in(stored(study.home.folder)) == boxes_in(before)
    members.confirm(study.home, ["north"])
    eventually(is_erased)
    assert boxes_in(stored(study.home.folder)) == rest


def test_two_erasures_that_were_never_sent_both_arrive(study):
    home = release(study)
    people = members_of(home)
    first = someone(home)
    second = min(max(people.values(), key=lambda group: first not in group))
    for gone in ([first], [first, second]):
        put(home, without(*gone))
        erasure.record_erasure(home, erasure.plan_erasure(home))
    assert erase(home)["delivered"]
    assert not any({first, second} & people[box] for box in boxes_in(stored(study.home.folder)))
    assert gate.is_approved(home)


def test_a_yes_lapses_if_the_table_has_changed_since(study):
    home = release(study)
    put(home, without("P1"))
    shown = erasure.plan_erasure(home)
    put(home, without("P1", "P2"))
    with pytest.raises(InputError, match="nothing was erased"):
        erasure.record_erasure(home, shown)
    assert home.sent(ErasureEntry) == []


def test_a_table_that_is_suddenly_half_its_size_or_empty_erases_nobody(study):
    home = release(study)
    put(home, FRAME[:180])
    assert "Check that the export is whole" in advise(home, home.study)[0]
    with pytest.raises(InputError, match=r"60 of the 120 people .* add --many"):
        erase(home)
    put(home, FRAME[:0])
    with pytest.raises(InputError, match="no rows"):
        erase(home, "--many")
    assert home.sent(ErasureEntry) == []
    put(home, FRAME[:3])
    assert erase(home, "--many")["gone"] == 119
    assert not list(study.home.releases.iterdir())


def test_a_deleted_patients_boxes_reach_no_new_study_no_higher_q_and_no_run(study, tmp_path):
    home = release(study, federated=True)
    people, patient = members_of(home), someone(home)
    everyone = len(rows_for_federation(home, home.study))
    put(home, without(patient))
    assert gate.is_approved(home)
    assert departures(home)

    boxed = rows_for_federation(home, home.study)
    assert 0 < len(boxed) < everyone
    assert not any(patient in people[box] for box in edges(boxed))
    higher = replace(study.home.study, encoding=Encoding.of("balanced", q=1))
    with pytest.raises(InputError, match="Run `inpp input erase` first"):
        gate.propose(home, higher)

    with LocalStudy(tmp_path / "other") as other:
        join(members.invite(other.home, "north", Role.INPUT), home.folder, replace=True)
        (moved := OwnerHome(home.folder)).set_study(other.home.study)
        send(moved)
        assert not any(patient in people[box] for box in boxes_in(stored(other.home.folder)))
        plan = erasure.plan_erasure(moved)
        assert (plan.entry.concerns_study, [*plan.reached.values()]) == (False, ["test"])


def test_an_erased_patient_is_in_no_run_on_exact_rows_even_if_the_table_has_them_again(study):
    home = release(study, federated=True, federated_rows="exact")
    everyone, patient = len(rows_for_federation(home, home.study)), someone(home)
    put(home, without(patient))
    erase(home)
    put(home, FRAME)
    assert len(rows_for_federation(home, home.study)) == everyone - 3


def test_a_corrected_label_is_pointed_out_and_erased_only_on_request(study):
    home = release(study)
    people, patient = members_of(home), someone(home)
    theirs = FRAME["patient"] == patient
    label = "flu" if FRAME["diagnosis"][theirs].iloc[0] != "flu" else "well"
    put(home, FRAME.assign(diagnosis=FRAME["diagnosis"].mask(theirs, label)))
    (said,) = advise(home, home.study)
    assert re.search("Changed since they were grouped: 1 person.*erase --edited", said)
    assert not erase(home)["erased"]
    assert erase(home, "--edited")["edited"] == 1
    assert not any(patient in people[box] for box in boxes_in(stored(study.home.folder)))
    assert advise(home, home.study) == []
    assert gate.is_approved(home)


def test_a_score_counts_people_and_ends_for_good_once_a_held_out_one_is_erased(study):
    home = release(study, holdout_share=0.3)
    held_out = {*FRAME["patient"]} - set().union(*members_of(home).values())
    bundles = [clinic_bundle(kind).seal(study.home.signing_key) for kind in ("forest", "svm")]
    assert record_score(home, "a", bundles[0]).counts.rows == len(held_out)

    digest = home.decision.digest
    put(home, without(someone_held_out(home)))
    assert "no longer scores" in advise(home, home.study)[-1]
    done = erase(home)
    assert (done["held_out"], done["boxes"], home.decision.digest) == (1, 0, digest)
    assert study.wiretap.of("Erase") == []
    put(home, FRAME)
    assert "no longer scores" in record_score(home, "b", bundles[1]).declined


def test_a_home_of_rows_that_is_given_people_is_offered_to_erase_its_small_boxes(study):
    frame = visits(150, each=[1] * 100 + [6] * 50)
    home = release(study, frame, ReadOptions())
    people, before = members_of(home, frame), stored(study.home.folder)
    small = sum(len(people[box]) < K for box in edges(before.coarse) + edges(before.fine))
    home.use_table(None, PEOPLE)
    assert f"Fewer than 5 people are in {small} boxes" in advise(home, home.study)[0]
    assert erase(home)["small_boxes"] == small
    assert min(len(people[box]) for box in boxes_in(stored(study.home.folder))) >= K


@pytest.mark.parametrize(
    ("stricter", "reason"),
    [
        ({"min_k": 8}, "below its `min_k` of 8"),
        ({"max_q": 0.1}, "above its `max_q`"),
        ({"min_width": 4}, "wider ranges"),
        ({"never_release": ["age"]}, "now under `never_release`"),
        ({"labels": "hidden"}, "left as exact labels"),
    ],
)
def test_a_stricter_policy_is_told_what_stands_and_stops_the_remainder(study, stricter, reason):
    home = release(study)
    patient = someone(home)
    set_policy(home, **stricter)
    (said,) = advise(home, home.study)
    assert re.search(f"still has release .*{reason}.*inpp input withdraw", said)
    put(home, without(patient))
    assert erase(home)["digest"] == ""
    assert not list(study.home.releases.iterdir())


def test_a_revoked_owner_can_withdraw_until_another_takes_its_name(study):
    home = release(study)
    study.train(learner="svm")
    members.revoke(study.home, "north")
    invite = members.invite(study.home, "north", Role.INPUT)
    invoke("input", "withdraw", "--home", home.folder, "--yes")
    assert not list(study.home.models.iterdir())
    join(invite, study.folder / "successor")
    with pytest.raises(Denied, match="revoked"):
        invoke("input", "withdraw", "--home", home.folder, "--yes")


def test_labellers_lose_the_sets_of_the_erased_boxes_and_no_others(study):
    frame = FRAME.rename_axis("visit").reset_index()
    reading = ReadOptions(person_column="patient", id_column="visit")
    home = release(study, frame, reading, labels="hidden", pseudonyms=True, holdout_share=0.0)
    labeller = Labeller(study.folder / "ann", study.join("ann", Role.LABELLER))
    sets = save(frame[["visit"]].assign(not_label="flu"), study.folder / "sets.csv")
    labeller.submit(sets, "visit", home.labelling_key, ReadOptions())

    put(home, frame[3:])
    send(home)  # which blanks the patient's pseudonyms, before the erasure
    done, rest = erase(home), stored(study.home.folder).sets
    (path,) = study.home.releases.glob("*.sets")
    with path.open("rb") as file:
        kept = Submission.read(file).pseudonyms
    assert sorted(map(bytes, kept)) == sorted(map(bytes, rest.pseudonyms))
    assert len(kept) == 360 - 3 * (1 + done["others"]) == study.party("ann").label_sets


def test_an_older_copy_of_the_home_does_not_undo_an_erasure(study):
    home = release(study)
    older = OwnerHome(shutil.copytree(home.folder, study.folder / "older"))
    put(home, without(someone(home)))
    erase(home)
    with connect(older.membership) as channel:
        reconcile(older, ask_study(channel))
    with pytest.raises(BrokenLedger, match="1 erasure"):
        gate.propose(older)


def test_approve_says_what_stands_even_while_the_policy_refuses(study):
    set_policy(home := release(study), min_k=8)
    assert "still has release" in inpp("input", "approve", "--home", home.folder, code=2).stderr
