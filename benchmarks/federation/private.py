"""Private federated training: a linear model beside pooled logistic regression, and the network."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.federation.in_process import train_privately
from benchmarks.harness import arguments, fit_peer, print_table, run_all, split_files, spread
from benchmarks.intervals.real_sites import split
from inpp.models.evaluation import accuracy, auroc, calibration_slope
from inpp.study.trial.inputs import prepare
from inpp.tables.reading import InferOptions

LINEAR = ("ist_hospitals", "gusto", "heart_4sites")
NETWORK = ("letter", "pendigits")
EPSILONS = (1, 3, 8)


def linear_scores(
    data: Path, name: str, seed: int, epsilons: tuple[float, ...] = EPSILONS
) -> list[tuple[float, float]]:
    """The AUROC and calibration slope at each ε, on that seed's split. Each site is an owner."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = split(data, name, seed, Path(folder))
        inputs = prepare([train], InferOptions("label"), test=test, owner_column="site", seed=seed)
    is_positive, scores = inputs.test.labels.codes == 1, []
    for epsilon in epsilons:
        model, _ = train_privately(inputs, "linear", epsilon, seed)
        chances = model.predict_proba(inputs.test.boxes)[:, 1]
        scores.append((auroc(is_positive, chances), calibration_slope(is_positive, chances)))
    print(name, seed, np.round(scores, 4).tolist(), file=sys.stderr)
    return scores


def pooled_auroc(data: Path, name: str, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = split(data, name, seed, Path(folder))
        model, x, y = fit_peer(files, *peers.LOGISTIC, ["site"], None, "neg_log_loss")
    return auroc(np.asarray(y == model.classes_[1]), model.predict_proba(x)[:, 1])


def network_accuracies(data: Path, name: str, seed: int) -> list[float]:
    """At each ε, with five owners."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = split_files(data, name, Path(folder))
        inputs = prepare([train], InferOptions("label"), test=test, owners=5, seed=seed)
    models = (train_privately(inputs, "network", epsilon, seed)[0] for epsilon in EPSILONS)
    shares = [
        accuracy(inputs.test.labels.codes, m.predict_proba(inputs.test.boxes)) for m in models
    ]
    print(name, seed, np.round(shares, 4), file=sys.stderr)
    return shares


def main() -> None:
    options, titles = arguments(__doc__).parse_args(), [f"ε = {each}" for each in EPSILONS]

    def over_seeds(function: object, name: str) -> np.ndarray:
        cases = [(options.data, name, seed) for seed in range(options.seeds)]
        return np.array(run_all(function, cases, options.jobs))

    rows = []
    for name in LINEAR:
        (aurocs, slopes), pooled = over_seeds(linear_scores, name).T, over_seeds(pooled_auroc, name)
        rows.append((name, spread(pooled), *map(spread, aurocs), f"{slopes[0].mean():.2f}"))
    print_table(("Table", "Pooled, no noise", *titles, f"Slope at {titles[0]}"), rows)
    print_table(
        ("Table", *titles),
        [(name, *map(spread, over_seeds(network_accuracies, name).T)) for name in NETWORK],
    )


if __name__ == "__main__":
    main()
