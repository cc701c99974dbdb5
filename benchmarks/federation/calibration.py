"""The calibration of a run without noise on tables with real sites, each site a client."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import NO_NOISE, arguments, print_table, run_all, simulate, split_files
from inpp.federated.network import with_inverse_temperature
from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation import auroc, calibration_slope
from inpp.tables.reading import read_records

TABLES = ("heart_4sites", "covid_mx")
HEADERS = ("AUROC", "Slope before", "Slope", "Observed / expected")


def figures(files: tuple[Path, Path], seed: int) -> list[float]:
    """`HEADERS`, for the rarer class. "Before" is the same network without its temperature."""
    result = simulate(files, seed, "--owner-column=site", *NO_NOISE, "--no-baselines")
    bundle = Bundle.load(result["model"])
    test = read_records(files[1], bundle.schema)
    rarer = np.bincount(test.labels.codes).argmin()
    events = test.labels.codes == rarer
    models = with_inverse_temperature(bundle.model, 1.0), bundle.model
    risks = [model.predict_proba(test.boxes)[:, rarer] for model in models]
    return [
        100 * auroc(events, risks[1]),
        *(calibration_slope(events, each) for each in risks),
        events.mean() / risks[1].mean(),
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tables:
            files = split_files(options.data, name, Path(folder))
            runs = run_all(figures, [(files, seed) for seed in range(options.seeds)], options.jobs)
            cells = (f"{c.mean():.2f} ({c.min():.2f} to {c.max():.2f})" for c in np.array(runs).T)
            rows.append((name, *cells))
    print_table(("Table", *HEADERS), rows)


if __name__ == "__main__":
    main()
