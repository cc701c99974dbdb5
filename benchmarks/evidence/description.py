"""`compute describe` beside pandas on the pooled rows, with each real site an owner."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, data_file, print_table, trial_inputs
from inpp.disclosures.summaries.owner.layout import SummaryLayout
from inpp.disclosures.summaries.owner.splits import split_by_outcome
from inpp.disclosures.summaries.server.column_figures import QUARTILES, ColumnFigures, Quantile
from inpp.disclosures.summaries.server.description import Description
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.policy import Policy
from inpp.privacy.small_cells import histograms_of
from inpp.tables import NumericColumn, Records, Schema
from inpp.tables.answers import ANSWER_EPSILON, Summary, described_columns
from inpp.tables.columns import Column
from inpp.tables.estimates import Estimate
from inpp.tables.guarantee import Guarantee

TABLES = ("ist_hospitals", "ist", "gusto", "covid_mx", "acs_gov", "heart_4sites")
K, DRAWS = 5, 20

_SETTINGS = Policy().disclosed([], by_person=False)


def exact(records: Records, schema: Schema) -> Summary:
    found = histograms_of(records, schema, K)
    found |= split_by_outcome(found, records, schema, K)
    return Summary(k=K, people=len(records), histograms=found.values(), settings=_SETTINGS)


def noisy(records: Records, schema: Schema, by_outcome: bool, seed: int) -> list[Summary]:
    layout = SummaryLayout(schema, [*described_columns(schema)], by_outcome)
    noise = (len(layout.columns) / 2 / rho_of(Guarantee.of(ANSWER_EPSILON))) ** 0.5
    counts, rng = layout.count(records), np.random.default_rng(seed)
    draws = (layout.histograms(rng.normal(counts, noise)) for _ in range(DRAWS))
    return [Summary(noise=noise, histograms=each, settings=_SETTINGS) for each in draws]


def beside_pandas(
    column: Column, figures: ColumnFigures, values: pd.Series
) -> Iterator[tuple[Estimate | Quantile, float]]:
    yield figures.missing, values.isna().mean()
    if isinstance(column, NumericColumn) and figures.median:
        inside = values.astype(float).clip(column.starts[0], column.ends[-1])
        yield from ((getattr(figures, n), inside.quantile(share)) for n, share in QUARTILES.items())
    elif figures.shares:
        values = values.dropna()
        values = values.where(values.isin(column.categories), column.other)
        yield from ((figures.shares[name], (values == name).mean()) for name in column.categories)


def judge(found: Description, schema: Schema, frame: pd.DataFrame, split: bool) -> list[tuple]:
    """For each figure: whether it is a quartile, whether it holds pandas', and its width."""
    frame = frame[frame["site"].isin([s.name for s in found.sites if s.is_split or not split])]
    judged = []
    for column, ours in zip(schema.columns, found.columns, strict=True):
        parts = {
            name: (own, frame[frame["label"] == name]) for name, own in ours.by_outcome.items()
        }
        for figures, rows in parts.values() if split else [(ours.overall, frame)]:
            for figure, truth in beside_pandas(column, figures, rows[column.name]):
                width = figure.high - figure.low
                if isinstance(figure, Quantile):
                    width = np.sum((column.starts < figure.high) & (column.ends > figure.low))
                holds = figure.low - 1e-9 <= truth <= figure.high + 1e-9
                judged.append((isinstance(figure, Quantile), holds, width))
    return judged


def cell(judged: list[tuple]) -> str:
    is_quartile, holds, widths = np.transpose(judged)
    cells, points = widths[is_quartile == 1].mean(), 100 * widths[is_quartile == 0].mean()
    return f"{holds.mean():.1%}; {cells:.1f}; {points:.1f}"


def compare(path: Path) -> tuple[object, ...]:
    frame = pd.read_csv(path, dtype=str)
    frame["site"] = [f"site{number}" for number in frame["site"].factorize()[0]]
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(file := Path(folder, "table.csv"), index=False)
        fine, coarse = (trial_inputs(file, 0, fine=f, owner_column="site") for f in (True, False))
    schema, sites = fine.schema, fine.owners
    found = Description.of({site: exact(own, schema) for site, own in sites.items()}, schema)
    cells = [cell(judge(found, schema, frame, split)) for split in (False, True)]
    schema, sites = coarse.schema, coarse.owners
    for split in (False, True):
        draws = [noisy(own, schema, split, seed) for seed, own in enumerate(sites.values())]
        studies = (dict(zip(sites, each, strict=True)) for each in zip(*draws, strict=True))
        judged = (judge(Description.of(each, schema), schema, frame, split) for each in studies)
        cells.append(cell([figure for each in judged for figure in each]))
    return len(sites), *cells


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    print("Ranges that hold pandas' figure; cells in a quartile's range; points in a share's")
    print_table(
        ("Table", "Sites", "No noise", "No noise, by outcome", "ε = 1", "ε = 1, by outcome"),
        ((name, *compare(data_file(options.data, name))) for name in options.tables),
    )


if __name__ == "__main__":
    main()
