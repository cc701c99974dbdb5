"""From the `y` that a scikit-learn user passes to label sets."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from inpp.models.estimators.inputs import find_classes
from inpp.storage.errors import InputError, name_rows
from inpp.tables import LabelSets


def holds_sets(y: Any) -> bool:
    """Tell whether `y` is label sets, and not a vector or a column of labels."""
    if isinstance(y, LabelSets):
        return True
    shape = (y if hasattr(y, "shape") else np.asarray(y, object)).shape
    return len(shape) == 2 and shape[1] > 1


def read_targets(y: Any, classes: Any, epsilon: float | None) -> tuple[LabelSets, np.ndarray]:
    """Return the sets, and the class of each of their columns.

    `classes` may be None, to find them.
    """
    if y is None:
        raise InputError("MCULClassifier requires y to be passed, but the target y is None.")
    if classes is not None:
        classes = _vector(classes)
        if classes.ndim != 1 or not pd.Index(classes).is_unique:
            raise InputError("classes must be a list that names each class once.")
    sets, classes = _from_sets(y, classes) if holds_sets(y) else _from_labels(y, classes)
    if epsilon is not None and not isinstance(y, LabelSets):
        sets = LabelSets(sets.ruled_out, np.full(len(sets), float(epsilon)))
    return sets, classes


def read_labels(y: Any) -> np.ndarray:
    """Return a vector of labels, in which None or NaN marks an unlabelled row."""
    labels = _vector(y)
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)


def _from_sets(y: Any, classes: np.ndarray | None) -> tuple[LabelSets, np.ndarray]:
    if isinstance(y, pd.DataFrame):
        if classes is None:
            classes = y.columns.to_numpy()
        elif len(y.columns) == len(classes) and set(y.columns) == set(classes):
            y = y[classes.tolist()]
        elif not isinstance(y.columns, pd.RangeIndex):
            raise InputError(f"The columns of y must be the classes {classes.tolist()}.")
        y = y.astype(object).infer_objects()  # pandas' own booleans become numpy's, if none is NA
    if not isinstance(y, LabelSets):
        ruled_out = np.asarray(y)
        if ruled_out.dtype != np.bool_:
            raise InputError(
                "y has a column for each class, but is not boolean. Give True where a class is "
                "ruled out, and False elsewhere. For one-hot labels that is `y == 0`."
            )
        y = LabelSets(ruled_out)
    if classes is not None and len(classes) != y.classes:
        raise InputError(f"y has {y.classes} columns. Give one for each of {len(classes)} classes.")
    return y, np.arange(y.classes) if classes is None else classes


def _from_labels(y: Any, classes: np.ndarray | None) -> tuple[LabelSets, np.ndarray]:
    labels = read_labels(y)
    is_given = ~pd.isna(labels)
    if not is_given.any():
        raise InputError(
            f"There is no label information: y contains NaN or None in all {len(labels):,} rows. "
            "Give some of them a label, or classes that they are not."
        )
    given = labels[is_given]
    if given.dtype == object:
        given = pd.Series(given, dtype=object).infer_objects().to_numpy()
    if given.dtype != object:  # scikit-learn's check would refuse dates, tuples and the like
        check_classification_targets(given)
    elif any(isinstance(label, set | frozenset | list) for label in given):
        raise InputError("y holds collections. Give label sets as a boolean (rows, classes) array.")
    classes = find_classes(given, None) if classes is None else classes
    if len(classes) < 2:
        raise InputError("The training rows hold only one class. Give at least two.")
    codes = np.full(len(labels), -1)
    codes[is_given] = pd.Index(classes).get_indexer(pd.Index(given))
    unknown = np.flatnonzero(is_given & (codes < 0))
    if len(unknown):
        raise InputError(
            f"The label of {name_rows(unknown)} (counted from 0) is not among the classes "
            f"{classes.tolist()}. Correct it, or add it to them."
        )
    return LabelSets.exact(codes, len(classes)), classes


def _vector(values: Any) -> np.ndarray:
    """numpy alone would turn a NaN among strings into the string 'nan'."""
    if isinstance(values, list | tuple) and pd.isna(np.asarray(values, object)).any():
        return np.asarray(values, object)
    return np.asarray(values)
