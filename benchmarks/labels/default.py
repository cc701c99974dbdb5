"""`MCULClassifier` with its defaults, on the paper's label sets and with 99% of them removed."""

import sys
from pathlib import Path

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.labels.protocol import TABLES, UNLABELLED, read_table, split
from inpp.models import MCULClassifier

# The share of rows without a set, and the classifier's arguments.
CASES = {
    "sets": (0, {}),
    "few": (UNLABELLED, {}),
    "few-ignoring": (UNLABELLED, {"settings": {"unlabelled": "none"}}),
}


def one_trial(folder: Path, name: str, case: str, seed: int) -> float:
    data, (unlabelled, arguments) = split(*read_table(folder, name), seed), CASES[case]
    model = MCULClassifier(random_state=seed, **arguments).fit(data.x, data.sets(seed, unlabelled))
    accuracy = model.score(data.x_test, data.y_test)
    print(name, case, seed, f"{accuracy:.4f}", file=sys.stderr)
    return accuracy


def main() -> None:
    parser = arguments(__doc__, seeds=5)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()

    def cell(name: str, case: str) -> str:
        trials = [(options.data, name, case, seed) for seed in range(options.seeds)]
        return spread(run_all(one_trial, trials, options.jobs))

    rows = [(case, *(cell(name, case) for name in options.tables)) for case in options.cases]
    print_table(("Case", *options.tables), rows)


if __name__ == "__main__":
    main()
