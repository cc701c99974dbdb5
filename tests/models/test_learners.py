import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from inpp.models import MvIIIEClassifier
from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import fuse
from inpp.models.examples import Examples
from inpp.models.learners import Context
from inpp.models.learners.forest import ForestLearner
from inpp.models.learners.svm import SvmLearner
from inpp.models.learners.tabular import Table
from inpp.models.mviiie.fusion import fit_fusion, plain_average
from inpp.models.mviiie.search import choose, keep_best
from inpp.models.mviiie.validation import Truth, cross_validation
from inpp.models.nn.devices import resolve_device
from inpp.models.sampling import draw_points
from inpp.models.space import Space
from inpp.models.views import View
from inpp.storage.errors import InputError
from tests.support.models import KEY, bundle_of
from tests.support.tables import clinic_records, clinic_schema, release_of

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
GROUPS = release_of(clinic_records(300)).finest()


def context():
    return Context(np.random.default_rng(0), torch.device("cpu"), jobs=1)


def examples():
    space = Space.fit(clinic_schema(), GROUPS.boxes, GROUPS.counts, measured=False)
    return Examples(space, 3, *space.place(GROUPS.boxes), GROUPS.labels.codes, GROUPS.counts * 1.0)


def table(present):
    rng = np.random.default_rng(0)
    codes = rng.choice(present, 200)
    inputs = rng.normal(size=(200, 3)) + 2 * np.eye(5)[codes, :3] - 2 * (codes == 4)[:, None]
    return Table(inputs.astype(np.float32), codes, rng.uniform(0.5, 2, 200), 5, seed=0)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("present", [[1, 4], [0, 1, 2, 4]])
def test_an_svm_as_arrays_has_scikit_learns_margins(kernel, present):
    rows, setting = table(present), {"kernel": kernel, "gamma": 1.0, "C": 2}
    ours = SvmLearner(context())._fit(rows, setting)
    theirs = SVC(C=2, kernel=kernel, gamma=ours.gamma, decision_function_shape="ovo")
    margins = theirs.fit(rows.inputs, rows.codes, rows.weights).decision_function(rows.inputs)
    square = np.zeros((200, len(present), len(present)))
    square[:, *np.triu_indices(len(present), 1)] = (
        margins if margins.ndim > 1 else -margins[:, None]
    )
    shares = 1 / np.exp(-3 * (square - square.transpose(0, 2, 1))).sum(axis=2)
    expected = shares / shares.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(ours.probabilities(rows.inputs)[:, present], expected, atol=1e-6)
    (screened,) = SvmLearner(context())._try_all(rows, [setting], rows.inputs)
    np.testing.assert_allclose(screened[:, present], expected, atol=0.01)


def test_sharing_work_among_values_of_c_gives_what_separate_fits_do():
    """The larger of these leave no multiplier at its bound, and so are not fitted again."""
    rows, learner = table([0, 4]), SvmLearner(context())
    settings = [{"kernel": "rbf", "gamma": 3.0, "C": c} for c in (0.1, 1, 1e4, 1e5, 0.3)]
    tried = learner._try_all(rows, settings, rows.inputs)
    assert tried[3] is tried[2]
    for setting, shares in zip(settings, tried, strict=True):
        alone = learner._fit(rows, setting).probabilities(rows.inputs)
        np.testing.assert_allclose(shares, alone, atol=0.01)


def test_hedging_takes_the_close_runners_up_and_not_the_poor_ones():
    rng, view = np.random.default_rng(0), View.of("mom")
    truth = Truth(codes := rng.integers(2, size=200), np.ones(200), np.arange(200))

    def trial(mistakes):
        answers = codes ^ (np.arange(200) < mistakes)
        return view, {"mistakes": mistakes}, 0.6 * np.eye(2)[answers] + 0.2

    tried = keep_best(SvmLearner(context()), map(trial, (42, 90, 40, 70, 44, 80)), truth)
    plain, hedged = (choose(tried, [[view]], truth, hedge=hedge) for hedge in (False, True))
    assert [member.setting["mistakes"] for member in plain] == [40]
    assert [member.setting["mistakes"] for member in hedged] == [40, 42, 44]


def test_a_forest_as_arrays_gives_scikit_learns_probabilities():
    rows, queries = table([0, 2, 4]), table([0, 1, 2]).inputs
    settings = [{"leaf": 3, "trees": 12}, {"leaf": 3, "trees": 5}]
    tried = ForestLearner(context())._try_all(rows, settings, queries)
    for setting, ours in zip(settings, tried, strict=True):
        theirs = RandomForestClassifier(setting["trees"], min_samples_leaf=3, random_state=0)
        expected = theirs.fit(rows.inputs, rows.codes, rows.weights).predict_proba(queries)
        np.testing.assert_allclose(ours[:, [0, 2, 4]], expected, atol=1e-6)


def test_sampled_points_lie_in_their_boxes_and_take_one_possible_category():
    rows, picked = examples(), np.repeat(np.arange(len(GROUPS)), 30)
    points = draw_points(rows, picked, np.random.default_rng(0))
    inside = (rows.lo[picked] - 1e-5 <= points.lo) & (points.lo <= rows.hi[picked] + 1e-5)
    assert inside[:, :4].all()
    assert (points.lo[:, 4:].sum(axis=1) == 1).all()
    assert (points.lo[:, 4:] <= GROUPS.boxes.hi[picked, 4:]).all()
    assert points.weights.sum() == pytest.approx(rows.weights.sum())


def test_privacy_boxes_are_validated_on_points_of_boxes_that_did_not_train():
    validation = cross_validation(examples(), np.random.default_rng(0), private=True)
    for fold in validation.folds:
        assert (fold.test.lo == fold.test.hi).all()
        held_out = len(validation.pool) - len(fold.train)
        assert len(set(fold.boxes)) == held_out > 0
    assert validation.truth.weights.sum() == pytest.approx(300)


def test_fusion_learns_which_view_to_trust_and_otherwise_stays_the_average():
    rng = np.random.default_rng(0)
    truth = Truth(codes := rng.integers(3, size=900), np.ones(900), np.arange(900))
    good, noise = 0.7 * np.eye(3)[codes] + 0.1, rng.dirichlet([0.2] * 3, 900)
    assert truth.accuracy(fuse([good, noise], plain_average(2, 3))) < 0.8
    assert truth.accuracy(fuse([good, noise], fit_fusion([good, noise], truth))) == 1
    perfect = [np.eye(3)[codes]] * 2
    np.testing.assert_allclose(fit_fusion(perfect, truth), plain_average(2, 3))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_auto_is_the_cpu_and_cuda_is_refused():
    assert resolve_device("auto").type == "cpu"
    with pytest.raises(InputError, match="no GPU"):
        resolve_device("cuda")


@needs_gpu
@pytest.mark.parametrize("hidden", [64, 2_048], ids=["full precision", "mixed precision"])
def test_a_model_trained_on_a_gpu_predicts_from_its_bundle_on_a_cpu(hidden):
    settings = {"hidden": hidden, "rate": 0.002}
    model = MvIIIEClassifier(
        intervals="private",
        schema=clinic_schema(),
        device="cuda",
        settings=settings,
        random_state=0,
    )
    model.fit(GROUPS.boxes, GROUPS.labels, GROUPS.counts)
    bundle, unseen = (
        Bundle.open(bundle_of(model.model_, model.report_).seal(KEY)),
        clinic_records(300, 1),
    )
    assert bundle.card.fit.device == "cuda"
    assert np.mean(bundle.predict_proba(unseen.boxes).argmax(axis=1) == unseen.labels.codes) > 0.88
