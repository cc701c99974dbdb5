"""Training on groups, beside scikit-learn's boosting on the pooled raw rows, on one thread."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks import peers
from benchmarks.harness import arguments, cpu_seconds, fit_peer, print_table, split_files
from benchmarks.intervals.in_process import Study

OWNER_COLUMN = {"gusto": "site", "letter": None}


def one_run(files: tuple[Path, Path], site: str | None, seed: int) -> tuple[float, float]:
    """The peer's seconds and ours. Each searches for its settings, and then fits."""
    study, drop = Study.of(files, seed, site), [site] if site else []
    peer = cpu_seconds(fit_peer, files, *peers.BOOSTING, drop, None, "neg_log_loss")
    return peer, cpu_seconds(study.train)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", choices=OWNER_COLUMN, default=list(OWNER_COLUMN))
    options, rows = parser.parse_args(), []
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tables:
            files = split_files(options.data, name, Path(folder))
            runs = [one_run(files, OWNER_COLUMN[name], seed) for seed in range(options.seeds)]
            peer, ours = np.median(runs, axis=0)
            rows.append((name, f"{peer:.1f}", f"{ours:.1f}", f"{ours / peer:.1f}"))
    print_table(("Table", "Boosting, CPU seconds", "inpp", "Ratio"), rows)


if __name__ == "__main__":
    main()
