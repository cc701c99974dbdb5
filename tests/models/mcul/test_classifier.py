import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from inpp.models import MCULClassifier
from inpp.privacy.label_sets import select_subsets, uniform_sets
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import LabelSets
from tests.support.tables import CLASSES, clinic

X, Y = make_blobs(400, centers=[[0, 0], [0, 6], [6, 0], [6, 6]], random_state=0)
EXACT = LabelSets.exact(Y, 4)
SETS = uniform_sets(EXACT, np.arange(400) % 4, Randomness(0))  # from unlabelled to exact
NOT = SETS.ruled_out


def quick(model="mlp", *, settings=None, **options):
    settings = {"steps": 40, "hidden": 32, "rate": 0.05} | (settings or {})
    options = {"search": "none", "device": "cpu", "random_state": 0} | options
    return MCULClassifier(model, settings=settings, **options)


@pytest.mark.parametrize("model", ["linear", "mlp", nn.Sequential(nn.LazyLinear(4))], ids=str)
@pytest.mark.parametrize("loss", ["log", "unbiased", lambda logits: 1 - logits.softmax(dim=1)])
def test_every_model_and_loss_learns_from_a_mix_of_labels_sets_and_unlabelled_rows(model, loss):
    assert quick(model, loss=loss).fit(X - 3, NOT).score(X - 3, Y) > 0.9


def test_propagation_follows_the_shape_of_the_unlabelled_rows():
    x, y = make_moons(400, noise=0.05, random_state=0)
    few = np.where(np.isin(np.arange(400), [x[:, 0].argmin(), x[:, 0].argmax()]), y, np.nan)
    usual, ignoring = (
        quick(settings={"steps": 200, "rate": 0.1} | fixed).fit(x, few)
        for fixed in ({}, {"unlabelled": "none"})
    )
    assert usual.score(x, y) > 0.95 > 0.85 > ignoring.score(x, y)


def test_training_stops_early_when_it_only_memorises_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 40))
    y = (x[:, 0] + rng.normal(size=500) > 0).astype(int)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(40, 64), nn.ReLU(), nn.Linear(64, 2))
    report = quick(network, settings={"steps": 600, "rate": 0.01}).fit(x, y).report_
    assert report.views[0].setting["steps"] < report.curves[1].x[-1] < 600


def test_the_search_keeps_the_rate_that_the_held_out_sets_prefer():
    model = MCULClassifier("linear", loss="unbiased", settings={"steps": 20}, random_state=0)
    views = model.fit(X, NOT).report_.views
    assert [view.setting["rate"] for view in views if view.chosen] == [0.1]
    assert len(views) == 3


def test_a_grid_search_over_a_pipeline_needs_only_sets():
    steps = [{"steps": 1, "rate": 0}, {"steps": 30, "rate": 0.1}]
    pipeline = make_pipeline(StandardScaler(), quick("linear"))
    search = GridSearchCV(pipeline, {"mculclassifier__settings": steps}, cv=2).fit(X, NOT)
    assert search.best_index_ == 1
    assert search.best_score_ == pytest.approx(search.score(X, Y), abs=0.1)


def test_randomised_sets_train_and_score_by_their_likelihood():
    sets = select_subsets(EXACT, 1.5, Randomness(0))
    model = quick("linear").fit(X, sets)
    assert model.score(X, Y) > 0.9
    assert model.score(X, sets) == pytest.approx(model.score(X, Y), abs=0.12)
    same = quick("linear", epsilon=1.5).fit(X, sets.ruled_out)
    np.testing.assert_array_equal(same.predict_proba(X), model.predict_proba(X))


def test_frames_with_ranges_categories_and_gaps_take_their_classes_from_ys_columns():
    frame = clinic(300)
    labels = frame.pop("diagnosis")
    exact = LabelSets.exact(np.searchsorted(CLASSES, labels), 3)
    sets = pd.DataFrame(uniform_sets(exact, np.ones(300), Randomness(0)).ruled_out, columns=CLASSES)
    model = quick("linear").fit(frame, sets)
    assert (model.predict(frame) == labels).mean() > 0.8
    assert model.score(frame, sets[list(CLASSES[::-1])]) == model.score(frame, sets)


def test_widths_are_learned_from_only_when_they_are_measured():
    y = np.arange(200) % 2
    centres = np.random.default_rng(0).normal(size=(200, 1))
    x = np.stack([centres - 1 - 2 * y[:, None], centres + 1 + 2 * y[:, None]], axis=2)
    assert quick().fit(x, y).score(x, y) > 0.95
    assert quick(intervals="private").fit(x, y).score(x, y) < 0.7


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_is_an_unlabelled_row_and_an_unseen_one_is_a_miss(gap):
    names = np.array(list("abcd"))[Y].tolist()
    model = quick("linear").fit(X, [gap] * 100 + names[100:])
    assert model.classes_.tolist() == list("abcd")
    assert model.score([[0, 0]] * 3, ["a", "new", gap]) == pytest.approx(0.5)


def test_balancing_raises_the_recall_of_a_rare_class():
    y = (np.arange(600) % 10 == 0).astype(int)
    x = np.random.default_rng(0).normal(1.5 * y[:, None])

    def recall(**options):  # of short runs, which vary with the seed
        models = (quick("linear", random_state=seed, **options).fit(x, y) for seed in range(4))
        return np.mean([model.predict(x)[y == 1] for model in models])

    assert recall(balance_classes=True) > 0.6 > recall()


def test_a_seed_fixes_the_model_and_leaves_the_module_and_torchs_generator_alone():
    network = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 4))
    before, state = network[0].weight.clone(), torch.get_rng_state()
    first, second = (quick(network).fit(X, NOT).predict_proba(X) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert torch.equal(before, network[0].weight)
    assert torch.equal(state, torch.get_rng_state())


def test_a_module_that_embeds_gets_integers():
    network = nn.Sequential(nn.Embedding(4, 4), nn.Flatten())
    tokens = torch.tensor(Y)[:, None]
    assert quick(network, settings={"rate": 0.3}).fit(tokens, NOT).score(tokens, Y) == 1


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (quick(), NOT | (np.arange(400) == 7)[:, None], "row 7 .* rules out every class"),
        (quick(), NOT & False, "no label information: all 400 rows"),
        (quick(), [None] * 400, "no label information"),
        (quick(classes=[0, 1, 2, 3]), [*Y[:-1], 9], "row 399 .* not among the classes"),
        (quick(classes=["a", "b"]), NOT, "y has 4 columns"),
        (quick(classes=list("abcd")), pd.DataFrame(NOT, columns=list("abce")), "columns of y"),
        (quick(), NOT.astype(int), "not boolean"),
        (quick(), [{0, 1}] * 400, "boolean"),
        (quick(), NOT[:-1], "400 rows, but y has 399"),
        (quick(loss="unbiased", epsilon=1), NOT, "randomised"),
        (quick(loss="unbiased", alpha=[1, 0, 0]), Y, "alpha is 0 for every set size"),
        (quick(loss=lambda logits: logits * torch.nan), NOT, "not finite"),
        (quick(loss="hinge"), NOT, "loss is 'hinge'"),
        (quick("forest"), NOT, "or a torch module"),
        (quick(epsilon=0), NOT, "above 0"),
        (quick(settings={"step": 1}), NOT, "settings has 'step'"),
        (quick(settings={"steps": 0}), NOT, "a count from 1"),
        (quick(nn.Linear(2, 3)), NOT, r"shape \(rows, 4\)"),
        (quick(nn.Linear(5, 4)), NOT, r"fails on rows of shape \(2,\)"),
        (quick(nn.ReLU()), NOT, "no parameter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_explained_and_leaves_nothing_fitted(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]
