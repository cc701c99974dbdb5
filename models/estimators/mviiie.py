"""Mv-IIIE as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from inpp.models.ensemble import Ensemble
from inpp.models.estimators.base import IntervalClassifier
from inpp.models.estimators.inputs import (
    check_features,
    find_classes,
    infer_columns,
    read_boxes,
    read_columns,
    read_labels,
    read_weights,
    to_boxes,
)
from inpp.models.examples import Examples
from inpp.models.learners import LEARNERS, MIXES, Context, by_log_loss
from inpp.models.mviiie.training import EnsembleTrainer, SearchSpace
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress
from inpp.models.space import Space
from inpp.models.views import BETAS, PAPER_VIEWS, View
from inpp.storage.errors import InputError
from inpp.tables import Boxes, Schema
from inpp.tables.sets import row_bytes

_LARGEST_GROUP = 100


class MvIIIEClassifier(IntervalClassifier):
    """A classifier for interval data: one base learner for each view of the boxes, fused.

    `X` is exact values `(n, p)`, intervals `(n, p, 2)`, `Boxes` or a DataFrame. NaN is a missing
    value. `y` is labels of any type, or exact `LabelSets` when there is a `schema`.

    Parameters
    ----------
    learner : "network", "svm", "forest", or "all" to let the search choose among and mix them.
        "linear", "boosting", or "auto" for the best mix of those two and "network". These three
        choose by log loss, and calibrate their probabilities.
    intervals : "measured" for ranges whose width means something, such as a day's low and high.
        "private" for boxes that hide exact records: widths are then never learned from, and
        `sample_weight` should give each box's count.
    search : "quick" tries a few settings and values of β, "paper" the paper's whole grid, and
        "none" only the defaults. Views and their fusion are always chosen on held-out rows.
    views : names from `inpp.models.views.ALL_VIEWS`. By default the paper's seven, "sampled",
        and for measured ranges "ends".
    beta : one value or several, from 0 to 1. By default `search` decides.
    settings : entries to fix in the base learner's settings, such as `{"C": 10}`.
    class_weight : "balanced", or a weight for each class. Selection uses the same weights, so
        "balanced" chooses by balanced accuracy.
    oversample : add KMeansSMOTE rows to small classes, in training folds only.
    schema : a study's schema, for its grids and classes. By default they come from the data.
    device : "auto", "cpu" or "cuda". Only networks use a GPU, and any model predicts on a CPU.
    n_jobs : threads for the SVM's and forest's search; -1 is all.
    random_state : as everywhere in scikit-learn.

    Attributes
    ----------
    classes_ : the labels, as they were given.
    model_ : the trained `Ensemble`.
    report_ : a `FitReport` of the views tried and chosen, and out-of-fold figures.

    Examples
    --------
    >>> lo = np.arange(40.0).reshape(-1, 1)
    >>> X, y = np.stack([lo, lo + 3], axis=2), ["cold"] * 20 + ["warm"] * 20
    >>> MvIIIEClassifier(learner="svm", random_state=0).fit(X, y).predict([[[2, 6]]]).tolist()
    ['cold']
    """

    def __init__(
        self,
        learner: str = "network",
        *,
        intervals: str = "measured",
        search: str = "quick",
        views: Sequence[str] | None = None,
        beta: float | Sequence[float] | None = None,
        settings: Mapping[str, Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        oversample: bool = False,
        schema: Schema | None = None,
        device: str = "auto",
        n_jobs: int = -1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.learner = learner
        self.intervals = intervals
        self.search = search
        self.views = views
        self.beta = beta
        self.settings = settings
        self.class_weight = class_weight
        self.oversample = oversample
        self.schema = schema
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def of(cls, model: Ensemble, **parameters: Any) -> Self:
        """Wrap the model of a bundle as a fitted classifier, to predict with or to fine-tune."""
        schema = model.space.schema
        intervals = "measured" if model.measured else "private"
        classifier = cls(intervals=intervals, schema=schema, **parameters)
        classifier.model_, classifier.classes_ = model, np.array(schema.classes, object)
        return classifier

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        people: Any = None,
        like: Ensemble | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Train Model 1. Choices are made on `X_val` and `y_val` if given, or else out of fold.

        `people` names each row's person, whose rows then lie in one fold. `like` is a model whose
        views and settings are taken in place of a search.
        """
        self._check_parameters()
        schema = self.schema
        columns = None if schema and isinstance(X, Boxes) else read_columns(X, schema, self)
        check_features(self, X, reset=True, by_schema=schema is not None)
        labels = read_labels(X, y, self.schema)
        weights = read_weights(sample_weight, len(labels))
        self.classes_ = find_classes(labels, schema)
        schema = schema or infer_columns(columns or {}, weights > 0)

        boxes, codes, weights, counts, people = self._merge_repeats(
            X if columns is None else to_boxes(columns, schema), labels, weights, people
        )
        space = Space.fit(schema, boxes, weights, measured=self.intervals == "measured")
        examples = self._examples(space, boxes, codes, weights, counts, people)
        held_out = None
        if X_val is not None:
            codes = self._codes(read_labels(X_val, y_val, self.schema))
            held_out = self._examples(space, self._boxes(X_val, schema), codes, np.ones(len(codes)))
        trainer = self._trainer(examples, progress)
        fitted = trainer.refit(like, examples) if like else trainer.fit(examples, held_out)
        self.model_, self.report_ = fitted
        return self

    def fine_tune(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        people: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Turn Model 1 into Model 2, given D_IN together with the boxes that it does not refine.

        Networks and linear models go on from their weights, and boosting adds trees. SVMs and
        forests refit with the same settings.
        """
        check_is_fitted(self)
        space, labels = self.model_.space, read_labels(X, y, self.schema)
        weights = read_weights(sample_weight, len(labels))
        merged = self._merge_repeats(self._boxes(X, space.schema), labels, weights, people)
        examples = self._examples(space, *merged)
        trainer = self._trainer(examples, progress)
        self.model_, self.report_ = trainer.fine_tune(self.model_, examples)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (n, classes), in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.in_double_precision().predict_proba(
            self._boxes(X, self.model_.space.schema)
        )

    def _check_parameters(self) -> None:
        self._check_choice("learner", (*LEARNERS, *MIXES))
        self._check_choice("intervals", ("measured", "private"))
        self._check_choice("search", tuple(BETAS))
        if self.intervals == "private" and "ends" in (self.views or ()):
            raise InputError("The view 'ends' learns from widths, so it is for measured ranges.")
        if not (isinstance(self.class_weight, Mapping) or self.class_weight in (None, "balanced")):
            raise InputError("class_weight must be None, 'balanced' or a weight for each class.")

    def _trainer(self, examples: Examples, progress: Progress | None) -> EnsembleTrainer:
        measured = self.intervals == "measured"
        has_width = examples.has_width
        betas: Any = self.beta
        if betas is None:
            # A record is no likelier near one end of its privacy box than near the other.
            is_symmetric = not examples.has_ranges or (not measured and self.search != "paper")
            betas = BETAS["none" if is_symmetric else self.search]
        betas = [betas] if isinstance(betas, Real) else list(betas)
        if not betas or not all(0 <= beta <= 1 for beta in betas):
            raise InputError(f"beta is {self.beta!r}. Give one or more values from 0 to 1.")
        learners = MIXES.get(self.learner, (self.learner,))
        usual = list(PAPER_VIEWS)
        if has_width or "network" in learners:  # on exact rows it is only a network's jitter
            usual.append("sampled")
        if has_width and measured:
            usual.append("ends")
        names = self.views or usual
        is_open = not self.views and self.beta is None and self.search != "paper"
        if is_open and not measured and by_log_loss(learners):
            names = ["sampled"]  # centres vary less than records do, so their odds are too bold
        menus = [[View.of(name, float(beta)) for name in names] for beta in betas]

        context = Context(self._new_rng(), resolve_device(self.device), self.n_jobs)
        known = {key for n in learners for key in LEARNERS[n](context).settings(self.search, 1)[0]}
        if unknown := set(self.settings or ()) - known:
            raise InputError(f"settings has {sorted(unknown)}. This search has {sorted(known)}.")
        fixed = dict(self.settings or {})
        space = SearchSpace(learners, menus, self.search, measured, self.oversample, fixed)
        return EnsembleTrainer(space, context, progress)

    def _boxes(self, X: Any, schema: Schema) -> Boxes:
        return read_boxes(self, X, schema, by_schema=self.schema is not None)

    def _codes(self, labels: np.ndarray) -> np.ndarray:
        if self.schema:
            codes = pd.Index(self.schema.classes).get_indexer(pd.Index(labels.astype(str)))
        else:
            codes = pd.Index(self.classes_).get_indexer(pd.Index(labels))
        if (codes < 0).any():
            raise InputError(f"y has a class that is not among {self.classes_.tolist()}.")
        return codes

    def _merge_repeats(
        self, boxes: Boxes, labels: np.ndarray, weights: np.ndarray, people: Any
    ) -> tuple[Boxes, np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
        """Merge equal rows, and sort them, so that no row is validated against its twin.

        Repeats add up their weights. Then come how many records each was the hull of, and whose.
        """
        codes, kept = self._codes(labels), np.flatnonzero(weights > 0)
        content = row_bytes(boxes.lo[kept], boxes.hi[kept], codes[kept])
        _, first, same = np.unique(content, return_index=True, return_inverse=True)
        if len(np.unique(codes[kept])) < 2:
            raise InputError("The training rows hold only one class. Give at least two.")
        totals = np.bincount(same, weights[kept])
        counts = np.clip(np.round(totals / np.bincount(same)), 1, _LARGEST_GROUP).astype(np.int64)
        if self.intervals == "measured":
            counts[:] = 1
        if people is not None:
            if np.shape(people) != (len(labels),):
                raise InputError("people must name one person for each row.")
            people = np.unique(people, return_inverse=True)[1][kept[first]]
        return boxes[kept[first]], codes[kept[first]], totals, counts, people

    def _examples(
        self,
        space: Space,
        boxes: Boxes,
        codes: np.ndarray,
        weights: np.ndarray,
        counts: np.ndarray | None = None,
        people: np.ndarray | None = None,
    ) -> Examples:
        totals = np.bincount(codes, weights, len(self.classes_))
        if isinstance(self.class_weight, Mapping):
            factors = np.array([self.class_weight.get(label, 1.0) for label in self.classes_])
        else:
            factors = 1 / np.where(totals > 0, totals, 1) if self.class_weight else totals**0
        scaled = weights * np.maximum(factors[codes], 1e-12 * factors.max())
        scaled *= max(weights.sum(), len(weights)) / scaled.sum()
        return Examples(
            space, len(self.classes_), *space.place(boxes), codes, scaled, counts, people
        )
