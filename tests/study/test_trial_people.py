"""In a trial with a person column, a person is on one side of every split."""

import numpy as np
import pytest

from inpp.models import MvIIIEClassifier
from inpp.models.evaluation.baselines import fit_baselines
from inpp.storage.errors import InputError
from inpp.study.trial.inputs import prepare
from inpp.tables.reading import InferOptions
from tests.support.tables import CLASSES, PEOPLE, as_records, clinic_schema, infer, save, visits

OPTIONS = InferOptions("diagnosis", reading=PEOPLE, fine=True)


def marked(people, each=4, **options):
    """Each patient has an age of their own, by which the tests know them without the ids."""
    frame = visits(people, each, **options)
    return frame.assign(age=frame["patient"].str[1:].astype(int))


@pytest.fixture
def schema_file(tmp_path):
    frame = visits(200, 1).assign(age=np.arange(200) // 2 * 2).drop(columns="patient")
    infer(save(frame, tmp_path / "all.csv"), keep=["age"])[0].save(tmp_path / "schema.toml")
    return tmp_path / "schema.toml"


def patients(records):
    return set(records.boxes.lo[:, 0].tolist())


@pytest.mark.parametrize("skew", [None, 0.5])
def test_people_are_dealt_to_owners_whole(tmp_path, schema_file, skew):
    file = save(marked(90, [300] + [3] * 89).sample(frac=1, random_state=0), tmp_path / "t.csv")
    inputs = prepare([file], OPTIONS, owners=3, skew=skew, schema_file=schema_file, seed=0)
    sizes = [len(patients(own)) for own in inputs.owners.values()]
    assert sum(sizes) == 90
    assert sizes == [own.count_people() for own in inputs.owners.values()]
    assert skew or sizes == [30, 30, 30]


def test_test_rows_of_people_who_train_are_left_out_with_a_note(tmp_path, schema_file):
    train = save(marked(60), tmp_path / "train.csv")
    later = marked(30, first=50).assign(patient=lambda frame: frame["patient"].str.lower())
    inputs = prepare(
        [train], OPTIONS, test=save(later, tmp_path / "t.csv"), schema_file=schema_file
    )
    assert patients(inputs.test) == set(range(60, 80))
    assert any("left out 40 rows of 10 people" in note for note in inputs.notes)
    with pytest.raises(InputError, match="every person here also has rows to train on"):
        prepare([train], OPTIONS, test=train)
    with pytest.raises(InputError, match=r"t\.csv has no column 'patient' for --person-column"):
        prepare([train], OPTIONS, test=save(later.drop(columns="patient"), tmp_path / "t.csv"))


def test_a_person_at_two_sites_is_held_out_at_both_or_neither(tmp_path, schema_file):
    frame = marked(100).assign(site=["north", "south"] * 200)
    file = save(frame, tmp_path / "t.csv")
    inputs = prepare([file], OPTIONS, owner_column="site", schema_file=schema_file, seed=0)
    north, south = inputs.owners.values()
    assert patients(north) == patients(south) == set(range(100)) - patients(inputs.test)
    assert len(inputs.test) == pytest.approx(40, abs=8)
    assert [len(rows) for rows in inputs.test_rows.values()] == [len(inputs.test) / 2] * 2
    assert any("Several owners have rows of 100 people" in note for note in inputs.notes)


def test_too_few_people_are_refused(tmp_path, schema_file):
    with pytest.raises(InputError, match="names 4 people, fewer than k = 5"):
        prepare([save(marked(4, 50), tmp_path / "t.csv")], OPTIONS, schema_file=schema_file)
    with pytest.raises(InputError, match="9 owners of 8 people"):
        prepare([save(marked(8, 50), tmp_path / "t.csv")], OPTIONS, owners=9)


def test_a_schema_that_lists_the_person_column_is_refused(tmp_path):
    file = save(visits(30, 6), tmp_path / "t.csv")
    infer(file, keep=["patient"])[0].save(tmp_path / "schema.toml")
    with pytest.raises(InputError, match="lists 'patient' as a feature"):
        prepare([file], OPTIONS, schema_file=tmp_path / "schema.toml")


def test_the_boosting_baseline_does_not_take_knowing_a_patient_for_knowing_the_class():
    frame = visits(80, 8)
    frame["diagnosis"] = np.random.default_rng(1).choice(CLASSES[:2], 80).repeat(8)  # mere chance
    own, new = as_records(frame, options=PEOPLE), as_records(visits(100, 1, seed=1))
    chances = fit_baselines(own, new.boxes, clinic_schema(), seed=0)["boosting"]
    assert chances.max(axis=1).mean() < 0.7


def test_folds_by_person_do_not_reward_a_learner_for_knowing_the_patient():
    frame = visits(60, 6)
    frame["diagnosis"] = np.random.default_rng(1).choice(CLASSES[:2], 60).repeat(6)
    own, new = as_records(frame, options=PEOPLE), as_records(visits(100, 1, seed=1))

    def confidence(people):
        options = {"search": "none", "schema": clinic_schema(), "random_state": 0, "n_jobs": 1}
        model = MvIIIEClassifier("forest", views=["mom"], settings={"trees": 40}, **options).fit(
            own.boxes, own.labels, people=people
        )
        return model.predict_proba(new.boxes).max(axis=1).mean()

    assert confidence(own.people) < 0.68 < confidence(None)
