"""The MCUL paper's protocol, as the label benchmarks share it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import data_file
from inpp.privacy.label_sets import paper_sizes, uniform_sets
from inpp.privacy.randomness import Randomness
from inpp.tables import LabelSets

TABLES = ("pendigits", "letter", "satimage", "usps")
UNLABELLED = 0.99


class Split(NamedTuple):
    """`x` and `y` are the nine tenths for training and validation, in a trial's own order."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1

    def labels(self, unlabelled: float = 0) -> LabelSets:
        """Exact labels, on the same random rows whatever is then made of them."""
        rows = len(self.y)
        is_kept = np.random.default_rng(0).permutation(rows) >= round(unlabelled * rows)
        return LabelSets.exact(np.where(is_kept, self.y, -1), self.classes)

    def sets(self, seed: int, unlabelled: float = 0, size: int | None = None) -> LabelSets:
        """Uniform sets of the paper's sizes, or all of one `size`."""
        randomness, rows = Randomness(seed), len(self.y)
        sizes = paper_sizes(rows, self.classes, self.classes - 1, randomness)
        sizes = sizes if size is None else np.full(rows, size)
        return uniform_sets(self.labels(unlabelled), sizes, randomness)


def read_table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(data_file(folder, name))
    codes = np.unique(table.pop("label"), return_inverse=True)[1]
    return table.to_numpy(np.float32), codes


def split(x: np.ndarray, y: np.ndarray, seed: int) -> Split:
    """Nine to one. Seeds vary the validation rows, the sets and training, never the test rows."""
    kept, test = np.split(np.random.default_rng(0).permutation(len(y)), [round(0.9 * len(y))])
    kept = np.random.default_rng(seed).permutation(kept)
    return Split(x[kept], y[kept], x[test], y[test])
