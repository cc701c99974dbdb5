"""LETTER under the `paper` preset with an SVM, beside four classifiers on the raw rows."""

import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import (
    arguments,
    peer_accuracy,
    print_table,
    run_all,
    simulate,
    split_files,
    spread,
)

SHARES = (0.2, 0.3, 0.5)
PEERS = {
    "Logistic regression": peers.LOGISTIC,
    "RBF SVM": peers.SVM,
    "Random forest": peers.FOREST,
    "Network, 100 × 100": peers.NETWORK,
}


def main() -> None:
    options = arguments(__doc__).parse_args()
    fixed = ("--preset=paper", "--learner=svm", "--owners=1", "--no-baselines")
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        cases = [(files, seed, f"--q={q}", *fixed) for q in SHARES for seed in range(options.seeds)]
        runs = run_all(simulate, cases, options.jobs)
        raw = run_all(peer_accuracy, [(files, *peer) for peer in PEERS.values()], options.jobs)

    def mean(key: str, q: float) -> str:
        return spread(run[key] for run in runs if run["q"] == q)

    rows = [(f"`paper`, q = {q}", mean("model1_accuracy", q), mean("accuracy", q)) for q in SHARES]
    rows += [(f"{name}, raw", "", spread([share])) for name, share in zip(PEERS, raw, strict=True)]
    print_table(("Training", "Model 1", "Final model"), rows)


if __name__ == "__main__":
    main()
