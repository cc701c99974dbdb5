"""`compute describe` beside pandas on the pooled rows, with each real site an owner."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, data_file, print_table, trial_inputs
from inpp.models.evaluation.sites.description import Description
from inpp.privacy.evidence.cells import count_cells, histogram
from inpp.privacy.policy import Policy
from inpp.tables import NumericColumn
from inpp.tables.answers import Summary, described_columns

TABLES = ("ist_hospitals", "ist", "gusto", "covid_mx", "acs_gov", "heart_4sites")
QUARTILES = {"first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75}
K = 5


def compare(path: Path) -> tuple[object, ...]:
    inputs = trial_inputs(path, 0, fine=True, owner_column="site")
    schema, summaries = inputs.schema, {}
    for site, records in inputs.owners.items():
        counts = count_cells(records, schema)
        summaries[site] = Summary(
            k=K,
            people=len(records),
            histograms=[histogram(c, counts[c.name], K) for c in described_columns(schema)],
            settings=Policy().disclosed([], by_person=False),
        )
    found = Description.of(summaries, schema)
    frame, in_cell, errors, inside = pd.read_csv(path, dtype=str), [], [], []
    for column, ours in zip(
        described_columns(schema), (found.outcome, *found.columns), strict=True
    ):
        values, figures = frame[column.name], ours.overall
        shares = [(figures.missing, values.isna().mean())]
        if isinstance(column, NumericColumn):
            for name, share in QUARTILES.items():
                estimate, true = getattr(figures, name), values.astype(float).quantile(share)
                in_cell.append(len({*np.digitize([estimate.value, true], column.grid[1:-1])}) == 1)
                inside.append(estimate.low <= true <= estimate.high)
                if not in_cell[-1]:
                    print(path.name, column.name, name, true, estimate, file=sys.stderr)
        else:
            values = values.dropna()
            values = values.where(values.isin(column.categories), column.other)
            shares += [
                (figures.shares[name], (values == name).mean()) for name in column.categories
            ]
        errors += [abs(estimate.value - true) for estimate, true in shares]
        inside += [estimate.low - 1e-9 <= true <= estimate.high + 1e-9 for estimate, true in shares]
    return (
        len(summaries),
        f"{sum(in_cell)} of {len(in_cell)}",
        f"{sum(error < 1e-9 for error in errors)} of {len(errors)}",
        f"{100 * max(errors):.2f}",
        f"{sum(inside)} of {len(inside)}",
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    print_table(
        (
            *("Table", "Sites", "Quartiles in pandas' cell", "Shares that are exact"),
            *("Largest error of a share, points", "Figures whose range holds pandas'"),
        ),
        ((name, *compare(data_file(options.data, name))) for name in options.tables),
    )


if __name__ == "__main__":
    main()
