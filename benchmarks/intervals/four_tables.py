"""Groups of five on four tables, beside an RBF SVM and boosting on the pooled raw rows."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.harness import (
    arguments,
    peer_accuracy,
    print_table,
    run_all,
    split_files,
    spread,
)
from benchmarks.intervals.in_process import Study

OWNER_COLUMN = {"adult": None, "pendigits": None, "satimage": None, "heart_4sites": "site"}


def one_table(data: Path, name: str, seeds: int) -> tuple[str, ...]:
    site = OWNER_COLUMN[name]
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(data, name, Path(folder))
        ours = [Study.of(files, seed, site).accuracy() for seed in range(seeds)]
        drop = [site] if site else []
        raw = [
            peer_accuracy(files, *peers.SVM, drop),
            peer_accuracy(files, *peers.BOOSTING, drop, tuning_rows=None),
        ]
    return (
        name,
        spread(ours),
        *(spread([share]) for share in raw),
        f"{100 * (np.mean(ours) - max(raw)):+.1f}",
    )


def main() -> None:
    options = arguments(__doc__).parse_args()
    cases = [(options.data, name, options.seeds) for name in OWNER_COLUMN]
    print_table(
        ("Table", "inpp", "RBF SVM, raw", "Boosting, raw", "Against the better"),
        run_all(one_table, cases, options.jobs),
    )


if __name__ == "__main__":
    main()
