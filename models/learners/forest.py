"""The random forest."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from scipy.sparse import csr_array, vstack

from inpp.models.ensemble import Setting
from inpp.models.learners.tabular import Table, TabularLearner
from inpp.models.predictors import Forest


class ForestLearner(TabularLearner):
    """The forest's learner. A setting has `leaf`, the fewest rows in a leaf, and `trees`."""

    name = "forest"
    most_rows = 100_000
    most_screened_rows = 10_000

    def settings(self, search: str, records: int) -> list[Setting]:
        if search == "paper":
            return [{"leaf": n, "trees": t} for n in range(1, 11) for t in range(100, 0, -5)]
        return [{"leaf": n, "trees": 100} for n in ((1,) if search == "none" else (1, 5))]

    def _fit(self, table: Table, setting: Setting) -> Forest:
        return _grow(table, setting["leaf"], setting["trees"], self._context.jobs)

    def _try_all(
        self, table: Table, settings: Sequence[Setting], queries: np.ndarray
    ) -> list[np.ndarray]:
        results = []
        for leaf, sharing in groupby(settings, lambda setting: setting["leaf"]):
            # The first t trees of a forest are a forest of t trees.
            sizes = [setting["trees"] for setting in sharing]
            forest = _grow(table, leaf, max(sizes), jobs=1)
            leaves = forest.leaves(queries)
            results += [forest.from_leaves(leaves[:, :size]) for size in sizes]
        return results


def _grow(table: Table, leaf: int, trees: int, jobs: int) -> Forest:
    from sklearn.ensemble import RandomForestClassifier  # slow to load, and seldom asked for

    grown = RandomForestClassifier(
        trees, min_samples_leaf=leaf, random_state=table.seed, n_jobs=jobs
    ).fit(table.inputs, table.codes, table.weights)
    nodes = [estimator.tree_ for estimator in grown.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in nodes[:-1])])

    children, shares = [], []
    for tree, root in zip(nodes, roots, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(np.where(pairs < 0, -1, pairs + root).astype(np.int32))
        at_leaves = np.zeros((tree.node_count, table.classes), np.float32)
        at_leaves[:, grown.classes_] = tree.value[:, 0] * (pairs[:, :1] < 0)
        shares.append(csr_array(at_leaves))
    return Forest(
        roots,
        np.concatenate(children),
        np.concatenate([tree.feature for tree in nodes]).astype(np.int32),
        np.concatenate([tree.threshold for tree in nodes]),
        vstack(shares, format="csr"),
    )
