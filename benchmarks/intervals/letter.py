"""LETTER with three owners: the joint model, beside training alone and pooling raw rows."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, run_all, simulate, split_files, spread
from inpp.models import Bundle
from inpp.models.mviiie.local import personalise
from inpp.tables.reading import read_records


def one_seed(files: tuple[Path, Path], seed: int) -> dict[str, float]:
    usual = simulate(files, seed)
    refined = simulate(files, seed, "--q=1", "--no-baselines")

    # What `inpp input personalise` does, for the first owner.
    own_file, alone = Path(usual["homes"][0]) / "table.parquet", usual["owner_alone_accuracy"]
    personalised = []
    for result in (usual, refined):
        joint = Bundle.load(result["model"])
        own, test = (read_records(file, joint.schema) for file in (own_file, files[1]))
        predicted = personalise(joint, own, random_state=seed).predict_proba(test.boxes)
        personalised.append(float(np.mean(predicted.argmax(axis=1) == test.labels.codes)))
    return {
        "Model 1": usual["model1_accuracy"],
        "Model 2, default preset": usual["accuracy"],
        "Model 2, `--q 1`": refined["accuracy"],
        "The best owner alone, raw rows": usual["best_owner_alone_accuracy"],
        "The first owner alone, raw rows": alone[usual["owners"][0]],
        "The first owner, personalised from the default": personalised[0],
        "The first owner, personalised from `--q 1`": personalised[1],
        "All raw rows pooled": usual["raw_pooled_accuracy"],
    }


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        runs = run_all(one_seed, [(files, seed) for seed in range(options.seeds)], options.jobs)
    print_table(("Model", "Accuracy"), ((name, spread(r[name] for r in runs)) for name in runs[0]))


if __name__ == "__main__":
    main()
