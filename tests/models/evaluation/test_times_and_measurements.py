"""The figures of times to an event and of measurements, beside their peers."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import r2_score, root_mean_squared_error
from statsmodels.duration.survfunc import SurvfuncRight

from inpp.models.evaluation.figures import NoEstimate
from inpp.models.evaluation.measurements import Values
from inpp.models.evaluation.survival import KaplanMeier, Risks, concordance

HORIZON = 1.0


def followed(rng, rows, censored_by=1.5):
    """True risks beside censored times, and the times without censoring."""
    rates = np.exp(rng.normal(-0.5, 1, rows))
    times, ends = rng.exponential(1 / rates), rng.uniform(0, censored_by, rows)
    return Risks(np.minimum(times, ends), times <= ends, 1 - np.exp(-rates), HORIZON), times


def test_the_c_index_counts_every_pair_with_ties_in_time_and_in_risk():
    rng = np.random.default_rng(0)
    times, risks, events = rng.integers(0, 12, 300), rng.integers(0, 37, 300), rng.random(300) < 0.6
    first, second = times[:, None], times[None]
    is_pair = events[:, None] & ((first < second) | ((first == second) & ~events))
    wins = (1 + np.sign(risks[:, None] - risks)) / 2
    assert concordance(times, events, risks).estimate.value == pytest.approx(wins[is_pair].mean())


def test_kaplan_meier_and_greenwood_agree_with_statsmodels():
    risks, _ = followed(np.random.default_rng(1), 400)
    times = risks.times.round(1)
    peer = SurvfuncRight(times, risks.events)
    last = np.searchsorted(peer.surv_times, HORIZON, "right") - 1
    found = KaplanMeier.of(times, risks.events).risk_by(HORIZON)
    assert found.estimate.value == pytest.approx(1 - peer.surv_prob[last])
    assert np.linalg.norm(found.influence) == pytest.approx(peer.surv_prob_se[last])


def test_censoring_does_not_move_the_figures_at_the_horizon():
    risks, times = followed(np.random.default_rng(2), 100_000)
    found = {name: each.estimate.value for name, each in risks.measures().items()}
    brier = np.mean(((times <= HORIZON) - risks.predicted) ** 2)
    assert found["brier"] == pytest.approx(brier, abs=0.002)
    assert found["observed_expected"] == pytest.approx(1, abs=0.01)
    assert found["calibration_slope"] == pytest.approx(1, abs=0.03)


def test_those_censored_at_the_very_horizon_count_as_spared():
    times, events = np.array([0.2, 0.5, 1, 1, 1]), np.array([True, True, True, False, False])
    predicted = np.array([0.9, 0.2, 0.6, 0.4, 0.1])
    brier = Risks(times, events, predicted, HORIZON).measures()["brier"]
    assert brier.estimate.value == pytest.approx(np.mean((events - predicted) ** 2))


def test_the_slope_is_that_of_coxs_regression_on_the_log_cumulative_hazard():
    risks, _ = followed(np.random.default_rng(6), 300)
    x = np.log(-np.log(1 - risks.predicted))[:, None]
    peer = sm.PHReg(risks.times.clip(max=HORIZON), x, risks.is_case).fit()
    assert risks.measures()["calibration_slope"].estimate.value == pytest.approx(peer.params[0])


def test_a_horizon_beyond_all_follow_up_leaves_no_figure_at_the_horizon():
    risks, _ = followed(np.random.default_rng(3), 200, censored_by=0.5)
    undefined = [name for name, each in risks.measures().items() if isinstance(each, NoEstimate)]
    assert undefined == ["brier", "observed_expected"]


def measured(rng, rows):
    predicted = rng.normal(size=rows)
    values = 0.2 + 0.8 * predicted + rng.normal(size=rows)
    return Values(values, predicted, predicted[:, None] + [-1.6, 1.6])


def test_the_figures_of_a_measurement_agree_with_their_peers():
    values = measured(np.random.default_rng(4), 200)
    found, pair = values.measures(), (values.measured, values.predicted)
    line = sm.OLS(values.measured, sm.add_constant(values.predicted)).fit(cov_type="HC1")
    slope = found["calibration_slope"].estimate
    assert found["r2"].estimate.value == pytest.approx(r2_score(*pair))
    assert found["rmse"].estimate.value == pytest.approx(root_mean_squared_error(*pair))
    assert [slope.low, slope.high] == pytest.approx(line.conf_int()[1])


@pytest.mark.parametrize("draw", [lambda rng, rows: followed(rng, rows)[0], measured])
def test_the_intervals_hold_the_truth_about_19_times_in_20(draw):
    rng = np.random.default_rng(5)
    truths = {name: each.estimate.value for name, each in draw(rng, 100_000).measures().items()}
    samples = [draw(rng, 400).measures() for _ in range(200)]
    for name, truth in truths.items():
        held = [each[name].estimate.low <= truth <= each[name].estimate.high for each in samples]
        assert np.mean(held) >= 0.9, name
