import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.meta_analysis import combine_effects

from inpp.models.evaluation.metrics import Undefined
from inpp.models.evaluation.sites import meta_analysis
from inpp.models.evaluation.sites.performance import measure
from inpp.models.evaluation.sites.score_tallies import count_scores, performance_of
from inpp.models.evaluation.sites.validation import Validation
from inpp.tables.answers import Answer, ClassTally, Measurement, Question, ScoreTally

FIGURES = ("auroc", "calibration_slope", "observed_expected")


def site(rows, rng):
    """The model is too bold, and expects too few cases."""
    odds = rng.normal(-0.6, 1.3, rows)
    return (rng.random(rows) < special.expit(0.3 + 0.8 * odds)).astype(int), special.expit(odds)


def figures_of(codes, chances, people=None):
    people = np.arange(len(codes)) if people is None else people
    return measure(codes, np.column_stack([1 - chances, chances]), people, [1])


def measurements(values, errors):
    return [Measurement(value=v, standard_error=e) for v, e in zip(values, errors, strict=True)]


@pytest.mark.parametrize("sites", [3, 7, 20])
def test_pooling_agrees_with_statsmodels(sites):
    rng = np.random.default_rng(sites)
    errors = rng.uniform(0.01, 0.04, sites)
    values = np.linspace(0.68, 0.88, sites) + rng.normal(0, 0.01, sites)
    for scale, effects, spreads, back in (
        (meta_analysis.PLAIN, values, errors, lambda x: x),
        (meta_analysis.LOG, np.log(values), errors / values, np.exp),
        (meta_analysis.LOGIT, special.logit(values), errors / values / (1 - values), special.expit),
    ):
        ours = meta_analysis.pool(measurements(values, errors), scale)
        theirs = combine_effects(effects, spreads**2, method_re="pm", use_t=True, atol=1e-7)
        mean, hartung_knapp = theirs.mean_effect_re, theirs.conf_int(use_t=True)[3]
        margin = stats.t.ppf(0.975, sites - 2) * np.sqrt(theirs.tau2 + theirs.var_eff_w_re)
        assert (ours.tau_squared, ours.i_squared) == pytest.approx((theirs.tau2, theirs.i2))
        assert (ours.value, ours.low, ours.high) == pytest.approx(back(np.r_[mean, hartung_knapp]))
        assert (ours.new_site_low, ours.new_site_high) == pytest.approx(
            back(mean + np.array([-margin, margin]))
        )


def test_sites_that_agree_get_the_fixed_effect_and_fewer_than_three_no_interval():
    alike = meta_analysis.pool(measurements([1.0, 1.01, 0.99], [0.1] * 3), meta_analysis.PLAIN)
    assert (alike.tau_squared, alike.i_squared) == (0, 0)
    assert alike.high - 1 == pytest.approx(stats.t.ppf(0.975, 2) * 0.1 / np.sqrt(3))
    two = meta_analysis.pool(measurements([1.0, 0.7], [0.02, 0.02]), meta_analysis.LOGIT)
    assert 0.7 < two.value < 1
    assert two.low is two.new_site_low is two.tau_squared is None
    assert meta_analysis.pool([], meta_analysis.LOG) is None


def test_a_sites_figures_and_errors_by_person_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(200), rng.integers(1, 6, 200))
    codes, chances = (each[people] for each in site(200, rng))
    ours, by_row = figures_of(codes, chances, people), figures_of(codes, chances)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": people, "use_correction": False}}
    terms = np.column_stack([np.ones(len(codes)), special.logit(chances)])
    slope = GLM(codes, terms, families.Binomial()).fit(**clustered)
    ratio = GLM(codes, terms[:, :1], families.Poisson(), np.log(chances)).fit(**clustered)

    assert (ours.rows, ours.people) == (len(people), 200)
    assert ours.auroc.value == pytest.approx(roc_auc_score(codes, chances), abs=5e-4)
    assert ours.auroc.standard_error > 1.6 * by_row.auroc.standard_error
    assert ours.calibration_slope.value == pytest.approx(slope.params[1], rel=5e-3)
    assert ours.calibration_slope.standard_error == pytest.approx(slope.bse[1], rel=0.05)
    observed = ours.observed_expected
    assert observed.value == pytest.approx(codes.sum() / chances.sum(), rel=5e-3)
    assert observed.standard_error / observed.value == pytest.approx(ratio.bse[0], rel=0.05)


def test_several_classes_give_the_mean_against_the_rest_and_no_ratio():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(3), 400)
    codes = rng.multinomial(1, shares).argmax(axis=1)
    ours = measure(codes, shares, np.arange(400), [0, 1, 2])
    theirs = roc_auc_score(codes, shares, multi_class="ovr")
    assert ours.auroc.value == pytest.approx(theirs, abs=5e-4)
    assert ours.observed_expected is None


def test_a_perfect_score_is_still_uncertain_and_has_no_slope():
    ours = figures_of(np.repeat([0, 1], 10), np.linspace(0.1, 0.9, 20))
    shown = meta_analysis.with_interval(ours.auroc, meta_analysis.LOGIT)
    assert shown.low < 0.9 < shown.high == shown.value == 1
    assert ours.calibration_slope is None


def tally_of(codes, chances, noise, rng):
    span = np.array([-4.2, 3.0])
    counts = count_scores(codes == 1, chances, np.ones(len(codes), int), span)
    positives, negatives = rng.normal(counts, noise).tolist()
    tally = ClassTally(low=span[0], high=span[1], positives=positives, negatives=negatives)
    return ScoreTally(noise=noise, classes=[tally])


def test_a_tally_without_noise_gives_nearly_the_figures_of_the_rows():
    rng = np.random.default_rng(0)
    rows = site(50_000, rng)
    ours, exact = performance_of(tally_of(*rows, 0, rng)), figures_of(*rows)
    for figure, within in zip(FIGURES, (0.003, 0.04, 0.02), strict=True):
        assert getattr(ours, figure).value == pytest.approx(
            getattr(exact, figure).value, abs=within
        )


def test_the_errors_of_a_noisy_tally_are_as_large_as_its_figures_vary():
    rng = np.random.default_rng(0)
    draws = [performance_of(tally_of(*site(500, rng), 4.6, rng)) for _ in range(120)]
    for figure in FIGURES:
        found = [(m.value, m.standard_error) for d in draws if (m := getattr(d, figure))]
        values, errors = np.transpose(found)
        assert len(found) > 110
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.25)


def test_many_small_noisy_sites_pool_to_the_figures_of_their_rows():
    """Weighed by errors that their own noise sets, the AUROC and the slope would fall short."""
    rng, question = np.random.default_rng(0), Question(id="0" * 32, kind="validate")
    sites = [site(200, rng) for _ in range(150)]
    answers = {
        str(n): (question, Answer(tally=tally_of(*s, 4.6, rng))) for n, s in enumerate(sites)
    }
    ours = Validation.of(answers, {}, model="")
    exact = figures_of(*np.concatenate(sites, axis=1))
    for figure, within in zip(FIGURES, (0.012, 0.07, 0.06), strict=True):
        assert getattr(ours, figure).value == pytest.approx(
            getattr(exact, figure).value, abs=within
        )
    assert np.mean([s.auroc.low < exact.auroc.value < s.auroc.high for s in ours.sites]) > 0.9


def test_a_noisy_tally_of_one_class_gives_no_figure():
    rng = np.random.default_rng(0)
    with pytest.raises(Undefined, match="too few people"):
        performance_of(tally_of(np.zeros(500, int), site(500, rng)[1], 4.6, rng))
