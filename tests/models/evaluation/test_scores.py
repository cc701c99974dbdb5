import json

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics as oracle
from statsmodels.stats.proportion import proportion_confint

from inpp.models.evaluation.counts import Counts, pool
from inpp.models.evaluation.curves import THRESHOLDS, Curves
from inpp.models.evaluation.figures import difference
from inpp.models.evaluation.joining import Judge
from inpp.models.evaluation.ranking import Ranking
from inpp.models.evaluation.scores import Figures, score


def draw(rng, rows, classes=2, boldness=1.5):
    """The first class is the commonest, and the model is too bold. Rounding makes ties."""
    odds = (1.3 * rng.normal(size=(rows, classes))).round(1) + 2 * (np.arange(classes) == 0)
    codes = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    stated = np.exp(boldness * odds)
    return codes, stated / stated.sum(axis=1, keepdims=True)


def ends(figure):
    return figure.value, figure.low, figure.high


def test_two_classes_agree_with_scikit_learn_and_statsmodels():
    codes, stated = draw(np.random.default_rng(0), 3_000)
    ours, chances = score(codes, stated, "ab", 1, threshold=0.2), stated[:, 1]
    for figure, theirs in [
        (ours.auroc, oracle.roc_auc_score),
        (ours.auprc, oracle.average_precision_score),
        (ours.brier, oracle.brier_score_loss),
        (ours.log_loss, oracle.log_loss),
    ]:
        assert figure.value == pytest.approx(theirs(codes, chances))

    (tn, fp), (fn, tp) = matrix = oracle.confusion_matrix(codes, chances >= 0.2)
    assert np.array_equal(ours.confusion, matrix)
    for figure, hits, misses in [
        (ours.accuracy, tp + tn, fp + fn),
        (ours.sensitivity, tp, fn),
        (ours.specificity, tn, fp),
        (ours.ppv, tp, fp),
        (ours.npv, tn, fn),
    ]:
        interval = proportion_confint(hits, hits + misses, method="wilson")
        assert ends(figure) == pytest.approx((hits / (hits + misses), *interval))

    odds, binomial = np.log(chances / stated[:, 0]), sm.families.Binomial()
    slope = sm.GLM(codes, sm.add_constant(odds), binomial).fit()
    intercept = sm.GLM(codes, np.ones(3_000), binomial, offset=odds).fit(cov_type="HC0")
    for figure, fit in [(ours.calibration_slope, slope), (ours.calibration_intercept, intercept)]:
        assert ends(figure) == pytest.approx((fit.params[-1], *fit.conf_int()[-1]), abs=1e-5)


def test_many_classes_are_each_against_the_rest_and_their_mean():
    codes, stated = draw(np.random.default_rng(1), 1_500, 4)
    ours, named = score(codes, stated, "abcd", None), stated.argmax(axis=1)
    areas = oracle.roc_auc_score(codes, stated, multi_class="ovr", average=None)
    assert [each.auroc.value for each in ours.classes] == pytest.approx(areas)
    assert ours.auroc.value == pytest.approx(areas.mean())
    assert ours.auprc.value == pytest.approx(oracle.average_precision_score(codes, stated))
    assert ours.sensitivity.value == pytest.approx(oracle.balanced_accuracy_score(codes, named))
    assert ours.ppv.value == pytest.approx(oracle.precision_score(codes, named, average="macro"))
    assert ours.log_loss.value == pytest.approx(oracle.log_loss(codes, stated))
    assert ours.brier.value == pytest.approx(oracle.brier_score_loss(codes, stated))
    assert ours.mean.brier.value == pytest.approx(ours.brier.value / 4)
    assert score(codes, stated, "abcd", 2).auroc == ours.classes[2].auroc


@pytest.mark.parametrize(("classes", "positive"), [(2, 1), (3, None)])
def test_every_interval_holds_the_truth_about_95_times_in_100(classes, positive):
    rng, names = np.random.default_rng(2), "abc"[:classes]
    truth = score(*draw(rng, 200_000, classes), names, positive)
    samples = [score(*draw(rng, 400, classes), names, positive) for _ in range(300)]
    for name in Figures.model_fields:
        value, found = getattr(truth, name).value, [getattr(each, name) for each in samples]
        assert 0.91 < np.mean([each.low <= value <= each.high for each in found]) < 0.99, name


def test_a_difference_of_aurocs_has_delongs_paired_variance():
    rng = np.random.default_rng(3)
    codes, stated = draw(rng, 800)
    scores = stated[:, 1], stated[:, 1] + rng.normal(0, 0.2, 800)
    first, second = (np.sign(s[codes == 1, None] - s[codes == 0]) / 2 for s in scores)
    wins = first - second
    variance = sum(wins.mean(axis).var() / wins.shape[1 - axis] for axis in (0, 1))
    gain = difference(*(Ranking.of(codes == 1, s).auroc() for s in scores)).estimate
    assert gain.value == pytest.approx(wins.mean())
    assert gain.high - gain.value == pytest.approx(1.96 * variance**0.5, rel=0.03)


def test_the_interval_for_people_with_several_rows_is_statsmodels_cluster_robust_one():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(1_500), rng.integers(1, 8, 1_500))
    odds = rng.normal(size=1_500)[people] + rng.normal(0, 0.3, len(people))
    codes = (rng.logistic(size=1_500)[people] < odds).astype(int)
    chances = 1 / (1 + np.exp(-odds))
    ours = score(codes, np.c_[1 - chances, chances], "ab", 1, people=people)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": people}}
    slope = sm.Logit(codes, sm.add_constant(odds)).fit(disp=0, **robust)
    right = sm.OLS(1.0 * ((odds > 0) == codes), np.ones(len(codes))).fit(**robust)
    assert ends(ours.calibration_slope)[1:] == pytest.approx(slope.conf_int()[1], abs=0.005)
    assert ends(ours.accuracy)[1:] == pytest.approx(right.conf_int()[0], abs=0.001)


def test_a_perfect_score_on_three_rows_keeps_a_wide_interval():
    ours = score(np.array([0, 0, 1]), np.array([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]]), "ab", 1)
    assert (ours.auroc.value, ours.auroc.low < 0.5) == (1, True)
    assert "separate" in ours.calibration_slope.undefined


@pytest.mark.parametrize("classes", [2, 3])
def test_any_few_rows_give_numbers_or_causes_and_never_nan(classes):
    rng = np.random.default_rng(4)
    for _ in range(100):
        rows = rng.integers(1, 7)
        stated = rng.choice([0, 1e-300, 1e-9, 0.5, 1], (rows, classes))
        stated[:, 0] += stated.sum(axis=1) == 0
        stated /= stated.sum(axis=1, keepdims=True)
        codes = rng.integers(0, classes + 1, rows)
        with np.errstate(all="raise", under="ignore"):
            ours = score(codes, stated, "abc"[:classes], 1 if classes == 2 else None)
        json.dumps(ours.model_dump(), allow_nan=False)
        assert sum(ours.class_rows) == rows
        for figure in (getattr(ours, name) for name in Figures.model_fields):
            assert figure.undefined if figure.value is None else figure.low <= figure.high


def test_curves_follow_their_definitions():
    codes, stated = draw(np.random.default_rng(5), 20_000)
    chances = stated[:, 1]
    curves = Curves.of(codes == 1, chances)
    area = oracle.auc(curves.false_positive_rate, curves.sensitivity)
    assert area == pytest.approx(oracle.roc_auc_score(codes, chances), abs=1e-3)
    (_, fp), (_, tp) = oracle.confusion_matrix(codes, chances >= 0.2)
    assert curves.net_benefit[THRESHOLDS == 0.2] == pytest.approx((tp - fp / 4) / 20_000)
    assert curves.stated[-1] == pytest.approx(chances[chances >= 0.8].mean())
    assert curves.observed[-1].value == pytest.approx(codes[chances >= 0.8].mean())


def test_joining_pays_only_where_the_gain_is_clear():
    rng = np.random.default_rng(6)
    codes, truth = draw(rng, 3_000)

    def blurred(by):
        chances = truth * np.exp(rng.normal(0, by, truth.shape))
        return chances / chances.sum(axis=1, keepdims=True)

    joint = blurred(1)
    alone = {
        "small": {"worse": blurred(9), "better": blurred(3)},
        "equal": {"only": joint},
        "large": {"only": truth},
    }
    sizes = {"small": 1, "equal": 2, "large": 3, "unlabelled": 4}
    own = {"small": np.arange(500), "large": np.flatnonzero(codes == 0)[-9:]}
    found = Judge(codes, "ab", 1).compare_sites(joint, sizes, alone, own)
    verdicts = [site.verdict for site in found.sites]
    assert verdicts == ["paid", "cannot be told apart", "did not pay", None]
    small, _, large, _ = found.sites
    better = alone["small"]["better"][:, 1]
    assert small.alone_auroc == pytest.approx(oracle.roc_auc_score(codes, better))
    assert small.own.alone_auroc == pytest.approx(oracle.roc_auc_score(codes[:500], better[:500]))
    assert (large.own.auroc, large.own.verdict) == (None, None)
    assert found.mean_own_gain.value == pytest.approx(small.own.gain.value)


@pytest.mark.parametrize(
    ("other", "guessing", "is_exact"),
    [
        (Counts(20, 10, {"well": (8, 4), "ill": (12, 6)}), 88 / 120, True),
        (Counts(20, 10, {"ill": (12, 6)}), 80 / 120, False),
        (Counts(20, 10, {"well": (12, 6)}), 92 / 120, True),
    ],
)
def test_guessing_is_a_lower_bound_where_an_owner_did_not_name_a_class(other, guessing, is_exact):
    total = pool([Counts(100, 80, {"well": (80, 75), "ill": (20, 5)}), other])
    assert (total.rows, total.guessing_accuracy) == (120, guessing)
    assert total.guessing_is_exact == is_exact
    expected = (0.75, *proportion_confint(90, 120, method="wilson"))
    assert ends(total.accuracy) == pytest.approx(expected)
