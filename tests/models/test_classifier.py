from enum import Enum

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from inpp.models import MvIIIEClassifier
from inpp.models.mviiie.joint import train_jointly
from inpp.models.mviiie.local import personalise
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from tests.support.models import clinic_bundle
from tests.support.tables import clinic, clinic_records, release_of

LEARNERS = ["network", "svm", "forest"]


def quick(learner="svm", **parameters):
    settings = {"network": {"steps": 80, "hidden": 32}, "forest": {"trees": 15}}.get(learner)
    defaults = {"search": "none", "settings": settings, "random_state": 0, "device": "cpu"}
    return MvIIIEClassifier(learner, **defaults | parameters)


def blobs(rows=150, seed=0, classes=3):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, 2)) + 5 * np.column_stack([y, y % 2]), y


def told_by_width(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=300)
    centre, half = rng.normal(size=(300, 1)) * 4, 0.2 + 0.5 * y[:, None]
    return np.stack([centre - half, centre + half], axis=2), y


def test_the_defaults_work_untuned_on_200_rows_with_categories_and_gaps():
    train, test = clinic(200), clinic(300, seed=1)
    model = MvIIIEClassifier(random_state=0).fit(
        train.drop(columns="diagnosis"), train["diagnosis"]
    )
    assert model.score(test.drop(columns="diagnosis"), test["diagnosis"]) > 0.9
    assert [column.name for column in model.model_.space.schema.columns][-2:] == ["ward", "pulse"]
    strange = test.drop(columns="diagnosis").assign(ward="moon", weight=np.nan)
    assert model.score(strange, test["diagnosis"]) > 0.9


@pytest.mark.parametrize("learner", LEARNERS)
def test_measured_ranges_are_learned_from_their_width_and_privacy_boxes_never(learner):
    measured, private = (quick(learner, intervals=kind) for kind in ("measured", "private"))
    X, y = told_by_width(1)
    assert measured.fit(*told_by_width(0)).score(X, y) > 0.95
    assert "ends" in [view.name for view in measured.report_.views if view.chosen]
    assert private.fit(*told_by_width(0)).score(X, y) < 0.65


@pytest.mark.parametrize("search", ["quick", "paper"])
def test_the_search_finds_the_end_that_carries_the_signal(search):
    centre, y = blobs(90, classes=2)
    X = np.stack([centre, centre + np.random.default_rng(0).uniform(0, 60, centre.shape)], axis=2)
    model = quick(search=search, views=["mom", "cog-triangular"]).fit(
        X[:60], y[:60], X_val=X[60:], y_val=y[60:]
    )
    best = model.report_.views[0]
    assert (best.name, best.beta, best.accuracy) == ("mom", 1.0, 1.0)


@pytest.mark.parametrize("learner", ["network", "forest"])
def test_the_papers_grids_run(learner):
    X, y = blobs(60)
    settings = {"epochs": 40} if learner == "network" else {"leaf": 2}
    assert (
        quick(learner, search="paper", settings=settings, views=["mom"]).fit(X, y).score(X, y) > 0.9
    )


@pytest.mark.parametrize("learner", LEARNERS)
def test_fine_tuning_learns_what_the_coarse_boxes_could_not_show(learner):
    x = np.random.default_rng(0).uniform(0, 10, (400, 1))
    y = (x[:, 0] > 7).astype(int)
    coarse = (
        np.stack([np.where(y, 3.0, 0.0), np.where(y, 10.0, 3.0)], axis=1)[:, None] + x[:, None] / 99
    )
    longer = {"settings": {"steps": 200, "hidden": 32}} if learner == "network" else {}
    model = quick(learner, intervals="private", **longer).fit(coarse, y)
    assert model.score(x, y) < 0.8
    assert model.fine_tune(np.stack([x - 0.1, x + 0.1], axis=2), y).score(x, y) > 0.95


@pytest.mark.parametrize("remedy", [{"class_weight": "balanced"}, {"oversample": True}])
def test_imbalance_can_be_weighted_or_oversampled_away(remedy):
    def sample(seed, rows):
        rng = np.random.default_rng(seed)
        y = (rng.random(rows) < 0.06).astype(int)
        return rng.normal(size=(rows, 2)) + 1.1 * y[:, None], y

    X, y = sample(1, 3_000)
    plain, mended = (quick(settings={"C": 0.3}, **p).fit(*sample(0, 500)) for p in ({}, remedy))
    scores = [balanced_accuracy_score(y, model.predict(X)) for model in (plain, mended)]
    assert scores[1] > scores[0] + 0.08


def test_oversampled_rows_never_reach_a_validation_fold():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 30)), np.arange(200) < 18
    assert quick(oversample=True).fit(X, y).report_.balanced_accuracy < 0.65


@pytest.mark.parametrize(
    "labels",
    [["a", "b", "c"], [-5, 0, 99], [True, False], [1.0, 2.0], np.array([3, 4], np.uint8)],
    ids=str,
)
def test_labels_come_back_as_they_were_given(labels):
    X, codes = blobs(classes=len(labels))
    for y in (np.array(labels)[codes], pd.Series(labels, dtype="category")[codes]):
        predicted = quick().fit(X, y).predict(X)
        assert predicted.dtype == np.asarray(y).dtype
        assert np.mean(predicted == np.asarray(y)) > 0.95


def test_labels_need_not_be_sortable_or_text(schema, records):
    X, codes = blobs()
    y = np.array([1, "a", Enum("Kind", "x").x], object)[codes]
    assert np.mean(quick().fit(X, y).predict(X) == y) > 0.95
    numbered = schema.model_copy(update={"classes": ("2", "0", "1")})
    model = quick(schema=numbered).fit(records.boxes, records.labels.codes)
    assert model.score(records.boxes, records.labels.codes) > 0.9


def test_a_frame_may_hold_none_and_open_ended_bins():
    X, y = blobs()
    frame = pd.DataFrame(
        {"a": pd.cut(X[:, 0], [-np.inf, 2.5, 7.5, np.inf]), "b": [None, *X[1:, 1]]}
    )
    model = quick().fit(frame.astype({"b": object}), y)
    assert [column.kind for column in model.model_.space.schema.columns] == ["number"] * 2
    assert model.score(frame, y) > 0.95
    assert len(model.predict(frame[:1].assign(b=None))) == 1


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("intervals", ["measured", "private"])
def test_degenerate_tables_give_a_model_and_never_nan(learner, intervals):
    X, y = blobs(30)
    odd_columns = np.column_stack([X, np.full(30, 7.0), np.full(30, np.nan), 1e12 * X[:, 0]])
    for rows, labels in (
        (odd_columns, y),
        (np.zeros((30, 2)), y),
        (X, np.r_[y[:-1], 3]),
        (np.stack([X[:2], X[:2] + 1], axis=2), y[:2]),
    ):
        probabilities = quick(learner, intervals=intervals).fit(rows, labels).predict_proba(rows)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learner": "tree"}, "learner is 'tree'"),
        ({"beta": 2}, "from 0 to 1"),
        ({"views": ["median"]}, "no view 'median'"),
        ({"settings": {"depth": 3}}, "settings has"),
        ({"intervals": "private", "views": ["ends"]}, "learns from widths"),
    ],
)
def test_bad_parameters_are_explained(parameters, message):
    with pytest.raises(InputError, match=message):
        quick(**parameters).fit(*blobs())


def test_one_class_and_reversed_ranges_are_refused():
    X, y = blobs()
    with pytest.raises(InputError, match="only one class"):
        quick().fit(X, 0 * y)
    with pytest.raises(InputError, match="lo above hi"):
        quick().fit(np.stack([X, X - 1], axis=2), y)


def test_it_works_in_a_pipeline_and_a_grid_search():
    X, y = blobs()
    pipeline = make_pipeline(StandardScaler(), quick())
    assert (
        GridSearchCV(pipeline, {"mviiieclassifier__beta": [0, 1]}, cv=2).fit(X, y).best_score_
        > 0.95
    )
    search = GridSearchCV(quick(), {"intervals": ["private", "measured"]}, cv=2).fit(
        *told_by_width(0)
    )
    assert search.best_params_ == {"intervals": "measured"}


def test_with_an_empty_d_in_model_2_is_model_1(schema, records):
    release = release_of(records, encoding=Encoding.of("balanced", q=0))
    (first, _), (second, _) = train_jointly([release], schema, learner="svm", search="none")
    assert second is first


@pytest.mark.parametrize(("preset", "searches"), [("paper", 2), ("balanced", 1)])
def test_an_svm_is_searched_again_only_when_d_in_holds_other_records(
    schema, records, preset, searches
):
    stages = []
    release = release_of(records, encoding=Encoding.of(preset=preset))
    *_, (model, _) = train_jointly(
        [release], schema, progress=lambda stage, _: stages.append(stage), learner="svm", n_jobs=1
    )
    assert len({stage for stage in stages if "choosing" in stage}) == searches
    unseen = clinic_records(300, 6)
    assert np.mean(model.predict_proba(unseen.boxes).argmax(axis=1) == unseen.labels.codes) > 0.8


def test_a_small_table_of_records_averages_close_settings_of_a_view():
    X, y = blobs(120)
    X += np.random.default_rng(1).normal(size=X.shape) * 2
    model = quick(intervals="private", search="quick", views=["mom"], n_jobs=1).fit(X, y)
    settings = {str(member.setting) for member in model.model_.members}
    assert len(settings) == len(model.model_.members) > 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_personalising_keeps_the_classes_that_the_owner_lacks(learner):
    own, unseen = clinic_records(150, 5, ("flu", "well")), clinic_records(300, 6)
    model = personalise(clinic_bundle(learner), own, search="none", random_state=0)
    right = model.predict_proba(unseen.boxes).argmax(axis=1) == unseen.labels.codes
    assert right.mean() > 0.88
    assert right[unseen.labels.codes == 0].mean() > 0.7
