"""Groups of five from 200 rows to a million, on a made-up table with categories and gaps."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks import peers
from benchmarks.harness import arguments, peer_accuracy, print_table, spread
from benchmarks.intervals.in_process import Study

SIZES = (200, 10_000, 1_000_000)
TEST_ROWS = 10_000


def made_up_table(rows: int) -> pd.DataFrame:
    """Ten numbers, one of them skewed, two categories and four classes; 3% of cells are gaps."""
    x, y = make_classification(
        rows, 12, n_informative=8, n_classes=4, class_sep=1.5, random_state=0
    )
    frame = pd.DataFrame(x).add_prefix("x")
    frame["x0"] = np.exp(frame["x0"])
    for name in ("x1", "x2"):
        frame[name] = pd.qcut(frame[name], 6, labels=list("fbdace"))
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.03).assign(label=y)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    options, rows = parser.parse_args(), []
    frame = made_up_table(max(SIZES) + TEST_ROWS)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder) / "train.csv", Path(folder) / "test.csv"
            for file, part in zip(files, (frame[:size], frame[-TEST_ROWS:]), strict=True):
                part.to_csv(file, index=False, float_format="%.5g")
            ours = [Study.of(files, seed).accuracy() for seed in range(options.seeds)]
            raw = peer_accuracy(files, *peers.BOOSTING)
        rows.append((f"{size:,}", spread(ours), spread([raw])))
    print_table(("Rows", "inpp", "Boosting, raw"), rows)


if __name__ == "__main__":
    main()
