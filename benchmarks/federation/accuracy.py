"""LETTER with five owners: federated beside centralised, secure beside plain, and intervals."""

import resource
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    GROUPS,
    NO_NOISE,
    arguments,
    print_table,
    run_all,
    simulate,
    split_files,
    spread,
)
from inpp.disclosures.runs.owner.rows import rows_for_federation
from inpp.federated.network import flatten
from inpp.home.owner import OwnerHome
from inpp.models import MCULClassifier
from inpp.models.bundle.archive import Bundle
from inpp.tables import Records
from inpp.tables.reading import read_records

FIVE = ("--owners=5", "--no-baselines", "--keep-tables")
SETS, PLAIN = "--labels=sets", "--aggregation=plain"
SPLITS = {"even": (), "Dirichlet(0.5)": ("--skew=0.5",)}


def trial(files: tuple[Path, Path], seed: int, *options: str) -> dict[str, Any]:
    """A trial's result, with the processor time of all its parties."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = simulate(files, seed, *FIVE, *options)
    return result | {"cpu": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before}


def held_rows(result: dict[str, Any]) -> list[Records]:
    """The very rows and label sets that each of a trial's clients trained on."""
    homes = [OwnerHome(Path(home)) for home in result["homes"]]
    return [rows_for_federation(home, home.study) for home in homes]


def centralised(result: dict[str, Any], test_file: Path, seed: int) -> float:
    rows = Records.concatenate(held_rows(result))
    test = read_records(test_file, Bundle.load(result["model"]).schema)
    model = MCULClassifier(random_state=seed).fit(rows.boxes.lo, rows.labels.ruled_out)
    return float(model.score(test.boxes.lo, test.labels.codes))


def one_split(files: tuple[Path, Path], seed: int, split: str) -> dict[str, Any]:
    secure = trial(files, seed, SETS, *NO_NOISE, *SPLITS[split])
    plain = trial(files, seed, SETS, *NO_NOISE, PLAIN, *SPLITS[split])
    return secure | {"plain": plain["accuracy"], "pooled": centralised(secure, files[1], seed)}


def megabytes_sent(result: dict[str, Any]) -> float:
    """By one owner: its release's size, or 8 bytes for each parameter in each round."""
    if run := result["federation"]:
        return 8 * len(flatten(Bundle.load(result["model"]).model)) * len(run["rounds"]) / 1e6
    releases = Path(result["homes"][0]).with_name("compute") / "releases"
    return float(np.mean([path.stat().st_size for path in releases.iterdir()])) / 1e6


def compare_accuracy(runs: dict[str, list[dict[str, Any]]]) -> None:
    print_table(
        ("Split", "Secure", "Plain", "Centralised", "Widest gap of secure and plain"),
        (
            (
                split,
                *(spread(run[key] for run in each) for key in ("accuracy", "plain", "pooled")),
                f"{100 * max(abs(run['accuracy'] - run['plain']) for run in each):.2f}",
            )
            for split, each in runs.items()
        ),
    )


def compare_cost(files: tuple[Path, Path], on_sets: dict[str, Any], jobs: int) -> None:
    cases = {
        "Intervals, exact labels": (GROUPS,),
        "Federated, exact labels": NO_NOISE,
        "Intervals, label sets": (GROUPS, SETS),
    }
    results = [*run_all(trial, [(files, 0, *options) for options in cases.values()], jobs), on_sets]
    names = (*cases, "Federated, label sets")
    print_table(
        ("Training", "Accuracy", "Seconds", "CPU seconds", "MB from an owner"),
        (
            (name, spread([r["accuracy"]]), r["seconds"], f"{r['cpu']:.0f}", f"{size:.1f}")
            for name, r, size in zip(names, results, map(megabytes_sent, results), strict=True)
        ),
    )


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files, seeds = split_files(options.data, "letter", Path(folder)), range(options.seeds)
        runs = {
            split: run_all(one_split, [(files, seed, split) for seed in seeds], options.jobs)
            for split in SPLITS
        }
        compare_accuracy(runs)
        compare_cost(files, runs["even"][0], options.jobs)


if __name__ == "__main__":
    main()
