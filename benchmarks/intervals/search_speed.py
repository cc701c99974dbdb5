"""The paper's SVM search, against a plain scikit-learn loop over the same grid and seven views.

Both use one thread. The loop keeps each view's best setting at each β, selects views forward by
validation accuracy, and lets them vote.
"""

import time
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.intervals import synthetic
from inpp.models import MvIIIEClassifier
from inpp.models.estimators.mviiie import BETAS
from inpp.models.views import PAPER_VIEWS, defuzzify

COSTS = (*np.arange(1, 10) / 10, *range(1, 11))


def plain_loop(X: np.ndarray, y: np.ndarray, train: np.ndarray, validate: np.ndarray) -> np.ndarray:
    """Predictions for every row."""

    def accuracy(team: list[np.ndarray]) -> float:
        return float(np.mean(np.sum(team, axis=0).argmax(axis=1)[validate] == y[validate]))

    teams = []
    for beta in BETAS["paper"]:
        votes = []
        for view in PAPER_VIEWS:
            x = defuzzify(X[..., 0], X[..., 1], view, beta)
            scaled = StandardScaler().fit(x[train]).transform(x)
            machines = (SVC(kernel=k, C=c) for k in ("rbf", "poly", "linear") for c in COSTS)
            fitted = (machine.fit(scaled[train], y[train]) for machine in machines)
            best = max(fitted, key=lambda m, x=scaled: m.score(x[validate], y[validate]))
            votes.append(best.decision_function(scaled))
        team = [max(votes, key=lambda vote: accuracy([vote]))]
        while accuracy(larger := max(([*team, v] for v in votes), key=accuracy)) > accuracy(team):
            team = larger
        teams.append(team)
    return np.sum(max(teams, key=accuracy), axis=0).argmax(axis=1)


def one_split(data: Path, seed: int) -> tuple[float, ...]:
    chosen = synthetic.load(data, "synthetic 1")
    X, y, (train, validate, test) = chosen.X, chosen.y, chosen.split(seed)
    ours = MvIIIEClassifier("svm", search="paper", views=PAPER_VIEWS, n_jobs=1, random_state=seed)
    with threadpool_limits(1):
        start = time.process_time()
        ours.fit(X[train], y[train], X_val=X[validate], y_val=y[validate])
        middle = time.process_time()
        theirs = plain_loop(X, y, train, validate)
        end = time.process_time()
    return (
        middle - start,
        end - middle,
        ours.score(X[test], y[test]),
        np.mean(theirs[test] == y[test]),
    )


def main() -> None:
    options = arguments(__doc__).parse_args()
    cases = [(options.data, seed) for seed in range(options.seeds)]
    ours, theirs, our_scores, their_scores = np.transpose(run_all(one_split, cases, options.jobs))
    print_table(
        ("Search", "CPU seconds", "Accuracy", "Speed"),
        [
            ("plain loop", f"{theirs.mean():.0f}", spread(their_scores), "1"),
            (
                "inpp",
                f"{ours.mean():.0f}",
                spread(our_scores),
                f"{theirs.sum() / ours.sum():.1f} ×",
            ),
        ],
    )


if __name__ == "__main__":
    main()
