import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.metrics import roc_auc_score
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.meta_analysis import combine_effects

from benchmarks.evidence import simulation
from benchmarks.evidence.simulation import Setting
from inpp.disclosures.validation.owner.performance import measure
from inpp.disclosures.validation.owner.score_tallies import spans_around
from inpp.disclosures.validation.server import meta_analysis
from inpp.disclosures.validation.server.validation import Validation
from inpp.tables.answers import Answer, Question

FIGURES = ("auroc", "calibration_slope", "observed_expected")
QUESTION = Question(id="0" * 32, kind="validate", positive="yes")
SPANS = spans_around(np.array([-0.6]), np.array([1.3]))


def site(rows, rng):
    """The model is too bold, and expects too few cases."""
    odds = rng.normal(-0.6, 1.3, rows)
    return (rng.random(rows) < special.expit(0.3 + 0.8 * odds)).astype(int), special.expit(odds)


def figures_of(codes, chances, people=None):
    people = np.arange(len(codes)) if people is None else people
    return measure(codes, np.column_stack([1 - chances, chances]), people, [1])


def pool(values, errors, scale=meta_analysis.PLAIN):
    terms = meta_analysis.Terms(np.array(values), np.square(errors), np.zeros(len(values)))
    return meta_analysis.pool([lambda value, between: terms], scale, 0.5)


def validated(sites, spans=None, silent=None):
    """With noise at ε = 1 if there are `spans`."""
    rng = np.random.default_rng(0)
    answers = {
        f"s{n}": (QUESTION, simulation.answer(codes, np.c_[1 - risks, risks], [1], spans, rng))
        for n, (codes, risks) in enumerate(sites)
    }
    return Validation.of(answers, silent or {}, model="")


@pytest.mark.parametrize("sites", [3, 7, 20])
def test_pooling_agrees_with_statsmodels(sites):
    rng = np.random.default_rng(sites)
    errors = rng.uniform(0.01, 0.04, sites)
    values = np.linspace(0.68, 0.88, sites) + rng.normal(0, 0.01, sites)
    theirs = combine_effects(values, errors**2, method_re="pm", use_t=True, atol=1e-7)
    ours, (low, high) = pool(values, errors), theirs.conf_int(use_t=True)[3]
    assert (ours.tau_squared, ours.i_squared) == pytest.approx((theirs.tau2, theirs.i2))
    assert (ours.value, ours.low, ours.high) == pytest.approx((theirs.mean_effect_re, low, high))
    assert ours.sites_differ == (theirs.test_homogeneity().pvalue < 0.05)
    on_logit, mean = pool(values, errors, meta_analysis.LOGIT), theirs.mean_effect_re
    margin = (high - mean) / (mean * (1 - mean))
    assert special.logit(on_logit.high) == pytest.approx(special.logit(mean) + margin)


def test_among_exactly_measured_sites_a_new_one_has_the_textbook_interval():
    values = np.array([0.7, 1.0, 1.1, 1.4, 0.9, 1.2])
    margin = stats.t.ppf(0.975, 5) * values.std(ddof=1) * np.sqrt(1 + 1 / 6)
    ours = pool(values, [1e-4] * 6)
    assert ours.new_site_high - ours.value == pytest.approx(margin, rel=0.01)


def test_sites_that_agree_get_the_fixed_effect_and_fewer_than_three_no_interval():
    alike = pool([1.0, 1.01, 0.99], [0.1] * 3)
    assert (alike.tau_squared, alike.i_squared) == (0, 0)
    assert alike.high - 1 == pytest.approx(stats.t.ppf(0.975, 2) * 0.1 / np.sqrt(3))
    two = pool([1.0, 0.7], [0.02, 0.02], meta_analysis.LOGIT)
    assert two.value == pytest.approx(0.85)
    assert two.low is two.new_site_low is two.tau_squared is None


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


@pytest.mark.parametrize("is_separated", [False, True])
def test_firths_slope_maximises_the_penalised_likelihood(is_separated):
    codes, chances = site(40, np.random.default_rng(0))
    codes = (chances > 0.6).astype(int) if is_separated else codes
    terms = np.column_stack([np.ones(40), special.logit(chances)])

    def loss(fit):
        risks = special.expit(terms @ fit)
        information = terms.T * risks * (1 - risks) @ terms
        return -stats.bernoulli.logpmf(codes, risks).sum() - np.log(np.linalg.det(information)) / 2

    theirs = optimize.minimize(loss, [0, 0], method="Nelder-Mead").x[1]
    assert figures_of(codes, chances).firth_slope.value == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(
    ("setting", "within"),
    [
        (Setting(60, 0.1, 20, "calibrated", noisy=False), (0.012, 0.06, 0.04)),
        (Setting(200, 0.2, 8, "sites differ", noisy=False), (0.008, 0.04, 0.04)),
        (Setting(200, 0.2, 20, "too extreme and too high", noisy=True), (0.02, 0.08, 0.03)),
        (Setting(1_000, 0.05, 8, "calibrated", noisy=True), (0.02, 0.08, 0.04)),
    ],
)
def test_pooled_figures_are_unbiased_and_their_intervals_cover(setting, within):
    """`within` is about three standard errors of so few draws."""
    found = simulation.trials(setting, draws=50)
    for figure, most in zip(FIGURES, within, strict=True):
        assert len(found[figure, "pooled"]) > 40
        assert abs(simulation.bias(found[figure, "pooled"])) < most
    for kind in ("pooled", "new site", "site"):
        if shown := [each for (_, own), each in found.items() if own == kind]:
            assert simulation.coverage(np.concatenate(shown)) >= 0.9


def test_noise_that_swamps_200_small_classes_gives_no_figure():
    truth, (found,) = simulation.many_classes(200, people=300, sites=3, noisy=True, draws=1)
    assert truth == pytest.approx(stats.norm.cdf(1.47 / np.sqrt(2)), abs=0.02)
    assert found.auroc is found.calibration_slope is None
    assert "noise is too large" in found.withheld["auroc"]
    assert not any(each.auroc for each in found.sites)
    assert sum(each.rows for each in found.sites) == pytest.approx(900, abs=4 * 4.6 * 4 * 3**0.5)


def test_a_large_noisy_site_has_the_figures_of_its_rows_although_its_scores_have_a_long_tail():
    rng = np.random.default_rng(0)
    odds = -5.5 + rng.gamma(1.5, 1.2, 100_000)
    codes = (rng.random(len(odds)) < special.expit(odds)).astype(int)
    spans = spans_around(np.array([-3.9]), np.array([1.0]))  # as independent columns would have it
    (ours,) = validated([(codes, special.expit(odds))], spans).sites
    truths = roc_auc_score(codes, odds), 1, 1
    for figure, truth, within in zip(FIGURES, truths, (0.01, 0.06, 0.05), strict=True):
        assert getattr(ours, figure).value == pytest.approx(truth, abs=within)

    narrow = validated([(codes, special.expit(odds))], np.array([[-6.7, -1.1]]))
    assert "too coarse" in narrow.withheld["observed_expected"]


def test_a_site_without_events_has_no_figure_and_still_lowers_the_ratio():
    rng = np.random.default_rng(0)
    sites = [site(300, rng) for _ in range(3)]
    sites.append((np.zeros(300, int), sites[0][1]))
    ratio = np.mean([codes.sum() / risks.sum() for codes, risks in sites])
    for spans in (None, SPANS):
        found = validated(sites, spans)
        assert found.observed_expected.value == pytest.approx(ratio, abs=0.1)
        assert found.sites[-1].auroc is None
        assert found.sites[-1].events.low == 0


def test_the_ratio_is_withheld_where_only_lucky_sites_could_give_one():
    risks, events = np.full(60, 0.03), [0, 1, 2, 6]
    sites = [((np.arange(60) < count).astype(int), risks + np.arange(60) / 1e4) for count in events]
    assert "Too few sites" in validated(sites).withheld["observed_expected"]


def test_figures_of_release_0_2_are_pooled_unless_small_sites_had_declined():
    rng, added = np.random.default_rng(0), {"firth_slope", "events", "least"}
    sites = [site(400, rng) for _ in range(4)]
    answers = {
        str(n): (QUESTION, Answer(performance=figures_of(*own).model_dump(exclude=added)))
        for n, own in enumerate(sites)
    }
    old, new = Validation.of(answers, {}, model=""), validated(sites)
    for figure in FIGURES:
        assert getattr(old, figure).value == pytest.approx(getattr(new, figure).value, rel=0.02)
    declined = "It gives no figure: the owner has only one class, or too few people of one (k = 5)."
    assert [*Validation.of(answers, {"x": declined}, model="").withheld] == ["observed_expected"]


@pytest.mark.parametrize("spans", [None, SPANS], ids=["exact", "noisy"])
def test_only_the_site_with_swapped_codes_looks_swapped(spans):
    rng = np.random.default_rng(0)
    sites = [site(400, rng) for _ in range(4)]
    sites[1] = 1 - sites[1][0], sites[1][1]
    assert [each.name for each in validated(sites, spans).sites if each.looks_swapped] == ["s1"]


@pytest.mark.parametrize("spans", [None, SPANS], ids=["exact", "noisy"])
def test_a_weak_model_shows_swapped_codes_by_the_outcomes_rate(spans):
    rng = np.random.default_rng(1)
    risks = special.expit(rng.normal(-1.2, 0.3, 300))
    codes, sicker = (rng.random(300) < each for each in (risks, special.expit(9 * risks - 1)))
    found = validated([(1 - codes, risks), (sicker.astype(int), risks)], spans)
    assert [each.looks_swapped for each in found.sites] == [True, False]


def test_a_small_site_with_swapped_codes_of_a_rare_outcome_looks_swapped():
    risks = np.linspace(0.01, 0.1, 60)
    rare = (np.arange(60) > 57).astype(int)
    found = validated([(rare, risks), (1 - rare, risks)])
    assert [each.looks_swapped for each in found.sites] == [False, True]
