"""What a statistician would fit to raw rows: logistic regression and boosting, or a ridge."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupShuffleSplit
from threadpoolctl import threadpool_limits

from inpp.models.cox import fit_cox
from inpp.models.space import Space
from inpp.tables import Boxes, Records, Schema
from inpp.tables.axes import Observed

_PENALTIES = 1, 10, 100


def fit_baselines(
    own: Records, queries: Boxes, schema: Schema, seed: int | None = None
) -> dict[str, np.ndarray]:
    """Fit each baseline to labelled rows, and return its answers for the queries.

    They are the classes' probabilities, or else risks by the horizon, or values.
    """
    space = Space.fit(schema, own.boxes, np.ones(len(own)), measured=True)
    (lo, hi), codes = space.place(own.boxes), own.labels.codes
    has_width = (lo < hi).any(axis=0)  # it marks a missing value, or a measured range

    def inputs(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        return np.hstack([(lo + hi) / 2, (hi - lo)[:, has_width]])

    known, asked = inputs(lo, hi), inputs(*space.place(queries))
    if own.observed:
        return dict(_ridges(known, own.observed, asked, schema))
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


def _ridges(
    known: np.ndarray, observed: Observed, asked: np.ndarray, schema: Schema
) -> Iterator[tuple[str, np.ndarray]]:
    for penalty in _PENALTIES:
        if schema.time:
            risks = _cox_risks(known, observed, asked, penalty, schema.time.horizon)
            yield f"ridge Cox regression (penalty {penalty})", risks
        else:
            values = Ridge(penalty).fit(known, observed.values).predict(asked)
            yield f"ridge regression (penalty {penalty})", values


def _cox_risks(
    known: np.ndarray, observed: Observed, asked: np.ndarray, penalty: float, horizon: float
) -> np.ndarray:
    """Fit Cox's model, and give risks with Breslow's baseline hazard."""
    times, events = observed.values, observed.is_event
    fit = fit_cox(known, times, events, penalty)
    slopes = fit[0] if fit else np.zeros(known.shape[1])
    order = np.argsort(times)
    at_risk = np.exp(known[order] @ slopes)[::-1].cumsum()[::-1]
    hazard = (1 / at_risk[np.searchsorted(times[order], times[events & (times <= horizon)])]).sum()
    return np.asarray(-np.expm1(-hazard * np.exp(asked @ slopes)))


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
