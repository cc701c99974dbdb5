"""What all learners but the network share: learning from a fixed table of points, view by view."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from inpp.models.ensemble import Member, Setting
from inpp.models.examples import Examples
from inpp.models.imputation import impute
from inpp.models.learners.base import Choice, Learner, Screened
from inpp.models.mviiie.validation import Fold, Validation
from inpp.models.predictors import Predictor
from inpp.models.sampling import draw_points
from inpp.models.views import View

_MOST_DRAWS = 10
_FEWEST_IMPUTED = 10_000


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
        """Return the probabilities of `queries` under each setting, sharing what work they can."""

    def screen(
        self, validation: Validation, views: Sequence[View], settings: Sequence[Setting]
    ) -> Iterator[Screened]:
        def try_view(view: View, rng: np.random.Generator) -> list[np.ndarray]:
            by_fold = []
            for fold in validation.folds:
                rows = self._screened_rows(validation, fold, view, rng)
                table, mean, scale = _tabulate(rows, view, rng)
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
        members, rng = [], self._context.rng
        for view, setting in choices:
            rows = self._rows(examples, view, self.most_rows, rng)
            table, mean, scale = _tabulate(rows, view, rng)
            members.append(Member(view, setting, mean, scale, self._fit(table, setting)))
            self._context.progress(len(members) / len(choices))
        return members

    def _screened_rows(
        self, validation: Validation, fold: Fold, view: View, rng: np.random.Generator
    ) -> Examples:
        return self._rows(validation.pool[fold.train], view, self.most_screened_rows, rng)

    def _rows(
        self, examples: Examples, view: View, most: int, rng: np.random.Generator
    ) -> Examples:
        examples = examples.at_most(most, rng)
        if not view.is_sampled:
            return examples
        draws = np.clip(min(most, examples.records) // len(examples), 1, _MOST_DRAWS)
        return draw_points(examples, np.repeat(np.arange(len(examples)), draws), rng)


class LikelihoodLearner(TabularLearner):
    """A learner that maximises a likelihood. Its sampled view is of imputed records.

    Its probabilities are only as good as the spread of its points is true to the records'.
    """

    most_rows = 200_000
    most_screened_rows = 30_000

    @abstractmethod
    def _tune(self, table: Table, member: Member) -> Predictor:
        """Go on from the member's predictor."""

    def fine_tune(self, examples: Examples, members: Sequence[Member]) -> list[Member]:
        tuned, rng = [], self._context.rng
        for member in members:
            rows = self._rows(examples, member.view, self.most_screened_rows, rng)
            inputs = member.inputs(rows.lo, rows.hi)
            table = Table(inputs, rows.codes, rows.weights, rows.classes, seed=0)
            tuned.append(replace(member, predictor=self._tune(table, member)))
            self._context.progress(len(tuned) / len(members))
        return tuned

    def _screened_rows(
        self, validation: Validation, fold: Fold, view: View, rng: np.random.Generator
    ) -> Examples:
        if view.is_sampled and validation.imputed:
            return validation.imputed.inside(fold.train)
        return super()._screened_rows(validation, fold, view, rng)

    def _rows(
        self, examples: Examples, view: View, most: int, rng: np.random.Generator
    ) -> Examples:
        if not view.is_sampled:
            return examples.at_most(most, rng)
        imputed = self._context.imputed
        if examples not in imputed:
            points = min(most, _FEWEST_IMPUTED + 2 * examples.records)
            imputed[examples] = impute(examples.at_most(most, rng), points, rng).records
        return imputed[examples]


def _tabulate(
    rows: Examples, view: View, rng: np.random.Generator
) -> tuple[Table, np.ndarray, np.ndarray]:
    mean, scale = rows.standardiser(view)
    inputs = (view.apply(rows.lo, rows.hi) - mean) / scale
    seed = int(rng.integers(2**31))
    return Table(inputs, rows.codes, rows.weights, rows.classes, seed), mean, scale
