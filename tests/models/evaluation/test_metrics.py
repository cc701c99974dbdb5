import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics as oracle

from inpp.models import evaluation


def answers(classes, rows=600):
    """Rounded, so that there are ties."""
    rng = np.random.default_rng(classes)
    truth = rng.dirichlet(np.ones(classes), rows)
    codes = rng.multinomial(1, truth).argmax(axis=1)
    stated = truth.round(1) ** 2 + 0.01
    return codes, stated / stated.sum(axis=1, keepdims=True), rng.integers(1, 9, rows) * 1.0


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("weighted", [False, True])
def test_figures_agree_with_scikit_learn_and_statsmodels(classes, weighted):
    codes, stated, weights = answers(classes)
    weights = weights if weighted else None
    named, first, chances = stated.argmax(axis=1), codes == 0, stated[:, 0]
    for ours, theirs, answer in [
        (evaluation.accuracy, oracle.accuracy_score, named),
        (evaluation.balanced_accuracy, oracle.balanced_accuracy_score, named),
        (evaluation.log_loss, oracle.log_loss, stated),
        (evaluation.brier, oracle.brier_score_loss, stated),
    ]:
        expected = theirs(codes, answer, sample_weight=weights)
        assert ours(codes, stated, weights) == pytest.approx(expected)

    assert evaluation.auroc(first, chances) == pytest.approx(oracle.roc_auc_score(first, chances))
    odds = sm.add_constant(np.log(chances / (1 - chances)))
    fit = sm.GLM(first * 1.0, odds, sm.families.Binomial(), freq_weights=weights).fit()
    assert evaluation.calibration_slope(first, chances, weights) == pytest.approx(fit.params[1])


def test_a_class_without_rows_has_no_recall():
    assert evaluation.recalls(np.array([0, 0, 2]), np.eye(3)) == (0.5, None, 1.0)


@pytest.mark.parametrize(
    ("outcomes", "chances", "cause"),
    [
        ([0, 0, 0], [0.1, 0.2, 0.3], "no row"),
        ([1, 1, 1], [0.1, 0.2, 0.3], "every row is"),
        ([0, 1, 0], [0.2, 0.2, 0.2], "same probability"),
        ([0, 0, 1], [0.1, 0.2, 0.3], "separate"),
    ],
)
def test_a_slope_that_does_not_exist_says_why(outcomes, chances, cause):
    with pytest.raises(evaluation.Undefined, match=cause):
        evaluation.calibration_slope(np.array(outcomes, bool), np.array(chances))
