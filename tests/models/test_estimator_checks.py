from sklearn.utils.estimator_checks import parametrize_with_checks

from inpp.models import MvIIIEClassifier


@parametrize_with_checks(
    [
        MvIIIEClassifier(search="none", views=["mom"], settings={"steps": 40, "hidden": 32}),
        MvIIIEClassifier("svm", search="none", n_jobs=1),
        MvIIIEClassifier("forest", search="none", settings={"trees": 5}, n_jobs=1),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
