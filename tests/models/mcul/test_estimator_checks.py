from sklearn.utils.estimator_checks import parametrize_with_checks

from inpp.models import MCULClassifier


@parametrize_with_checks(
    [
        MCULClassifier(settings={"steps": 16, "hidden": 16, "rate": 0.05}),
        MCULClassifier("linear", loss="unbiased", settings={"steps": 16, "rate": 0.2}),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
