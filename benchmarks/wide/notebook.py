"""The process in which calls are timed. It runs each line that it reads, and answers with its cost.

What this module defines is at hand for those lines.
"""

import ctypes
import gc
import importlib
import json
import os
import pkgutil
import re
import sys
import time
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import tomlkit
from pyarrow import csv
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.wide.memory import megabytes, reset_peak
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import NoticeEntry

_LOADED = "inpp.study", "inpp.models", "inpp.reports"
_AT_HAND = """
import pickle, shutil
from sklearn import metrics
from sklearn.neural_network import MLPClassifier
from inpp import study
from inpp.models import MCULClassifier, MvIIIEClassifier
"""
_FITTED_ROWS, _ROWS_AT_ONCE, _SITES = 20_000, 500_000, 4


def make_table(source: str, rows: int, out: str, seed: int = 0) -> None:
    """Draw each column by itself among a class's real rows, so that no row copies another."""
    real, rng = pd.read_csv(source, dtype=str), np.random.default_rng(seed)
    real["site"] = [f"site {row % _SITES}" for row in range(len(real))]
    real = real.sort_values("label", ignore_index=True)
    _, starts, sizes = np.unique(real["label"], return_index=True, return_counts=True)
    cells = pa.table(real.replace(",", "", regex=True))
    with Path(out).open("wb") as file:
        file.write(",".join(real).encode() + b"\n")
        for start in range(0, rows, _ROWS_AT_ONCE):
            classes = rng.choice(len(sizes), min(rows - start, _ROWS_AT_ONCE), p=sizes / len(real))
            drawn = [c.take(starts[classes] + rng.integers(sizes[classes])) for c in cells.columns]
            plain = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(pa.table(drawn, list(real)), file, plain)


def features(frame: pd.DataFrame) -> np.ndarray:
    """Give the predictors as scikit-learn's boosting takes them fastest: categories as codes."""
    x = frame.drop(columns=["site", "label"])
    for name in x.select_dtypes(exclude="number"):
        x[name] = pd.factorize(x[name], sort=True)[0]
    return x.to_numpy(float)


def boosted(frame: pd.DataFrame) -> HistGradientBoostingClassifier:
    """Fit the peer that predicts: the default hundred trees, on the first rows."""
    peer = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    return peer.fit(features(frame[:_FITTED_ROWS]), frame["label"][:_FITTED_ROWS])


def numbers(frame: pd.DataFrame) -> np.ndarray:
    x = pd.get_dummies(frame.drop(columns=["site", "label"]), dtype=float).fillna(0).to_numpy()
    return np.asarray((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9))


def set_policy(home: str, **settings: Any) -> None:
    path = Path(home, "policy.toml")
    policy = tomlkit.parse(path.read_text())
    policy.update(settings)
    path.write_text(tomlkit.dumps(policy))


def lengthen_ledger(home: str, entries: int) -> None:
    OwnerHome(Path(home)).record(*[NoticeEntry(state="released", reason="")] * entries)


def sign_in(log: str) -> httpx.Client:
    """Follow the link that a console has printed."""
    found = re.search(r"(http://[^/]+)/sign-in\S+", Path(log).read_text())
    assert found
    browser = httpx.Client(base_url=found[1], follow_redirects=True, trust_env=False, timeout=None)
    browser.get(found[0]).raise_for_status()
    return browser


def _load_libraries() -> None:
    for name in _LOADED:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


def _give_memory_back() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)


def main() -> None:
    answers, sys.stdout, names = sys.stdout, sys.stderr, dict(globals())
    _load_libraries()
    exec(_AT_HAND, names)
    gc.freeze()
    for line in sys.stdin:
        folder, code = json.loads(line)
        os.chdir(folder)
        _give_memory_back()
        reset_peak(os.getpid())
        before, start = megabytes(os.getpid(), "VmRSS"), _seconds()
        exec(code, names)
        cost = _seconds() - start, megabytes(os.getpid(), "VmHWM") - before
        print(json.dumps(cost), file=answers, flush=True)


def _seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


if __name__ == "__main__":
    main()
