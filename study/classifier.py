"""A study's model as a fitted scikit-learn estimator: of classes, a measurement or a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from inpp.models.bundle.card import Card
from inpp.rendering.figures import Grid
from inpp.storage.errors import InputError, plural, quoted
from inpp.storage.files import write_atomically
from inpp.study.arguments import public, takes
from inpp.study.data import source_of, typed_labels
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.groups import Reading
from inpp.study.options.local import LoadModel
from inpp.study.results import Result
from inpp.study.signed import SignedModel
from inpp.tables import Boxes, Schema
from inpp.tables.axes import TimeAxis
from inpp.tables.options import AnyPath
from inpp.tables.reading.flags import options_of
from inpp.tables.reading.queries import read_queries


class _Fitted(BaseEstimator):  # type: ignore[misc]
    """A study's model, as a fitted scikit-learn estimator.

    It takes a DataFrame's columns by name, and reads them as `inpp predict` reads a file's.
    An array's columns are those of `feature_names_in_`.
    """

    def __init__(self, signed: SignedModel) -> None:
        self.signed = signed

    @property
    def card(self) -> Card:
        return self.signed.bundle.card

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.signed.bundle.schema.names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Refuse, so that a cross-validation cannot seem to have retrained it."""
        raise InputError(
            "A study's model is trained by the study, and cannot be fitted again. Where "
            "scikit-learn must only use it, wrap it in `sklearn.frozen.FrozenEstimator`."
        )

    @public
    def save(self, out: AnyPath, *, overwrite: bool = False) -> None:
        """Write the model's signed file."""
        check_outputs({Path(out): kinds.MODEL}, overwrite=overwrite)
        write_atomically(Path(out), self.signed.content)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        schema = self.signed.bundle.schema
        classes = "" if schema.axis else f": {quoted(schema.classes)}"
        rows = {
            "Trained": self.card.created,
            "Predicts": schema.label + classes,
            "From": f"{plural(len(schema.names), 'column')}: {quoted(schema.names)}",
            "Signed by": self.signed.bundle.signer,
        }
        grid = Grid(("Model", f"{self.card.model} of {self.card.study}"), list(rows.items()))
        return Result({}, [grid], self.signed.notes)._repr_html_()

    def _read(self, X: Any) -> Boxes:
        schema, reading = self.signed.bundle.schema, options_of(self.signed.reading)
        X = self._named(X)
        accepted = (*reading.accept_misfits, *_held_fixed(X, schema))
        reading = reading.model_copy(update={"accept_misfits": accepted})
        return read_queries(source_of(X, reading, schema.names, "X"), schema, reading).boxes

    def _named(self, X: Any) -> Any:
        if not isinstance(X, np.ndarray | list | tuple):
            return X
        rows = X if isinstance(X, np.ndarray) else np.array(X, object)
        if rows.shape[1:] != (self.n_features_in_,):
            raise InputError(
                f"X has the shape {rows.shape}. Give a DataFrame, or rows with the columns "
                f"{quoted(self.feature_names_in_, 30)} in this order."
            )
        return pd.DataFrame(rows, columns=self.feature_names_in_)


class Classifier(ClassifierMixin, _Fitted):  # type: ignore[misc]
    """A model of classes. `classes_` is sorted, and gives the order of the probabilities."""

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probabilities, of shape (rows, classes)."""
        return self.signed.bundle.predict_proba(self._read(X))[:, np.argsort(self._labels)]

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @cached_property
    def _labels(self) -> np.ndarray:
        """The classes as the user's labels, in the schema's order."""
        names = options_of(self.signed.reading).own_spellings(self.signed.bundle.schema.classes)
        return typed_labels(names, self.signed.labels)


class Regressor(RegressorMixin, _Fitted):  # type: ignore[misc]
    """A model of a measurement."""

    def predict(self, X: Any) -> np.ndarray:
        return self.signed.bundle.model.values(self._read(X)).prediction

    def predict_range(self, X: Any) -> np.ndarray:
        """Give the ends, (rows, 2), between which about 90% of true values lie."""
        return np.column_stack(self.signed.bundle.model.values(self._read(X))[1:])


class SurvivalModel(_Fitted):
    """A model of the time to an event, up to its `horizon_`."""

    @property
    def horizon_(self) -> float:
        return self._time.horizon

    def predict(self, X: Any, at: float | Sequence[float] | None = None) -> np.ndarray:
        """Give the risk by the horizon, or `at` a time. Several times give (rows, times)."""
        times = np.ravel(self.horizon_ if at is None else at).tolist()
        self._time.check_times(times)
        model, boxes = self.signed.bundle.model, self._read(X)
        risks = np.column_stack([model.risk(boxes, time) for time in times])
        return risks if np.shape(0 if at is None else at) else risks[:, 0]

    @property
    def _time(self) -> TimeAxis:
        assert self.signed.bundle.schema.time
        return self.signed.bundle.schema.time


AnyEstimator = Classifier | Regressor | SurvivalModel


def estimator_of(signed: SignedModel) -> AnyEstimator:
    """Wrap a model in the class for its kind of outcome."""
    if signed.bundle.schema.time:
        return SurvivalModel(signed)
    return Regressor(signed) if signed.bundle.schema.measured else Classifier(signed)


def _held_fixed(X: Any, schema: Schema) -> Iterator[str]:
    """Name the numeric columns that have one value in every row, as in a partial dependence.

    One value is no sign of another unit. A zero below the grid still is one of a code for missing.
    """
    for column, _ in schema.numeric():
        if isinstance(X, pd.DataFrame) and column.name in X:
            values = X[[column.name]].dropna().drop_duplicates().to_numpy().ravel()
            if len(values) == 1 and not values[0] == 0 < column.starts[0]:
                yield column.name


@takes(LoadModel)
def load_model(options: LoadModel) -> AnyEstimator:
    """Verify a model's file. The reading options say how your tables are read whenever it predicts.

    A file holds its classes as text. They become numbers or booleans if all of them spell such.
    Where your labels are otherwise, such as the strings "0" and "1", give them as `classes`.
    """
    options.reading()  # so that a mistake shows now
    signed, labels = SignedModel.of(options.model, options.signer), dict.fromkeys(options.classes)
    return estimator_of(replace(signed, reading=options.given(Reading), labels=tuple(labels)))
