import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.metrics import log_loss

from inpp.federated.client.intercepts import intercepts
from inpp.federated.mcul.temperature import TemperatureSearch
from inpp.federated.messages import read_task
from inpp.federated.network import with_inverse_temperature
from inpp.models.bundle.federation import RoundReport
from tests.federated.local import LocalFederation, mislabelled

ODDS = np.random.default_rng(0).normal(0, 1.5, 20_000)
OUTCOMES = np.random.default_rng(1).random(len(ODDS)) < expit(ODDS)


def loss_at(inverse_temperature):
    return log_loss(OUTCOMES, expit(inverse_temperature * ODDS))


def rounds_of(too_sure, rounds=20):
    """The reports of a run whose model's log odds are `too_sure` times the true ones."""
    done = []
    while len(done) < rounds:
        step = TemperatureSearch(done, rounds, 20_000)
        done.append(
            RoundReport(
                **{"clients": ("a", "b", "c"), "loss": 1, "seconds": 1, "attempts": 1},
                loss_aside=loss_at(too_sure * step.to_send) if step.keeps_rows_aside else None,
                inverse_temperature=step.to_send,
            )
        )
    return done


@pytest.mark.parametrize("too_sure", [0.7, 1, 1.5, 2.5])
def test_three_losses_find_nearly_as_good_a_temperature_as_a_full_search(too_sure):
    best = minimize_scalar(lambda b: loss_at(too_sure * b), bounds=(0.1, 3)).fun
    found = TemperatureSearch(rounds_of(too_sure), 20, 20_000).inverse_temperature
    assert loss_at(too_sure * found) < best + 0.005


def test_the_intercepts_keep_a_rare_class_as_rare():
    odds = 1.5 * ODDS - 4
    low, high = intercepts(expit(np.stack([-odds, odds], axis=1)), 0.6)
    assert expit(0.6 * odds).mean() > 1.5 * expit(odds).mean()
    assert expit(0.6 * (odds + high - low)).mean() == pytest.approx(expit(odds).mean(), rel=0.02)


def test_losses_over_unlike_sets_of_clients_are_not_compared():
    done = rounds_of(2)
    done[15] = done[15].model_copy(update={"clients": ("a", "b")})
    assert TemperatureSearch(done, 20, 20_000).inverse_temperature is None


def test_a_run_that_has_trained_on_every_row_goes_on_uncalibrated():
    """As one does that the first release began."""
    done = [each.model_copy(update={"loss_aside": None}) for each in rounds_of(2)]
    steps = [TemperatureSearch(done[:count], 20, 20_000) for count in range(1, 21)]
    assert not any(step.keeps_rows_aside or step.holds_weights for step in steps)
    assert steps[-1].inverse_temperature is None


def test_a_clean_table_gives_up_no_row_or_round():
    first = rounds_of(2)[0].model_copy(update={"unexplained": 0.1})
    search = TemperatureSearch([first], 20, 20_000)
    assert not search.keeps_rows_aside
    assert search.steps == (2, 20)


@pytest.fixture(scope="module")
def overfitted(tmp_path_factory):
    options = {"secure": False, "rounds": 10, "local_epochs": 10, "recipe": {"decay": 0}}
    run = LocalFederation(tmp_path_factory.mktemp("run"), [mislabelled(300, 0)], **options)
    return run, run.run()


def test_a_model_that_is_too_sure_is_made_less_so(overfitted):
    (_, model), unseen = overfitted, mislabelled(2_000, 9)
    calibrated, raw = (
        log_loss(unseen.labels.codes, each.predict_proba(unseen.boxes))
        for each in (model, with_inverse_temperature(model, 1))
    )
    assert calibrated < 0.9 * raw


def test_the_probes_share_their_weights_and_the_last_rounds_train_on_every_row(overfitted):
    run, _ = overfitted
    tasks = [read_task(asked) for asked, _ in run.grid.heard if asked.metadata.dst_node_id == 10]
    assert [task.number for task, _ in tasks] == list(range(11))
    assert [task.recipe.checking for task, _ in tasks[1:]] == [True] * 8 + [False] * 2
    assert tasks[-1][0].model["members"][0]["sharpness"] == run.report.inverse_temperature < 1
    weights = [arrays["member0.weight0"].tobytes() for _, arrays in tasks[1:]]
    assert [weights.count(each) for each in weights] == [1] * 5 + [3] * 3 + [1] * 2


@pytest.mark.parametrize("options", [{"rounds": 9}, {"rounds": 10, "weight_decay": 1}])
def test_a_short_run_or_a_fixed_decay_gives_up_no_round(tmp_path, options):
    run = LocalFederation(tmp_path, [mislabelled(40, 0)], secure=False, **options)
    run.run()
    assert run.report.inverse_temperature is None
    assert {each.inverse_temperature for each in run.report.rounds} == {1}
