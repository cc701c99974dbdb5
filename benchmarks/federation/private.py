"""Private federated training: a linear model beside pooled logistic regression, and the network."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.federation.in_process import regress, train_privately
from benchmarks.harness import (
    arguments,
    fit_peer,
    print_table,
    run_all,
    split_files,
    spread,
    trial_inputs,
)
from benchmarks.intervals.real_sites import split
from inpp.federated.plan import Learner
from inpp.models.evaluation import accuracy, auroc, calibration_slope
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness

LINEAR = ("ist_hospitals", "gusto", "heart_4sites")
NETWORK = ("letter", "pendigits")
LINEAR_EPSILONS, NETWORK_EPSILONS = (0.3, 1, 3, 8), (1, 3, 8)
DRAWS = 3  # of the noise, for each split of a linear model


def linear_scores(
    data: Path,
    name: str,
    seed: int,
    epsilons: Sequence[float | None] = LINEAR_EPSILONS,
    learner: Learner = "linear",
) -> list[np.ndarray]:
    """The AUROC and calibration slope at each ε, on that seed's split. Each site is an owner.

    For an ε of None they are those of the pooled regression, which has no noise.
    """
    with tempfile.TemporaryDirectory() as folder:
        train, test = split(data, name, seed, Path(folder))
        inputs, exact = (
            trial_inputs(train, seed, fine=fine, test=test, owner_column="site")
            for fine in (False, True)
        )
    is_positive, scores = inputs.test.labels.codes == 1, []
    for epsilon in epsilons:
        seeds = range(DRAWS * seed, DRAWS * seed + DRAWS)
        runs = (train_privately(inputs, learner, epsilon, each) for each in seeds)
        models = [model for model, _ in (runs if epsilon else [regress(exact)])]
        test_rows = inputs.test if epsilon else exact.test
        chances = [model.predict_proba(test_rows.boxes)[:, 1] for model in models]
        figures = [(auroc(is_positive, p), calibration_slope(is_positive, p)) for p in chances]
        scores.append(np.mean(figures, axis=0))
    print(name, seed, np.round(scores, 4).tolist(), file=sys.stderr)
    return scores


def pooled_auroc(data: Path, name: str, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = split(data, name, seed, Path(folder))
        model, x, y = fit_peer(files, *peers.LOGISTIC, ["site"], None, "neg_log_loss")
    return auroc(np.asarray(y == model.classes_[1]), model.predict_proba(x)[:, 1])


def network_accuracies(data: Path, name: str, seed: int, hidden: bool) -> list[float]:
    """At each ε, with five owners. If labels are `hidden`, each row rules out half the classes."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = split_files(data, name, Path(folder))
        inputs = trial_inputs(train, seed, test=test, owners=5)
    terms, randomness = LabelTerms(hidden=hidden), Randomness(seed)
    owners = {
        owner: replace(rows, labels=terms.draw(rows.labels, randomness))
        for owner, rows in inputs.owners.items()
    }
    inputs = replace(inputs, owners=owners)
    models = (train_privately(inputs, "network", epsilon, seed)[0] for epsilon in NETWORK_EPSILONS)
    shares = [
        accuracy(inputs.test.labels.codes, m.predict_proba(inputs.test.boxes)) for m in models
    ]
    print(name, seed, np.round(shares, 4), file=sys.stderr)
    return shares


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=(*LINEAR, *NETWORK))
    options, linear, clinical, network = parser.parse_args(), [], [], []

    def over_seeds(function: Callable[..., object], name: str, *more: object) -> np.ndarray:
        cases = [(options.data, name, seed, *more) for seed in range(options.seeds)]
        return np.array(run_all(function, cases, options.jobs))

    def cells(name: str, epsilons: Sequence[float | None], learner: Learner) -> list[str]:
        aurocs, slopes = over_seeds(linear_scores, name, epsilons, learner).T
        return [f"{spread(a)} ({s.mean():.2f})" for a, s in zip(aurocs, slopes, strict=True)]

    for name in options.tables:
        if name in NETWORK:
            for labels, hidden in (("exact", False), ("sets", True)):
                shares = over_seeds(network_accuracies, name, hidden).T
                network.append((name, labels, *map(spread, shares)))
            continue
        pooled = spread(over_seeds(pooled_auroc, name))
        linear.append((name, pooled, *cells(name, (None, *LINEAR_EPSILONS), "linear")))
        clinical.append((name, *cells(name, LINEAR_EPSILONS, "network")))
    titles = [f"ε = {each}" for each in LINEAR_EPSILONS]
    print_table(("Table", "scikit-learn, pooled", "Pooled regression", *titles), linear)
    print_table(("Table, with the network", *titles), clinical)
    print_table(("Table", "Labels", *(f"ε = {each}" for each in NETWORK_EPSILONS)), network)


if __name__ == "__main__":
    main()
