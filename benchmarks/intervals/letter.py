"""LETTER with three owners: the joint model, beside training alone and pooling raw rows."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, run_all, split_files, spread
from benchmarks.intervals.in_process import Study
from inpp.models.evaluation import accuracy
from inpp.models.mviiie.local import personalise, predict_from_rows
from inpp.tables import Records
from tests.support.models import bundle_of


def one_seed(files: tuple[Path, Path], seed: int) -> dict[str, float]:
    study = Study.of(files, seed)
    first, usual = study.train()
    _, refined = study.train(q=1, start=first)
    owners = list(study.inputs.owners.values())

    def from_raw(rows: Records) -> float:
        answers = predict_from_rows(rows, study.test, study.inputs.schema, **study.options)
        return accuracy(study.test.labels.codes, answers)

    alone = list(map(from_raw, owners))
    joint = bundle_of(*usual), bundle_of(*refined)
    tuned = [study.accuracy(personalise(each, owners[0], **study.options)) for each in joint]
    run = {
        "Model 1": study.accuracy(first[0]),
        "Model 2": study.accuracy(usual[0]),
        "Model 2, `--q 1`": study.accuracy(refined[0]),
        "The best owner alone, raw rows": max(alone),
        "The first owner alone, raw rows": alone[0],
        "The first owner, personalised": tuned[0],
        "The first owner, personalised from `--q 1`": tuned[1],
        "All raw rows pooled": from_raw(Records.concatenate(owners)),
    }
    print(seed, np.round(list(run.values()), 4), file=sys.stderr)
    return run


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        runs = run_all(one_seed, [(files, seed) for seed in range(options.seeds)], options.jobs)
    print_table(("Model", "Accuracy"), ((name, spread(r[name] for r in runs)) for name in runs[0]))


if __name__ == "__main__":
    main()
