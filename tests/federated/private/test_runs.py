"""The noise that a server can open, what lost sums cost, and what a run learns."""

import io
import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from inpp.federated.plan import WIDE, Refused, SumTask
from inpp.federated.private import noise as client_noise
from inpp.federated.private.calibration import fit_tally
from inpp.federated.private.noise import NoisySums
from inpp.federated.private.sums import PERSON, PrivateRows, sum_before_noise
from inpp.federated.server.run import Sum
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InppError
from tests.federated.local import SECAGG, accuracy, stage_of
from tests.federated.planned import PlannedFederation
from tests.privacy.noise.test_accounting import exact_delta, renyi_epsilon
from tests.support.tables import as_records, clinic, clinic_records


@pytest.fixture(scope="module")
def clients():
    return [clinic_records(250, seed) for seed in range(4)]


@pytest.fixture
def draws(monkeypatch):
    """Each client's draws, as the squared ratio of a person's effect to the client's noise."""
    made, real = [], client_noise.noise_of

    def noise_of(*asked):
        noise = real(*asked)
        made.append((noise.sensitivity / noise.scale) ** 2)
        return noise

    monkeypatch.setattr(client_noise, "noise_of", noise_of)
    return made


@pytest.mark.parametrize("survivors", [4, 3])
def test_an_opened_sum_has_the_noise_that_was_charged_for_also_after_a_dropout(
    tmp_path, clients, survivors
):
    run = PlannedFederation(tmp_path, clients, learner="network", record_epsilon=1, rounds=1)
    model, opened = run.model, []
    task = SumTask(run=run.plan.run, number=0, kind="gradient")
    wanted = Sum("", task, model.to_arrays(), len(model.parameters), opened.append)
    run.server.next_sum = lambda: None if opened else wanted
    if survivors == 3:
        run.lose(13, "collect_masked_vectors", 0)
    run.driver().carry_out(())
    (added,) = opened
    rows = (PrivateRows.of(run.schema, each) for each in clients[:survivors])
    noise = added.total - sum(sum_before_noise("gradient", each, model) for each in rows)

    # ε = 1 is ρ = 0.02436, of which the only round has 163 parts in 200, and two clients suffice,
    # since a third can subtract its own share.
    assert renyi_epsilon(0.02436, 1e-6) == pytest.approx(1, abs=1e-3)
    charged = PERSON / math.sqrt(2 * 0.02436 * 163 / 200)
    assert len(noise) > 500
    assert noise.std() == pytest.approx(charged * math.sqrt(survivors / 2), rel=0.14)
    assert abs(noise.mean()) < 0.25 * charged
    for message, reply in run.grid.heard:
        assert list(reply.content) == [SECAGG]
        if stage_of(message) == "collect_masked_vectors":
            masked = np.load(io.BytesIO(reply.content[SECAGG]["masked_params"][1]))
            assert (masked / WIDE.modulus).std() == pytest.approx(12**-0.5, abs=0.04)


def test_no_client_helps_to_open_a_sum_of_fewer_than_the_plan_names(tmp_path, clients):
    run = PlannedFederation(tmp_path, clients, record_epsilon=1, min_clients=4)
    run.server.settings = run.settings.model_copy(update={"min_clients": 3})  # the server's alone
    with pytest.raises(InppError, match="no sound sum"):
        run.run()
    assert all("at least 4, to unmask" in fault for fault in run.grid.faults.values())
    assert len(run.grid.faults) == 4


def test_lost_sums_leave_fewer_rounds_and_the_whole_run_stays_within_its_guarantee(
    tmp_path, clients, draws
):
    run = PlannedFederation(tmp_path, clients[:3], record_epsilon=2, rounds=5, seed=0)
    run.lose(11, "unmask", 2)

    def kill_the_server(reply):
        if len(draws) == 3 * 4 and run.saved.state.spent == 3:
            run.grid.after = lambda reply: None
            raise SystemExit

    run.grid.after = kill_the_server
    with pytest.raises(SystemExit):
        run.run()
    run.restart_server()
    run.grid.apps[12] = run.new_app(12)
    run.run()

    assert (run.report.private.lost_sums, len(run.report.rounds)) == (2, 3)
    # Gaussians compose exactly. Against one of three clients, each sum has the other two's draws.
    sigma = 1 / math.sqrt(sum(draws) / 3 / 2)
    assert exact_delta(2, sigma) <= 1e-6
    assert 1.95 < renyi_epsilon(1 / (2 * sigma**2), 1e-6) <= 2


def test_a_run_whose_budget_is_lost_says_so(tmp_path, clients):
    run = PlannedFederation(tmp_path, clients[:3], record_epsilon=2, rounds=1, seed=0)
    run.lose(11, "collect_masked_vectors", 1)
    with pytest.raises(InppError, match="budget went on sums that were lost"):
        run.run()


def test_a_client_draws_once_for_a_sum_and_never_beyond_the_run_s_cost(tmp_path, clients, draws):
    run = PlannedFederation(tmp_path, clients[:3], record_epsilon=1, rounds=2)

    def ask(number, kind="gradient", pay=lambda: PrivateRows.of(run.schema, clients[0])):
        """Of a node that has just started."""
        node = NoisySums(run.plan, run.schema, tmp_path / "node", pay)
        return node(SumTask(run=run.plan.run, number=number, kind=kind), run.model.to_arrays())

    def die():
        raise SystemExit

    with pytest.raises(SystemExit):
        ask(0, pay=die)
    ask(1)
    for number, kind, reason in (
        (0, "means", "drawn once"),
        (1, "gradient", "drawn once"),
        (2, "gradient", "all the budget"),
        (2, "newton", "nothing without noise"),
        (2, None, "nothing without noise"),
    ):
        with pytest.raises(Refused, match=reason):
            ask(number, kind)
    assert len(draws) == 1


@pytest.mark.parametrize(("learner", "hidden"), [("linear", True), ("network", False)])
def test_a_run_learns_from_exact_labels_or_from_sets(tmp_path, clients, learner, hidden):
    terms = LabelTerms(hidden=hidden)
    owned = [replace(c, labels=terms.draw(c.labels, Randomness(0))) for c in clients[:3]]
    run = PlannedFederation(tmp_path, owned, learner=learner, record_epsilon=8, rounds=6, seed=0)
    assert accuracy(run.run()) > (0.65 if hidden else 0.8)
    assert run.report.private.people == pytest.approx(750, rel=0.1)
    assert run.report.private.signal > 1
    assert not run.report.counts
    assert all(each.loss is None for each in run.report.rounds)


def test_a_linear_model_learns_from_gaps_only_where_they_are_many(tmp_path):
    frame = clinic(900).assign(**{"temperature (C)": 37.0, "pulse_lo": 70, "pulse_hi": 70})
    is_flu = frame["diagnosis"] == "flu"
    for name, weight in {"many": np.where(is_flu, np.nan, 75), "none": 75}.items():
        rows = as_records(frame.assign(weight=weight))
        owned = [rows[np.arange(start, 900, 3)] for start in range(3)]
        model = PlannedFederation(tmp_path / name, owned, record_epsilon=3, rounds=2, seed=0).run()
        assert model.measured == (name == "many")
        if model.measured:
            assert roc_auc_score(is_flu, model.predict_proba(rows.boxes)[:, 1]) > 0.95


def test_a_tally_of_scores_gives_the_slope_and_intercept_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(-1, 2.5, 20_000)
    is_case = rng.random(len(scores)) < 1 / (1 + np.exp(-(0.6 * scores - 0.8)))
    tally = np.array([np.histogram(scores[is_case == y], range(-12, 13))[0] for y in (0, 1)])
    fit = fit_tally(tally + rng.normal(0, 10, tally.shape), 10, intercept=True)
    assert fit == pytest.approx((0.6, -0.8), abs=0.06)
    assert fit_tally(tally, 10_000, intercept=True) is None
