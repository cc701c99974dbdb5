"""Gradient-boosted trees."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

import numpy as np

from inpp.models.bundle.card import Curve
from inpp.models.ensemble import Member, Setting
from inpp.models.evaluation import log_loss
from inpp.models.learners.grower import Grower, Tree
from inpp.models.learners.tabular import LikelihoodLearner, Table
from inpp.models.predictors import BoostedTrees
from inpp.models.predictors.numerics import softmax

_RATE = 0.2
_LEAF_PENALTY = 10.0
_FINE_TUNING_ROUNDS = 20
_FINE_TUNING_PENALTY = 40.0
_CURVE_POINTS = 15
_CURVE_ROWS = 2_000


class BoostingLearner(LikelihoodLearner):
    """A setting has the number of `rounds`, each of which adds a tree of a `depth`."""

    name = "boosting"

    def settings(self, search: str, records: int) -> list[Setting]:
        longest = int(np.clip(records**0.5, 40, 400))
        if search == "none":
            return [{"depth": 3, "rounds": longest}]
        return [
            {"depth": depth, "rounds": round(share * longest)}
            for depth in ((3, 5) if records >= 3_000 else (3,))
            for share in (1, 0.65, 0.4, 0.25)
        ]

    def probe(self, records: int) -> Setting:
        return {"depth": 4, "rounds": 25}

    def _fit(self, table: Table, setting: Setting) -> BoostedTrees:
        trees = list(islice(_from_scratch(table, setting["depth"]), setting["rounds"]))
        rows = slice(None, None, math.ceil(len(table.inputs) / _CURVE_ROWS))
        steps = tuple(range(len(trees), 0, -math.ceil(len(trees) / _CURVE_POINTS)))[::-1]
        stages = _stages(table, trees, table.inputs[rows], steps).values()
        losses = tuple(log_loss(table.codes[rows], each, table.weights[rows]) for each in stages)
        self._context.curves.append(
            Curve(name=self.name, x_label="step", y_label="training loss", x=steps, y=losses)
        )
        return _with_trees(_without_trees(table), trees)

    def _try_all(
        self, table: Table, settings: Sequence[Setting], queries: np.ndarray
    ) -> list[np.ndarray]:
        """Try each depth once, since the first t rounds of a longer run are a run of t rounds."""
        results = []
        for depth, sharing in groupby(settings, lambda setting: setting["depth"]):
            lengths = [setting["rounds"] for setting in sharing]
            stages = _stages(table, _from_scratch(table, depth), queries, lengths)
            results += [stages[rounds] for rounds in lengths]
        return results

    def _tune(self, table: Table, member: Member) -> BoostedTrees:
        """Add a few more rounds, under a penalty that keeps few rows from moving it far."""
        start = member.predictor
        assert isinstance(start, BoostedTrees)
        logits = np.log(start.probabilities(table.inputs) + 1e-30)
        trees = _grow(table, logits, member.setting["depth"], _FINE_TUNING_PENALTY)
        return _with_trees(start, list(islice(trees, _FINE_TUNING_ROUNDS)))


def _grow(table: Table, logits: np.ndarray, depth: int, penalty: float) -> Iterator[Tree]:
    grower = Grower(table.inputs, table.codes, table.weights, np.random.default_rng(table.seed))
    return grower.rounds(logits, depth, _RATE, penalty)


def _from_scratch(table: Table, depth: int) -> Iterator[Tree]:
    logits = np.tile(_without_trees(table).bias, (len(table.inputs), 1))
    # A class of a few rows has little curvature, and a full penalty would hold its leaves still.
    return _grow(table, logits, depth, min(_LEAF_PENALTY, table.weights.sum() / 50))


def _stages(
    table: Table, trees: Iterable[Tree], queries: np.ndarray, lengths: Sequence[int]
) -> dict[int, np.ndarray]:
    """Return the probabilities after each of some numbers of rounds."""
    columns, stages = np.array(queries.T, np.float32, order="C"), {}
    logits = np.tile(_without_trees(table).bias[:, None], len(queries))
    for rounds, tree in enumerate(islice(trees, max(lengths)), 1):
        logits += tree.values.take(tree.leaves(columns), axis=1)
        if rounds in lengths:
            stages[rounds] = softmax(logits.T.copy())
    return stages


def _without_trees(table: Table) -> BoostedTrees:
    """Make the model that answers with the classes' shares."""
    bias = np.log(np.bincount(table.codes, table.weights, table.classes) + 1e-3)
    none = np.empty(0, np.int32)
    return BoostedTrees(none, none.reshape(0, 2), none, np.empty(0), np.empty(0), none, bias)


def _with_trees(start: BoostedTrees, trees: Sequence[Tree]) -> BoostedTrees:
    """Add trees of one depth. Each is stored once for every class whose logit it moves."""
    classes, leaves = trees[0].values.shape
    targets = np.arange(1 if classes == 2 else 0, classes, dtype=np.int32)
    size, count = 2 * leaves - 1, len(trees) * len(targets)
    roots = len(start.children) + size * np.arange(count, dtype=np.int32)
    children = np.full((count, size, 2), -1, np.int32)
    children[:, : leaves - 1] = roots[:, None, None] + np.arange(1, size).reshape(-1, 2)

    def of_inner_nodes(arrays: list[np.ndarray]) -> np.ndarray:
        return np.pad(arrays, ((0, 0), (0, leaves))).repeat(len(targets), axis=0).ravel()

    values = np.pad([tree.values[targets] for tree in trees], ((0, 0), (0, 0), (leaves - 1, 0)))
    return BoostedTrees(
        np.r_[start.roots, roots],
        np.r_[start.children, children.reshape(-1, 2)],
        np.r_[start.features, of_inner_nodes([tree.features for tree in trees])].astype(np.int32),
        np.r_[start.thresholds, of_inner_nodes([tree.thresholds for tree in trees])],
        np.r_[start.values, values.ravel()],
        np.r_[start.targets, np.tile(targets, len(trees))],
        start.bias,
    )
