"""What both estimators do alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state

from inpp.storage.errors import InputError


class IntervalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of intervals and missing values, whose fit sets `model_` and `classes_`."""

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _new_rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _check_choice(self, name: str, allowed: Sequence[str], other: str = "") -> None:
        if getattr(self, name) not in allowed:
            raise InputError(f"{name} is {getattr(self, name)!r}. Use one of {allowed}{other}.")
