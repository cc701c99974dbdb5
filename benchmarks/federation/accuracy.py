"""LETTER with five owners: federated beside centralised, and secure beside plain."""

import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    NO_NOISE,
    arguments,
    print_table,
    run_all,
    simulate,
    split_files,
    spread,
)
from inpp.disclosures.runs.owner.rows import rows_for_federation
from inpp.home.owner import OwnerHome
from inpp.models import MCULClassifier
from inpp.models.bundle.archive import Bundle
from inpp.tables import Records
from inpp.tables.reading import read_records

FIVE = ("--owners=5", "--no-baselines", "--keep-tables", "--labels=sets")
PLAIN = "--aggregation=plain"
SPLITS = {"even": (), "Dirichlet(0.5)": ("--skew=0.5",)}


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
    secure = simulate(files, seed, *FIVE, *NO_NOISE, *SPLITS[split])
    plain = simulate(files, seed, *FIVE, *NO_NOISE, PLAIN, *SPLITS[split])
    return secure | {"plain": plain["accuracy"], "pooled": centralised(secure, files[1], seed)}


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


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files, seeds = split_files(options.data, "letter", Path(folder)), range(options.seeds)
        runs = {
            split: run_all(one_split, [(files, seed, split) for seed in seeds], options.jobs)
            for split in SPLITS
        }
        compare_accuracy(runs)


if __name__ == "__main__":
    main()
