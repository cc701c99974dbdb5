import numpy as np
import pytest

from inpp.federated.mcul.regularisation import (
    losses_aside,
    regularisation_after,
    set_aside,
    unexplained,
)
from inpp.tables import LabelSets, Records
from tests.federated.local import LocalFederation, accuracy, mislabelled
from tests.support.tables import PEOPLE, as_records, clinic_records, visits


def decays_of(federation):
    shares = [each.unexplained for each in federation.saved.state.rounds]
    return [
        regularisation_after(shares[:done], 300, len(shares)).decay for done in range(len(shares))
    ]


def test_a_noisy_table_is_not_memorised(tmp_path):
    clients = [mislabelled(100, seed) for seed in range(3)]
    options = {"secure": False, "rounds": 20, "local_epochs": 5}
    adapted = LocalFederation(tmp_path / "adapted", clients, **options)
    free = LocalFederation(tmp_path / "free", clients, weight_decay=0.03, **options)
    assert accuracy(adapted.run()) > accuracy(free.run()) + 0.1
    assert decays_of(adapted)[4] == 0.03 < 1 < decays_of(adapted)[5]


def test_a_clean_table_keeps_the_least_decay_and_soon_trains_on_every_row(
    tmp_path,
):
    clients = [clinic_records(100, seed) for seed in range(3)]
    federation = LocalFederation(tmp_path, clients, rounds=7, local_epochs=2)
    federation.run()
    assert set(decays_of(federation)) == {0.03}
    checked = [each.unexplained is not None for each in federation.saved.state.rounds]
    assert checked[0]
    assert not any(checked[4:])


def test_rows_that_share_a_box_are_kept_aside_together_and_unlabelled_ones_never(records):
    twice = Records.concatenate([records, records, records.without_labels()])
    first, second, blank = set_aside(twice).reshape(3, -1)
    assert first.sum() == len(records) // 10
    assert np.array_equal(first, second)
    assert not blank.any()
    assert not set_aside(records[np.arange(9)]).any()


def test_a_tenth_of_the_people_is_kept_aside_each_with_all_their_rows():
    frame = visits(60, 6).sample(frac=1, random_state=0)
    shares = frame.assign(aside=set_aside(as_records(frame, options=PEOPLE)))
    assert sorted(shares.groupby("patient")["aside"].mean()) == [0] * 54 + [1] * 6
    assert not set_aside(as_records(visits(9, 20), options=PEOPLE)).any()


def test_whoever_has_most_of_the_rows_is_never_kept_aside():
    for each in np.eye(10, dtype=int) * 100 + 1:
        assert set_aside(as_records(visits(10, each), options=PEOPLE)).sum() <= 1


def test_a_perfect_model_explains_all_and_a_blind_one_nothing():
    labels = LabelSets.exact(np.arange(30) % 3, 3)
    evidence, perfect = labels.log_likelihood(), (~labels.ruled_out).astype(float)
    assert unexplained(losses_aside(perfect, evidence)) == 0
    assert unexplained(losses_aside(np.full((30, 3), 1 / 3), evidence)) == pytest.approx(1)
    assert unexplained(losses_aside(perfect[:0], evidence[:0])) is None


@pytest.mark.parametrize(("rounds", "checked"), [(1, 0), (5, 0), (6, 5), (20, 12)])
def test_the_last_rounds_train_on_every_row(rounds, checked):
    noisy = [regularisation_after([0.6] * done, 1_000, rounds) for done in range(rounds)]
    assert sum(each.checking for each in noisy) == checked
