"""What the benchmarks share: public data, fixed splits, trials, peers and tables."""

import argparse
import gzip
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from inpp.study.trial.inputs import TrialInputs, prepare
from inpp.tables.reading import InferOptions, ReadOptions

ROOT = Path(__file__).resolve().parents[1]
GROUPS = "--preset=balanced"
NO_NOISE = "--mode=federated", "--no-noise"

# Two hospitals of heart_4sites write 0 for "not measured". The peers read that as it stands too.
_MISFIT = "chol"
_LETTER_TRAINING_ROWS = 14_000


def arguments(description: str | None, seeds: int = 3) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    return parser


def data_file(folder: Path, name: str) -> Path:
    for path in (folder / f"{name}.csv", folder / f"{name}.csv.gz"):
        if path.exists():
            return path
    sys.exit(f"{folder} has no {name}.csv. Name the folder of public data with --data.")


def split_files(folder: Path, name: str, out: Path) -> tuple[Path, Path]:
    """LETTER's first 14,000 rows and the rest; for other tables, one fixed 70/30 split.

    Seeds vary the owners, the encoding and the training, and never the test rows.
    """
    path = data_file(folder, name)
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    header, *rows = content.splitlines(keepends=True)
    trains = np.random.default_rng(0).permutation(len(rows)) < round(0.7 * len(rows))
    if name == "letter":
        trains = np.arange(len(rows)) < _LETTER_TRAINING_ROWS
    files = out / f"{name}-train.csv", out / f"{name}-test.csv"
    for file, wanted in zip(files, (trains, ~trains), strict=True):
        file.write_bytes(header + b"".join(rows[number] for number in np.flatnonzero(wanted)))
    return files


def trial_inputs(
    train: Path,
    seed: int,
    *,
    fine: bool = False,
    misfits: Sequence[str] = (_MISFIT,),
    **options: Any,
) -> TrialInputs:
    """Read a public table as `simulate` does, which drafts a `fine` schema if it adds no noise."""
    reading = ReadOptions(accept_misfits=tuple(misfits))
    drafting = InferOptions("label", reading=reading, fine=fine, seed=seed)
    return prepare([train], drafting, seed=seed, one_row_per_person=True, **options)


def simulate(files: tuple[Path, Path], seed: int, *options: object) -> dict[str, Any]:
    """The real command, with every party as a process. It works beside the files."""
    words = [str(option) for option in (*options, f"--seed={seed}")]
    out = files[0].with_name(files[0].stem + "".join(words))
    command = [sys.executable, "-P", "-m", "inpp.cli", "simulate", str(files[0]), "--json"]
    command += [f"--test={files[1]}", "--label=label", f"--out={out}", *words]
    command += ["--one-row-per-person", f"--accept-misfit={_MISFIT}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    result = json.loads(done.stdout)
    print(files[0].stem, *words, f"{result['accuracy']:.4f}", result["seconds"], file=sys.stderr)
    return result


def run_all(function: Callable[..., Any], cases: Iterable[Sequence[Any]], jobs: int) -> list[Any]:
    return Parallel(jobs)(delayed(function)(*case) for case in cases)


def cpu_seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """Time one call, with the numerical libraries on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        work(*arguments, **options)
        return time.process_time() - start


def peer_accuracy(*peer: Any, **options: Any) -> float:
    """Of `fit_peer`."""
    model, x, y = fit_peer(*peer, **options)
    return model.score(x, y)


def fit_peer(
    files: tuple[Path, Path],
    peer: ClassifierMixin,
    grid: dict[str, list[Any]],
    drop: Sequence[str] = (),
    tuning_rows: int | None = 6_000,
    scoring: str = "accuracy",
) -> tuple[Any, np.ndarray, pd.Series]:
    """A scikit-learn model of the pooled raw rows, and the test rows' inputs and labels.

    It is tuned on the first `tuning_rows`.
    """
    train, test = (pd.read_csv(file).drop(columns=list(drop)) for file in files)
    prepare = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    y, y_test = train.pop("label"), test.pop("label")
    x, x_test = prepare.fit_transform(train), prepare.transform(test)
    folds = ShuffleSplit(5 if len(x) < 2_000 else 1, test_size=0.25, random_state=0)
    search = GridSearchCV(peer, grid, scoring=scoring, cv=folds, refit=False)
    search.fit(x[:tuning_rows], y[:tuning_rows])
    return clone(peer).set_params(**search.best_params_).fit(x, y), x_test, y_test


def spread(shares: Iterable[float]) -> str:
    """Mean ± standard deviation, in percent."""
    values = 100 * np.array(list(shares))
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
