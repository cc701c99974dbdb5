"""Searching and fine-tuning networks on a GPU, beside the same work on this machine's CPU."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import arguments, print_table, split_files, spread
from benchmarks.intervals import synthetic
from benchmarks.intervals.in_process import Study
from inpp.models import MvIIIEClassifier
from inpp.models.mviiie.joint import train_jointly

DEVICES = ("cpu", "cuda")

# A piece of work, its seconds, and the accuracy that came of it.
Timing = tuple[str, float, float]


def on_letter(study: Study, device: str) -> Iterator[Timing]:
    options = study.options | {"learner": "network", "device": device}
    stages = train_jointly(study.releases(), study.inputs.schema, **options)
    for title in ("LETTER: the search for Model 1", "LETTER: fine-tuning to Model 2"):
        start = time.perf_counter()
        model, _ = next(stages)
        yield title, time.perf_counter() - start, study.accuracy(model)


def on_ranges(data: Path, seed: int, device: str) -> Timing:
    chosen = synthetic.load(data, "synthetic 1")
    (X, y), (train, validate, test) = (chosen.X, chosen.y), chosen.split(seed)
    model = MvIIIEClassifier(search="paper", device=device, random_state=seed)
    start = time.perf_counter()
    model.fit(X[train], y[train], X_val=X[validate], y_val=y[validate])
    seconds = time.perf_counter() - start
    return "synthetic 1: the paper's search", seconds, model.score(X[test], y[test])


def main() -> None:
    options = arguments(__doc__).parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here, so there is nothing to compare.")
    runs: dict[str, dict[str, list[tuple[float, float]]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        for seed in range(options.seeds):
            study = Study.of(files, seed)
            for device in DEVICES:
                for title, *run in (
                    *on_letter(study, device),
                    on_ranges(options.data, seed, device),
                ):
                    print(seed, device, title, np.round(run, 3), file=sys.stderr)
                    runs.setdefault(title, {}).setdefault(device, []).append((run[0], run[1]))
    rows = []
    for title, by_device in runs.items():
        seconds, scores = np.transpose([by_device[device] for device in DEVICES], (2, 0, 1))
        cpu, gpu = np.median(seconds, axis=1)
        rows.append((title, f"{cpu:.1f}", f"{gpu:.1f}", f"{cpu / gpu:.1f} ×", *map(spread, scores)))
    print(f"{torch.cuda.get_device_name()}, and up to {torch.get_num_threads()} CPU threads\n")
    print_table(("Work", "CPU seconds", "GPU", "Speed", "Accuracy: CPU", "GPU"), rows)


if __name__ == "__main__":
    main()
