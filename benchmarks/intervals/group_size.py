"""LETTER with three owners: accuracy and linkage against k. Draws the plot in docs/benchmarks."""

import tempfile
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import (
    GROUPS,
    ROOT,
    arguments,
    print_table,
    run_all,
    simulate,
    split_files,
    spread,
)
from inpp.models.bundle.archive import Bundle
from inpp.privacy.encoders import Safeguards
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import measure_risk
from inpp.tables import Encoding
from inpp.tables.reading import read_records
from tests.support.risk import run_trial

SIZES = (2, 5, 11, 20)


def one_run(files: tuple[Path, Path], k: int, seed: int) -> tuple[float, ...]:
    options = f"--k={k}", "--learner=network", "--no-baselines", "--keep-tables"
    result = simulate(files, seed, GROUPS, *options)
    schema = Bundle.load(result["model"]).schema
    own = read_records(Path(result["homes"][0]) / "table.parquet", schema)
    trial = run_trial(own, schema, Encoding.of("balanced", k=k), Safeguards(), Randomness(seed))
    assert trial is not None
    risk = measure_risk(trial, schema)
    return result["model1_accuracy"], result["accuracy"], risk.linkage.value


def plot(means: np.ndarray) -> None:
    matplotlib.rc("svg", fonttype="none", hashsalt="inpp")
    figure = Figure((7.2, 3.0), layout="constrained")
    accuracy, linkage = figure.subplots(1, 2)
    accuracy.plot(SIZES, means[:, 1], "o-", label="Model 2")
    accuracy.plot(SIZES, means[:, 0], "s--", label="Model 1")
    accuracy.legend(frameon=False)
    linkage.plot(SIZES, means[:, 2], "o-")
    linkage.set_ylim(bottom=0)
    for axes, title in ((accuracy, "accuracy (%)"), (linkage, "known record's row picked out (%)")):
        axes.set(xlabel="k", ylabel=title, xticks=SIZES)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "benchmarks" / "accuracy-by-k.svg", metadata={"Date": None})


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        cases = [(files, k, seed) for k in SIZES for seed in range(options.seeds)]
        runs = np.reshape(run_all(one_run, cases, options.jobs), (len(SIZES), options.seeds, -1))
    print_table(
        ("k", "Model 1", "Model 2", "Linkage"),
        ((k, *map(spread, figures.T)) for k, figures in zip(SIZES, runs, strict=True)),
    )
    plot(100 * runs.mean(axis=1))


if __name__ == "__main__":
    main()
