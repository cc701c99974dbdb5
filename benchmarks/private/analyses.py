"""A plan's further analyses on ist, from noisy counts of their own, beside pooled raw rows."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.intervals.real_sites import split
from benchmarks.private.tallies import DRAWS, inputs_of, pooled_aurocs, tallied
from inpp.study.trial.inputs import TrialInputs
from inpp.tables.scope import Scope

EPSILONS = (3, 1.5)
OLD_AGE, INFARCT = 75, "infarct_visible_on_ct"

# Each as a plan gives it, and as pandas does for the peers.
ANALYSES = {
    f"Aged {OLD_AGE} or more": (
        Scope(where={"age": {"min": OLD_AGE}}),
        lambda table: table[table["age"] >= OLD_AGE],
    ),
    "The outcome: a visible infarct": (
        Scope(outcome=INFARCT),
        lambda table: table.drop(columns="label").rename(columns={INFARCT: "label"}),
    ),
}


def within(scope: Scope, inputs: TrialInputs) -> TrialInputs:
    assert inputs.test
    schemas = inputs.schema, scope.schema_in(inputs.schema)
    owners = {name: scope.apply(rows, *schemas) for name, rows in inputs.owners.items()}
    return replace(
        inputs, schema=schemas[1], owners=owners, test=scope.apply(inputs.test, *schemas)
    )


def one_split(data: Path, name: str, seed: int) -> list[float]:
    scope, select = ANALYSES[name]
    with tempfile.TemporaryDirectory() as folder:
        files = split(data, "ist", seed, Path(folder))
        inputs = within(scope, inputs_of(files, seed))
        for file in files:
            select(pd.read_csv(file)).to_csv(file, index=False)
        found = pooled_aurocs(files, ())
    seeds = range(DRAWS * seed, DRAWS * (seed + 1))
    return found + [np.mean([tallied(inputs, e, each)[1] for each in seeds]) for e in EPSILONS]


def main() -> None:
    options, rows = arguments(__doc__).parse_args(), []
    for name in ANALYSES:
        splits = [(options.data, name, seed) for seed in range(options.seeds)]
        logistic, boosting, *ours = np.transpose(run_all(one_split, splits, options.jobs))
        rows.append((name, *map(spread, (max(logistic, boosting, key=np.mean), *ours))))
    print_table(("AUROC", "Pooled raw rows", *(f"ε = {each}" for each in EPSILONS)), rows)


if __name__ == "__main__":
    main()
