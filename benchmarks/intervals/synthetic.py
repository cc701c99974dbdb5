"""The eight sets of measured ranges, and their 60/20/20 splits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.model_selection import train_test_split

from benchmarks.harness import data_file

FILES = {
    "mushroom": "mushroom_interval",
    **{
        city: f"weather_{city}_interval"
        for city in ("olympia", "portland", "seattle", "washington")
    },
    "china_temp": "china_temp_interval",
}
# Columns, classes, the blobs' spread, and how far a range reaches below and above its value.
SYNTHETIC = {
    "synthetic 1": (20, 5, 8.0, (0.5, 1), (6, 8)),
    "synthetic 2": (2, 3, 1.0, (0.1, 0.5), (2, 4)),
}
NAMES = (*FILES, *SYNTHETIC)


@dataclass(frozen=True)
class IntervalSet:
    """`X` has shape (rows, columns, 2). Rows of one `station` stay in one part of a split."""

    X: np.ndarray
    y: np.ndarray
    station: np.ndarray | None = None

    def split(self, seed: int) -> tuple[np.ndarray, ...]:
        unit = np.arange(len(self.y)) if self.station is None else self.station
        units, first = np.unique(unit, return_index=True)
        classes = self.y[first] if self.station is None else None
        train, rest = train_test_split(units, test_size=0.4, random_state=seed, stratify=classes)
        classes = self.y[rest] if self.station is None else None
        parts = train, *train_test_split(rest, test_size=0.5, random_state=seed, stratify=classes)
        return tuple(np.flatnonzero(np.isin(unit, part)) for part in parts)


def load(data: Path, name: str) -> IntervalSet:
    if name in SYNTHETIC:
        columns, classes, deviation, below, above = SYNTHETIC[name]
        x, y = make_blobs(2_000, columns, centers=classes, cluster_std=deviation, random_state=0)
        rng = np.random.default_rng(0)
        ends = x - rng.uniform(*below, x.shape), x + rng.uniform(*above, x.shape)
        return IntervalSet(np.stack(ends, axis=2), y)
    frame = pd.read_csv(data_file(data, FILES[name]))
    X = np.stack([frame.filter(regex=f"_{end}$").to_numpy(float) for end in ("lo", "hi")], axis=2)
    station = frame["station_year"].str.rpartition("_")[0] if name == "china_temp" else None
    codes = np.unique(frame["label"], return_inverse=True)[1]
    return IntervalSet(X, codes, None if station is None else station.to_numpy())
