"""What a statistician would fit to raw rows: logistic regression, and gradient boosting."""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit
from threadpoolctl import threadpool_limits

from inpp.models.space import Space
from inpp.tables import Boxes, Records, Schema


def fit_baselines(
    own: Records, queries: Boxes, schema: Schema, seed: int | None = None
) -> dict[str, np.ndarray]:
    """Fit each baseline to labelled rows, and return its probabilities for the queries."""
    space = Space.fit(schema, own.boxes, np.ones(len(own)), measured=True)
    (lo, hi), codes = space.place(own.boxes), own.labels.codes
    has_width = (lo < hi).any(axis=0)  # it marks a missing value, or a measured range

    def inputs(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        return np.hstack([(lo + hi) / 2, (hi - lo)[:, has_width]])

    classes, sizes = np.unique(codes, return_counts=True)
    learners = {
        "logistic regression": LogisticRegression(max_iter=300),
        "boosting": HistGradientBoostingClassifier(
            l2_regularization=1.0,  # without it, the leaves of a rare class diverge
            max_bins=64,
            early_stopping=bool(sizes.min() >= 10),  # its split needs rows of every class
            random_state=seed,
        ),
    }
    known, asked = inputs(lo, hi), inputs(*space.place(queries))
    answers = {name: np.zeros((len(queries), len(schema.classes))) for name in learners}
    # Boosting's threads spin while they wait, which is ruinous beside a job that is training.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        if own.people is not None and sizes.min() >= 10:  # its own split would part a person
            boosting = learners["boosting"].set_params(early_stopping=False)
            boosting.set_params(max_iter=_best_rounds(boosting, known, own, seed))
        for name, learner in learners.items():
            answers[name][:, classes] = (
                learner.fit(known, codes).predict_proba(asked) if len(classes) > 1 else 1
            )
    return answers


def _best_rounds(
    boosting: HistGradientBoostingClassifier, inputs: np.ndarray, own: Records, seed: int | None
) -> int:
    """Return how many rounds give the least log loss on a fifth of the people."""
    if own.count_people() < 2:
        return int(boosting.max_iter)
    codes, splitter = own.labels.codes, GroupShuffleSplit(1, test_size=0.2, random_state=seed)
    train, test = next(splitter.split(inputs, groups=own.person_numbers()))
    test = test[np.isin(codes[test], codes[train])]
    if len(np.unique(codes[train])) < 2 or not len(test):
        return int(boosting.max_iter)
    stages = boosting.fit(inputs[train], codes[train]).staged_predict_proba(inputs[test])
    right = np.arange(len(test)), np.searchsorted(boosting.classes_, codes[test])
    return 1 + int(np.argmax([np.log(stage[right] + 1e-15).mean() for stage in stages]))
