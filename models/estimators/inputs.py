"""From what a scikit-learn user passes to boxes, labels and weights."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from inpp.storage.errors import InputError
from inpp.tables import Boxes, CategoryColumn, LabelSets, NumericColumn, Schema, limits
from inpp.tables.grid import infer_grid
from inpp.tables.spelling import END_SUFFIXES, natural_order

# A column is its two ends, with NaN if missing; or the text of its categories, with None.
Ends = tuple[np.ndarray, np.ndarray]
Columns = dict[str, Ends | np.ndarray]


def read_columns(X: Any, schema: Schema | None, estimator: object) -> Columns:
    """Read exact values (n, p), intervals (n, p, 2), or a DataFrame."""
    if isinstance(X, Boxes):
        X = np.stack([X.lo, X.hi], axis=2)
    if isinstance(X, pd.DataFrame) and X.size:
        columns = _frame_columns(X, schema)
        if schema is None or all(isinstance(name, str) for name in X.columns):
            return columns
        return _by_position(list(columns.values()), schema, estimator)

    values = check_array(
        X, dtype=np.float64, allow_nd=True, ensure_all_finite="allow-nan", estimator=estimator
    )
    if values.ndim > 2 and values.shape[2:] != (2,):
        raise InputError(f"X has shape {values.shape}. Give (rows, columns) or (rows, columns, 2).")
    lo, hi = (values, values) if values.ndim == 2 else (values[..., 0], values[..., 1])
    return _by_position(list(zip(lo.T, hi.T, strict=True)), schema, estimator)


def check_features(estimator: Any, X: Any, *, reset: bool, by_schema: bool = False) -> None:
    """Note the number and names of the features, or compare with those noted.

    With `by_schema`, a study's schema matches the columns by name, and their order is free.
    """
    if not by_schema and isinstance(X, pd.DataFrame):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif reset:
        with suppress(AttributeError):
            delattr(estimator, "feature_names_in_")
        estimator.n_features_in_ = X.features if isinstance(X, Boxes) else np.asarray(X).shape[1]


def read_boxes(estimator: Any, X: Any, schema: Schema, *, by_schema: bool = False) -> Boxes:
    """Read rows for an estimator that was fitted under `schema`."""
    if isinstance(X, Boxes) and X.features == schema.features:
        return X
    check_features(estimator, X, reset=False, by_schema=by_schema)
    if isinstance(X, pd.DataFrame) and not (by_schema or hasattr(estimator, "feature_names_in_")):
        X = X.set_axis(range(X.shape[1]), axis=1)
    return to_boxes(read_columns(X, schema, estimator), schema)


def infer_columns(columns: Columns, rows: np.ndarray) -> Schema:
    """Draft a schema for the model's own use, which makes no promise of privacy, from some rows."""
    inferred: list[NumericColumn | CategoryColumn] = []
    for name, column in columns.items():
        if isinstance(column, tuple):
            values = np.unique([end[rows] for end in column])
            values = values[~np.isnan(values)]
            grid = infer_grid(values if len(values) else np.zeros(1), integer=False, k=1)
            inferred.append(NumericColumn(name=name, kind="number", grid=grid))
        else:
            common = pd.Series(column[rows]).value_counts().index[: limits.MAX_CATEGORIES]
            categories = tuple(natural_order(common)) or ("(none)",)
            inferred.append(CategoryColumn(name=name, categories=categories))
    return Schema.model_construct(label="", classes=(), columns=tuple(inferred))


def to_boxes(columns: Columns, schema: Schema) -> Boxes:
    """Make boxes. A missing value, or an unseen category without an `other`, spans its column."""
    lo, hi = [], []
    for column in schema.columns:
        if (given := columns.get(column.name)) is None:
            raise InputError(f"X has no column {column.name!r}. Give every column of the schema.")
        if isinstance(column, NumericColumn) != isinstance(given, tuple):
            raise InputError(f"Column {column.name!r} of X must hold values of kind {column.kind}.")
        if isinstance(column, NumericColumn):
            if (given[0] > given[1]).any():
                raise InputError(f"Column {column.name!r} has lo above hi. Give the lower first.")
            low, high = column.starts[0], column.ends[-1]
            lo.append(np.clip(np.nan_to_num(given[0], nan=low), low, high))
            hi.append(np.clip(np.nan_to_num(given[1], nan=high), low, high))
        else:
            names = np.array(column.categories, object)
            possible = np.asarray(given)[:, None] == names
            unlisted = ~possible.any(axis=1)
            possible[unlisted] = True
            if column.other:
                possible[unlisted & pd.notna(np.asarray(given))] = names == column.other
            boxes = Boxes.of_categories(possible)
            lo.append(boxes.lo)
            hi.append(boxes.hi)
    return Boxes(np.column_stack(lo), np.column_stack(hi))


def read_labels(X: Any, y: Any, schema: Schema | None) -> np.ndarray:
    if y is None:
        raise InputError("MvIIIEClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, LabelSets):
        y = np.array([*(schema.classes if schema else range(y.classes)), None], object)[y.codes]
    labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    check_consistent_length(range(len(X)) if isinstance(X, Boxes) else X, labels)
    if pd.isna(labels).any():
        raise InputError("y contains NaN or None. Leave out the rows without a label.")
    if labels.dtype != object:  # scikit-learn's check would refuse dates, tuples and the like
        check_classification_targets(labels)
    return labels


def find_classes(labels: np.ndarray, schema: Schema | None) -> np.ndarray:
    """Return the labels as given: in the schema's order, or else sorted if they can be."""
    if schema is None:
        try:
            return np.unique(labels)
        except TypeError:
            return pd.unique(labels)
    given = {str(label): label for label in pd.unique(labels)}
    classes = np.array([given.get(name, name) for name in schema.classes], object)
    is_complete = given.keys() >= set(schema.classes)
    return classes.astype(labels.dtype) if is_complete else classes


def read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (rows,) or not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError(f"sample_weight must hold {rows} finite weights, none negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def _by_position(columns: list[Any], schema: Schema | None, estimator: object) -> Columns:
    names = schema.names if schema else [f"x{position}" for position in range(len(columns))]
    if len(names) != len(columns):
        raise InputError(
            f"X has {len(columns)} features, but {type(estimator).__name__} is expecting "
            f"{len(names)} features as input."
        )
    return dict(zip(names, columns, strict=True))


def _frame_columns(frame: pd.DataFrame, schema: Schema | None) -> Columns:
    """Read a DataFrame's columns.

    `NAME_lo` with `NAME_hi`, and pandas intervals, are ranges. Text and bools are categories.
    """
    named = {column.name for column, _ in schema.categorical()} if schema else set()
    columns: Columns = {}
    for name, series in frame.items():
        if isinstance(series.dtype, pd.CategoricalDtype) and isinstance(
            series.cat.categories, pd.IntervalIndex
        ):
            series = pd.Series(pd.IntervalIndex(series.tolist()))
        kind = series.dropna().infer_objects().dtype.kind
        if isinstance(series.array, pd.arrays.IntervalArray):
            columns[str(name)] = (
                _numbers(pd.Series(series.array.left).replace(-np.inf, np.nan)),
                _numbers(pd.Series(series.array.right).replace(np.inf, np.nan)),
            )
        elif str(name) in named or (series.notna().any() and kind not in "iufmM"):
            texts = np.array([str(value).removesuffix(".0") or None for value in series], object)
            texts[series.isna().to_numpy()] = None
            columns[str(name)] = texts
        elif kind in "mM":
            raise InputError(f"Column {name!r} holds dates or times. Derive a number from it.")
        else:
            columns[str(name)] = (_numbers(series),) * 2

    for low, high in END_SUFFIXES:
        for name in [name.removesuffix(low) for name in columns if name.endswith(low)]:
            lo, hi = columns[name + low], columns.get(name + high)
            is_pair = isinstance(lo, tuple) and isinstance(hi, tuple) and name not in columns
            if is_pair and hi is not None and (schema is None or name in schema.names):
                columns[name] = (columns.pop(name + low)[0], columns.pop(name + high)[1])
    return columns


def _numbers(values: Any) -> np.ndarray:
    numbers = pd.Series(values).to_numpy(np.float64, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError("X contains infinity. Use NaN for a missing value or an open end.")
    return numbers
