"""Learning from label sets as a scikit-learn estimator."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from inpp.models.ensemble import Ensemble
from inpp.models.estimators.base import IntervalClassifier
from inpp.models.estimators.inputs import (
    check_features,
    infer_columns,
    read_boxes,
    read_columns,
    read_weights,
    to_boxes,
)
from inpp.models.estimators.targets import holds_sets, read_labels, read_targets
from inpp.models.mcul.custom import TrainedModule, read_values, train_module
from inpp.models.mcul.evidence import Evidence
from inpp.models.mcul.losses import GAMMA, ClassLoss, cross_entropy
from inpp.models.mcul.methods import Risk
from inpp.models.mcul.options import FitOptions
from inpp.models.mcul.rows import SetRows
from inpp.models.mcul.tabular import TabularTrainer
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress, part_of
from inpp.storage.errors import InputError


class MCULClassifier(IntervalClassifier):
    """A classifier that learns from the classes that rows are not, and from unlabelled rows.

    `X` is exact values `(n, p)`, intervals `(n, p, 2)`, `Boxes` or a DataFrame, with NaN for a
    missing value. A module of your own gets `X` unchanged, in any shape. `y` is labels `(n,)`, with
    None or NaN for an unlabelled row; a boolean `(n, K)` array or DataFrame, true where a class is
    ruled out; or `LabelSets`. The setting and the length of training are chosen on held-out sets.

    Parameters
    ----------
    model : "mlp", "linear", or a torch module that returns `(n, K)` logits. A copy is trained.
    loss : "log" for the likelihood of the sets, with propagation or self-training on unlabelled
        rows. "unbiased" for the paper's risk on cross-entropy. Or a function from logits `(n, K)`
        to the loss of each class `(n, K)`, for the paper's risk on that loss.
    gamma, alpha : the paper's γ and α_1 … α_(K−1). See `mcul_risk`. Not for the loss "log".
    absolute : minimise that risk's absolute value. By default every model but "linear" does.
    classes : the class of each column of `y`. By default a DataFrame's column names, or 0 to K − 1.
    epsilon : the ε with which the sets or labels of `y` were randomised. `LabelSets` has its own.
    intervals : "measured" for ranges whose width means something, or "private" for boxes that
        hide exact records, whose widths are never learned from.
    balance_classes : predict as if all classes were equally common.
    search : "quick" tries a few settings, and "none" only the first. Both stop early.
    settings : entries to fix: "steps" or "epochs" (the most), "batch", "rate", "decay", "hidden",
        "unlabelled" ("propagation", "self-training" or "none"), and "plain" for the paper's Adam.
    device : "auto", "cpu" or "cuda". The built-in models predict on a CPU.
    random_state : as everywhere in scikit-learn.

    Attributes
    ----------
    classes_ : the classes, in the order of the probabilities.
    model_ : an `Ensemble`, or for a module a `TrainedModule`, whose `module` is the trained copy.
    report_ : a `FitReport` of the settings tried, loss curves, and the held-out accuracy.

    Examples
    --------
    >>> X, y = np.arange(90.0).reshape(-1, 1), np.repeat([0, 1, 2], 30)
    >>> is_not = ((y + 1 + np.arange(90) % 2) % 3)[:, None] == np.arange(3)  # one class a row
    >>> model = MCULClassifier(classes=["low", "middle", "high"], random_state=0).fit(X, is_not)
    >>> model.predict([[5], [45], [85]]).tolist()
    ['low', 'middle', 'high']
    """

    def __init__(
        self,
        model: str | nn.Module = "mlp",
        *,
        loss: str | ClassLoss = "log",
        gamma: float = GAMMA,
        alpha: Sequence[float] | None = None,
        absolute: bool | None = None,
        classes: Sequence[Any] | None = None,
        epsilon: float | None = None,
        intervals: str = "measured",
        balance_classes: bool = False,
        search: str = "quick",
        settings: Mapping[str, Any] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.model = model
        self.loss = loss
        self.gamma = gamma
        self.alpha = alpha
        self.absolute = absolute
        self.classes = classes
        self.epsilon = epsilon
        self.intervals = intervals
        self.balance_classes = balance_classes
        self.search = search
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None
    ) -> Self:
        options, device = self._options(), resolve_device(self.device)
        rng, progress = self._new_rng(), part_of(progress, "", 0, 1)
        model: Ensemble | TrainedModule
        if isinstance(self.model, nn.Module):
            values = read_values(X, self.model)
            classes, log_likelihood, weights = self._read_evidence(len(values), y, sample_weight)
            model, report = train_module(
                self.model, values, log_likelihood, weights, options, device, rng, progress
            )
            X = X if isinstance(X, pd.DataFrame) else values
        else:
            columns = read_columns(X, None, self)
            count = len(X) if hasattr(X, "__len__") else len(np.asarray(X))
            classes, log_likelihood, weights = self._read_evidence(count, y, sample_weight)
            schema = infer_columns(columns, weights > 0)
            rows = SetRows.merged(to_boxes(columns, schema), log_likelihood, weights)
            trainer = TabularTrainer(options, device, rng, progress)
            model, report = trainer.fit(rows, schema, measured=self.intervals == "measured")
            model = model.in_double_precision()
        check_features(self, X, reset=True)
        self.model_, self.report_, self.classes_ = model, report, classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (n, classes), in the order of `classes_`."""
        check_is_fitted(self)
        if isinstance(self.model_, Ensemble):
            return self.model_.predict_proba(read_boxes(self, X, self.model_.space.schema))
        check_features(self, X, reset=False)
        return self.model_.predict_proba(read_values(X, self.model_.module))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that are not unlabelled.

        From sets it is an unbiased estimate, provided that they were drawn alike for all classes,
        and on few rows it may fall outside 0 to 1.
        """
        best = self.predict_proba(X).argmax(axis=1)
        classes = self.classes_
        if y is not None and not holds_sets(y):  # a class unseen in training is simply missed
            labels = pd.Index(pd.unique(read_labels(y))).dropna()
            classes = pd.Index(classes).append(labels[~labels.isin(classes)]).to_numpy()
        sets, _ = read_targets(y, classes, self.epsilon)
        _check_lengths(len(best), len(sets))
        weights = read_weights(sample_weight, len(best))
        evidence = Evidence.of(np.arange(len(best)), sets.log_likelihood(), weights)
        return evidence.accuracy(best[evidence.box_of]).value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not isinstance(self.model, nn.Module)
        return tags

    def _options(self) -> FitOptions:
        if not isinstance(self.model, nn.Module):
            self._check_choice("model", ("mlp", "linear"), " or a torch module")
        if not callable(self.loss):
            self._check_choice("loss", ("log", "unbiased"), " or a function of the logits")
        self._check_choice("intervals", ("measured", "private"))
        self._check_choice("search", ("quick", "none"))
        epsilon = self.epsilon
        if epsilon is not None and not (isinstance(epsilon, Real) and 0 < epsilon < math.inf):
            raise InputError(f"epsilon is {epsilon!r}. Give a number above 0, or None.")
        model = self.model if isinstance(self.model, str) else "module"
        risk = None
        if self.loss != "log":
            absolute = model != "linear" if self.absolute is None else self.absolute
            loss = cross_entropy if isinstance(self.loss, str) else self.loss
            risk = Risk(loss, self.gamma, self.alpha, absolute)
        fixed = dict(self.settings or {})
        return FitOptions(model, risk, self.balance_classes, self.search == "quick", fixed)

    def _read_evidence(
        self, rows: int, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the classes, and each row's log-likelihoods and weight."""
        sets, classes = read_targets(y, self.classes, self.epsilon)
        _check_lengths(rows, len(sets))
        weights = read_weights(sample_weight, rows)
        # A weight counts records, so weights that are mere shares are scaled up.
        weights = weights * max(np.count_nonzero(weights) / weights.sum(), 1)
        return classes, sets.log_likelihood(), weights


def _check_lengths(rows: int, labels: int) -> None:
    if rows != labels:
        raise InputError(f"X has {rows:,} rows, but y has {labels:,}. Give one entry for each row.")
