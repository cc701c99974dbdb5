"""The paper's network search on a GPU, against the same search on this machine's CPU."""

import sys
import time

import torch

from benchmarks.harness import arguments, print_table, spread
from benchmarks.intervals import synthetic
from inpp.models import MvIIIEClassifier


def main() -> None:
    options = arguments(__doc__).parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here, so there is nothing to compare.")
    chosen = synthetic.load(options.data, "synthetic 1")
    X, y, results = chosen.X, chosen.y, {}
    for device in ("cpu", "cuda"):
        start, scores = time.perf_counter(), []
        for seed in range(options.seeds):
            train, validate, test = chosen.split(seed)
            model = MvIIIEClassifier(search="paper", device=device, random_state=seed)
            model.fit(X[train], y[train], X_val=X[validate], y_val=y[validate])
            scores.append(model.score(X[test], y[test]))
        results[device] = (time.perf_counter() - start) / options.seeds, spread(scores)
    names = {"cpu": f"CPU, {torch.get_num_threads()} threads", "cuda": torch.cuda.get_device_name()}
    print_table(
        ("Device", "Seconds", "Accuracy", "Speed"),
        (
            (names[device], f"{seconds:.0f}", score, f"{results['cpu'][0] / seconds:.1f} ×")
            for device, (seconds, score) in results.items()
        ),
    )


if __name__ == "__main__":
    main()
