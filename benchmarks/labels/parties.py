"""LETTER through the parties, with three owners who hide their labels."""

import tempfile
from pathlib import Path

from benchmarks.harness import (
    GROUPS,
    arguments,
    print_table,
    run_all,
    simulate,
    split_files,
    spread,
)
from inpp.models.bundle.archive import Bundle
from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import measure_risk
from inpp.tables import Encoding
from inpp.tables.reading import read_records
from tests.support.risk import run_trial


def one_run(files: tuple[Path, Path], seed: int) -> tuple[float, ...]:
    result = simulate(files, seed, GROUPS, "--labels=sets", "--no-baselines", "--keep-tables")
    schema = Bundle.load(result["model"]).schema
    own = read_records(Path(result["homes"][0]) / "table.parquet", schema)
    terms = LabelTerms(hidden=True)
    trial = run_trial(own, schema, Encoding.of("balanced"), Safeguards(), Randomness(seed), terms)
    assert trial is not None
    inferred = measure_risk(trial, schema).label_inference
    assert inferred is not None
    return (
        result["model1_accuracy"],
        result["accuracy"],
        inferred.own_set.value,
        inferred.best.value,
    )


def main() -> None:
    options = arguments(__doc__, seeds=5).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        runs = run_all(one_run, [(files, seed) for seed in range(options.seeds)], options.jobs)
    print_table(
        ("Model 1", "Model 2", "Label inferred from its own set", "With its neighbours' sets"),
        [[spread(figures) for figures in zip(*runs, strict=True)]],
    )


if __name__ == "__main__":
    main()
