from dataclasses import replace

import pytest

from inpp.parties.computation.store import members, releases
from inpp.parties.computation.store.backup import back_up, restore
from inpp.parties.labeller import party
from inpp.parties.labeller.party import Labeller
from inpp.protocol.identity import Role
from inpp.storage.errors import InputError
from inpp.tables import LabelSets
from inpp.tables.reading import ReadOptions
from tests.support.tables import clinic


@pytest.fixture
def key(study):
    return study.owner("north", clinic(9)).labelling_key


@pytest.fixture
def submit(study, key):
    labeller = Labeller(study.folder / "ann", study.join("ann", Role.LABELLER))

    def send(text, key=key):
        (study.folder / "sets.csv").write_text(text)
        return labeller.submit(study.folder / "sets.csv", "id", key, ReadOptions())

    send.retract = labeller.retract
    return send


def test_submitting_twice_changes_nothing_however_the_file_is_saved(study, submit):
    first, notes = submit("id,not_label\n7,flu\n8,well\n9,\n")
    assert (first.records, first.unmatched, first.repeated) == (2, 2, False)
    assert "left out 1 row without a set (row 4)" in notes[0]
    before = study.stored()
    again, _ = submit("NOT LABEL;note;ID\nWell;x;008\nflu;y;7\n")
    assert (again.digest, again.repeated) == (first.digest, True)
    assert study.stored() == before
    assert study.party("ann").label_sets == 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,flu\n2,gout", "row 3, column 'not_label': unknown class"),
        ("1,flu\n2,flu|well|asthma", "row 3, column 'not_label': it rules out every class"),
        ("1,flu|well\n2,flu", "row 2, column 'not_label': it leaves only one class open"),
        ("1,\n2,?", "rows 2, 3, column 'not_label': no class is ruled out"),
        ("1,flu\n1,well", "rows 2, 3, column 'id': the id is used more than once"),
    ],
)
def test_a_bad_file_is_refused_by_row_and_nothing_is_sent(study, submit, rows, cause):
    with pytest.raises(InputError, match=cause):
        submit(f"id,not_label\n{rows}\n")
    assert study.wiretap.of("Submit") == []


def test_a_restore_does_not_revive_sets_that_were_retracted(study, submit):
    submit("id,not_label\n1,flu\n2,flu\n")
    back_up(study.home, study.folder / "b.tar")
    submit.retract()
    study.move_to(restore(study.folder / "b.tar", study.folder / "restored").folder)
    members.confirm(study.home, ["ann", "north"])
    assert "Nothing of it is used" in study.party("ann").reason
    submit("id,not_label\n1,well\n")
    assert (study.party("ann").label_sets, study.party("ann").reason) == (1, "")


def test_an_older_copy_of_a_labellers_home_does_not_repeat_its_retraction(study, submit):
    submit.retract()
    (mark,) = (study.folder / "ann").glob("retraction-*")
    older = mark.read_bytes()
    submit.retract()
    submit("id,not_label\n1,flu\n2,flu\n")
    mark.write_bytes(older)
    submit("id,not_label\n3,flu\n")
    assert study.party("ann").label_sets == 3


def test_sets_whose_file_was_lost_are_stored_when_they_are_submitted_again(study, submit):
    submit("id,not_label\n1,flu\n")
    next(study.home.releases.iterdir()).unlink()
    assert not submit("id,not_label\n1,flu\n")[0].repeated
    assert (study.party("ann").label_sets, study.operator.status().warnings) == (1, [])


def test_a_key_of_another_study_or_of_no_owner_is_refused(submit, key):
    for change, cause in (({"study": "x"}, "another study"), ({"owner": "ann"}, "no owner")):
        with pytest.raises(InputError, match=cause):
            submit("id,not_label\n1,flu\n", key.model_copy(update=change))


def test_the_server_itself_refuses_a_set_that_is_a_label(study, submit, monkeypatch):
    def with_labels(*arguments, read=party.read_submission):
        submission, notes = read(*arguments)
        return replace(submission, labels=LabelSets(~submission.labels.ruled_out)), notes

    monkeypatch.setattr(party, "read_submission", with_labels)
    before = study.stored()
    with pytest.raises(InputError, match="leave at least two open"):
        submit("id,not_label\n1,flu\n")
    assert study.stored() == before


@pytest.mark.parametrize("ending", ["retract", "revoke", "the owner withdraws"])
def test_submissions_are_deleted_when_taken_back(study, submit, ending):
    submit("id,not_label\n1,flu\n")
    assert len(list(study.home.releases.iterdir())) == 1
    if ending == "retract":
        assert submit.retract() == 1
    elif ending == "revoke":
        members.revoke(study.home, "ann")
    else:
        assert releases.withdraw(study.home, "north").submissions_deleted == 1
        with pytest.raises(InputError, match="has withdrawn"):
            submit("id,not_label\n1,flu\n")
    assert list(study.home.releases.iterdir()) == []
