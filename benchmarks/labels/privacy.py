"""Pendigits with ε-private labels: subset selection beside randomised response."""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.labels.protocol import read_table, split
from inpp.models import MCULClassifier
from inpp.privacy.label_sets import candidates, select_subsets
from inpp.privacy.randomness import Randomness
from inpp.tables import LabelSets

EPSILONS = (1, 2, 4)


def randomised_response(labels: LabelSets, epsilon: float, randomness: Randomness) -> LabelSets:
    """The true class with probability e^ε / (e^ε + K − 1), or else any other."""
    rows, others = len(labels), labels.classes - 1
    lies = randomness.uniform(rows) < others / (math.exp(epsilon) + others)
    shifts = lies * (1 + (others * randomness.uniform(rows)).astype(np.int64))
    told = LabelSets.exact((labels.codes + shifts) % labels.classes, labels.classes)
    return LabelSets(told.ruled_out, np.full(rows, float(epsilon)))


MECHANISMS = {"Subset selection": select_subsets, "Randomised response": randomised_response}


def one_trial(folder: Path, mechanism: str, epsilon: float, seed: int) -> float:
    data = split(*read_table(folder, "pendigits"), seed)
    sets = MECHANISMS[mechanism](data.labels(), epsilon, Randomness(seed))
    accuracy = MCULClassifier(random_state=seed).fit(data.x, sets).score(data.x_test, data.y_test)
    print(mechanism, epsilon, seed, f"{accuracy:.4f}", file=sys.stderr)
    return accuracy


def main() -> None:
    options = arguments(__doc__, seeds=5).parse_args()
    classes = len(np.unique(read_table(options.data, "pendigits")[1]))

    def cell(mechanism: str, epsilon: float) -> str:
        trials = [(options.data, mechanism, epsilon, seed) for seed in range(options.seeds)]
        return spread(run_all(one_trial, trials, options.jobs))

    rows = [(e, candidates(classes, e), *(cell(m, e) for m in MECHANISMS)) for e in EPSILONS]
    print_table(("ε", "Classes left open", *MECHANISMS), rows)


if __name__ == "__main__":
    main()
