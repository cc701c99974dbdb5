"""What the SVM and the forest share: they learn from a fixed table of points, view by view."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from inpp.models.ensemble import Member, Setting
from inpp.models.examples import Examples
from inpp.models.learners.base import Choice, Learner, Trial
from inpp.models.mviiie.validation import Validation
from inpp.models.predictors import Predictor
from inpp.models.sampling import draw_points
from inpp.models.views import View

_MOST_DRAWS = 10


class Table(NamedTuple):
    """Standardised inputs with their classes and weights, and a seed for the learner."""

    inputs: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    classes: int
    seed: int


class TabularLearner(Learner):
    most_rows: ClassVar[int]
    most_screened_rows: ClassVar[int]

    @abstractmethod
    def _fit(self, table: Table, setting: Setting) -> Predictor: ...

    @abstractmethod
    def _try_all(
        self, table: Table, settings: Sequence[Setting], queries: np.ndarray
    ) -> list[np.ndarray]:
        """The probabilities of `queries` under each setting, sharing what work they can."""

    def screen(
        self, validation: Validation, views: Sequence[View], settings: Sequence[Setting]
    ) -> Iterator[Trial]:
        def try_view(view: View, rng: np.random.Generator) -> list[np.ndarray]:
            by_fold = []
            for fold in validation.folds:
                rows = validation.pool[fold.train]
                table, mean, scale = self._tabulate(rows, view, self.most_screened_rows, rng)
                queries = (view.apply(fold.test.lo, fold.test.hi) - mean) / scale
                by_fold.append(self._try_all(table, settings, queries))
            return [np.concatenate(parts) for parts in zip(*by_fold, strict=True)]

        # libsvm and the tree builder release the GIL, so threads do; BLAS then keeps to one each.
        run = Parallel(self._context.jobs, prefer="threads", return_as="generator")
        rngs = self._context.rng.spawn(len(views))
        with threadpool_limits(1):
            tried = run(delayed(try_view)(*pair) for pair in zip(views, rngs, strict=True))
            for done, (view, results) in enumerate(zip(views, tried, strict=True), 1):
                yield from ((view, *pair) for pair in zip(settings, results, strict=True))
                self._context.progress(done / len(views))

    def fit(self, examples: Examples, choices: Sequence[Choice]) -> list[Member]:
        members = []
        for view, setting in choices:
            table, mean, scale = self._tabulate(examples, view, self.most_rows, self._context.rng)
            members.append(Member(view, setting, mean, scale, self._fit(table, setting)))
            self._context.progress(len(members) / len(choices))
        return members

    @staticmethod
    def _tabulate(
        examples: Examples, view: View, most: int, rng: np.random.Generator
    ) -> tuple[Table, np.ndarray, np.ndarray]:
        examples = examples.at_most(most, rng)
        if view.is_sampled:
            draws = np.clip(min(most, examples.records) // len(examples), 1, _MOST_DRAWS)
            examples = draw_points(examples, np.repeat(np.arange(len(examples)), draws), rng)
        mean, scale = examples.standardiser(view)
        inputs = (view.apply(examples.lo, examples.hi) - mean) / scale
        seed = int(rng.integers(2**31))
        return Table(inputs, examples.codes, examples.weights, examples.classes, seed), mean, scale
