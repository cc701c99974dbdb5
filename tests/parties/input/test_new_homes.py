"""What a new home allows, and what it must be told."""

import shutil

import pytest

from inpp.home.owner import OwnerHome
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from tests.support.evidence import describe, release
from tests.support.processes import inpp, invoke
from tests.support.study import set_policy
from tests.support.tables import PEOPLE, clinic, save, visits
from tests.support.tallies import settle, steward, uploaded

pytestmark = pytest.mark.usefixtures("forked")


def test_groups_are_refused_with_the_lines_that_allow_them_and_their_price(study):
    settle(home := study.new_owner("north", clinic(100)))
    reason = study.party("north").reason
    assert "gives up differential privacy" in reason
    text = home.policy_file.read_text()
    for line in reason.split("allow it with ")[1].split("`")[1::2]:
        setting = line.partition(" = ")[0]
        (old,) = (each for each in text.splitlines() if each.startswith(f"{setting} = "))
        text = text.replace(f"\n{old}\n", f"\n{line}\n")
    home.policy_file.write_text(text)
    settle(home)
    assert study.party("north").state == "awaiting-approval"


def test_a_new_policy_keeps_its_boxes_out_of_an_svm(study):
    home = release(
        study.new_owner("north", clinic(100), record_epsilon="none", presets=["balanced"])
    )
    for learner in ("svm", "all"):
        with pytest.raises(InputError, match=r"policy of 'north'.*`refuse_svm = false`"):
            study.train(learner=learner)
    set_policy(home, refuse_svm=False)
    settle(home)
    assert study.train(learner="svm").state == "done"


def test_a_home_is_told_once_whose_its_rows_are(study, tmp_path):
    study.join("north")
    home, table = OwnerHome(tmp_path / "north"), save(visits(50), tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"--person-column.*--one-row-per-person"):
        invoke("input", "serve", table, "--home", home.folder)
    with pytest.raises(InputError, match="Leave out --one-row-per-person"):
        home.use_table(table, PEOPLE, one_row_per_person=True)
    home.use_table(table, ReadOptions(), one_row_per_person=True)
    home.use_table(None, ReadOptions())
    assert home.source.one_row_per_person
    home.use_table(None, PEOPLE)
    assert not home.source.one_row_per_person


def test_a_real_home_takes_no_seed_even_among_a_simulations(study, tmp_path):
    home = study.new_owner("north", clinic(100))
    moved = shutil.copytree(home.folder, tmp_path / "trial/north")
    (tmp_path / "trial/.inpp-trial").touch()
    ComputeHome.create(tmp_path / "trial/compute", study.home.study, listen="127.0.0.1:0")
    for folder in (home.folder, moved):
        said = inpp("input", "serve", "--seed=1", "--home", folder, code=2).stderr
        assert "only a simulation's home" in said


def test_the_schema_is_pinned_until_the_steward_accepts_another(private_study):
    study = private_study
    home = study.new_owner("north", clinic(100), approval="auto")
    aimed = study.schema.model_copy(update={"classes": (*study.schema.classes, "measles")})
    with study.home.database.transaction() as connection:
        connection.execute("UPDATE study SET schema = ?", (aimed.to_toml(),))
    study.move_to(study.home.folder)

    settle(home)
    assert "--new-schema" in study.party("north").reason
    assert "--new-schema" in describe(study, home).absent["north"]
    with pytest.raises(InputError, match="--new-schema"):
        steward(home, "approve", "--yes")
    assert (home.study.schema, study.wiretap.of("Upload")) == (study.schema, [])

    assert (
        "differs in 'diagnosis'"
        in invoke("input", "approve", "--yes", "--new-schema", "--home", home.folder).stderr
    )
    settle(home)
    study.schema = aimed
    assert uploaded(study)[0].schema_hash == aimed.hash
    assert study.home.study.encoding == Encoding.of("private", record_epsilon=3)


def test_an_export_of_redcaps_events_says_itself_whose_its_rows_are(study, tmp_path):
    study.join("north")
    export = clinic(20).assign(redcap_event_name="baseline_arm_1").rename_axis("record_id")
    export = export.reset_index().set_index(["record_id", "redcap_event_name"]).reset_index()
    home = OwnerHome(tmp_path / "north")
    home.use_table(save(export, tmp_path / "t.csv"), ReadOptions())
    assert not home.source.one_row_per_person
