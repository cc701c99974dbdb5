import numpy as np
import pandas as pd
import pytest

from inpp.models.evaluation.sites.description import Description
from inpp.privacy.evidence.cells import count_cells, histogram
from inpp.privacy.policy import Policy
from inpp.reports.evidence.description import overall_grid
from inpp.tables import NumericColumn
from inpp.tables.answers import Histogram, Summary, described_columns, noisy_ranges
from tests.support.tables import as_records, clinic, clinic_schema

SCHEMA, SETTINGS = clinic_schema(), Policy().disclosed([], by_person=False)
NUMBERS = ("age", "temperature (C)", "weight")
QUARTILES = {"first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75}


def summary_of(frame):
    counts = count_cells(as_records(frame), SCHEMA)
    histograms = [histogram(c, counts[c.name], 5) for c in described_columns(SCHEMA)]
    return Summary(k=5, people=len(frame), histograms=histograms, settings=SETTINGS)


def described(*frames):
    found = Description.of({f"s{n}": summary_of(frame) for n, frame in enumerate(frames)}, SCHEMA)
    return found, {column.name: column for column in (found.outcome, *found.columns)}


def holds(estimate, value):
    return estimate.low - 1e-9 <= value <= estimate.high + 1e-9


def test_every_figure_of_small_sites_holds_that_of_pandas():
    frames = [clinic(rows, rows) for rows in (7, 12, 23, 40, 61, 150)]
    frames[2].loc[2:, "weight"] = np.nan
    frames[3].loc[:1, "ward"] = np.nan
    _, columns = described(*frames)
    for site, frame in [*enumerate(frames), (None, pd.concat(frames))]:
        for name in (*NUMBERS, "ward", "diagnosis"):
            column, values = columns[name], frame[name]
            figures = column.overall if site is None else column.sites[f"s{site}"]
            assert figures.people == len(frame)
            assert holds(figures.missing, values.isna().mean())
            for figure, share in QUARTILES.items():
                if getattr(figures, figure):
                    assert holds(getattr(figures, figure), values.quantile(share))
            for category, share in (figures.shares or {}).items():
                assert holds(figures.counts[category], (values == category).sum())
                assert holds(share, (values.dropna() == category).mean())
    assert columns["weight"].sites["s2"].median is None
    assert all(columns[name].overall.median for name in NUMBERS)


def test_pooled_figures_are_those_of_pandas_to_the_cell_although_half_the_cells_are_small():
    frames = [clinic(150, seed) for seed in range(8)]
    (found, columns), pooled = described(*frames), pd.concat(frames)
    assert found.people == 1200
    for column, _ in SCHEMA.numeric():
        for figure, share in QUARTILES.items() if column.name in NUMBERS else ():
            ours = getattr(columns[column.name].overall, figure).value
            theirs = pooled[column.name].quantile(share)
            assert np.digitize(ours, column.grid) == np.digitize(theirs, column.grid)
    for name in ("ward", "diagnosis"):
        for category, share in pooled[name].value_counts(normalize=True).items():
            ours = columns[name].overall.shares[category]
            assert (ours.low, ours.value, ours.high) == pytest.approx([share] * 3)
    assert not found.differences


@pytest.mark.parametrize("gaps", [0, 2, 30])
def test_a_column_of_a_few_codes_has_their_shares(gaps):
    schema = SCHEMA.model_copy(
        update={"columns": (NumericColumn(name="age", kind="integer", grid=(0, 1, 2, 3)),)}
    )
    summaries, columns = {}, {}
    for site, sizes in {"even": (50, 40, 30), "rare": (2, 90, 20), "top": (60, 7, 3)}.items():
        columns[site] = pd.Series(np.r_[np.repeat([0, 1, 2], sizes), [np.nan] * gaps])
        counts = histogram(schema.columns[0], np.r_[sizes, gaps], 5)
        people = len(columns[site])
        summaries[site] = Summary(k=5, people=people, histograms=[counts], settings=SETTINGS)
    (found,) = Description.of(summaries, schema).columns
    for figures, values in zip(
        (found.overall, *found.sites.values()), (pd.concat(columns), *columns.values()), strict=True
    ):
        for code, share in values.value_counts(normalize=True).items():
            assert holds(figures.shares[f"{code:.0f}"], share)
            assert holds(figures.counts[f"{code:.0f}"], (values == code).sum())
    assert found.sites["even"].counts["2"].high - found.sites["even"].counts["2"].low <= 8 * (
        gaps == 2
    )


def test_quartiles_that_share_one_cell_are_not_guessed_at():
    found, _ = described(clinic(50).assign(weight=0))
    (cell,) = (row[2] for row in overall_grid(found).rows if row[0] == "weight")
    start, end = SCHEMA.columns[SCHEMA.names.index("weight")].grid[:2]
    assert str(cell) == f"{start:g}–{end:g} (and its IQR)"


def test_a_wrong_unit_a_wrong_code_and_a_lost_column_are_pointed_out_at_that_site_alone():
    frames = [clinic(120, seed) for seed in range(4)]
    frames[0]["weight"] *= 2.2
    frames[1]["ward"] = "east"
    frames[2]["age"] = np.nan
    found, _ = described(*frames)
    assert {(each.site, each.column, each.in_their) for each in found.differences} == {
        ("s0", "weight", "values"),
        ("s1", "ward", "values"),
        ("s2", "age", "gaps"),
    }


def test_of_three_sites_only_the_odd_one_is_named_and_a_tiny_site_is_no_yardstick():
    frames = [clinic(500, seed) for seed in range(3)]
    frames[0]["weight"] *= 2.2
    assert [each.site for each in described(*frames)[0].differences] == ["s0"]
    assert [each.site for each in described(*frames[:2])[0].differences] == ["s0", "s1"]
    for seed in range(10):
        assert not described(frames[1], clinic(6, seed))[0].differences


def test_the_intervals_of_noisy_summaries_cover_the_truth_and_raise_no_alarm():
    frames, rng, covered = [clinic(400, seed) for seed in range(3)], np.random.default_rng(0), []
    counts, pooled = [count_cells(as_records(f), SCHEMA) for f in frames], pd.concat(frames)

    def noisy(exact):
        parts = {
            c.name: np.add.reduceat(exact[c.name], [*noisy_ranges(c), c.cells])
            for c in described_columns(SCHEMA)
        }
        histograms = [
            Histogram(column=n, counts=rng.normal(p, 12).tolist()) for n, p in parts.items()
        ]
        return Summary(noise=12, histograms=histograms, settings=SETTINGS)

    for _ in range(25):
        found = Description.of({str(n): noisy(each) for n, each in enumerate(counts)}, SCHEMA)
        covered.append(holds(found.columns[0].overall.median, pooled["age"].median()))
        for name, share in pooled["diagnosis"].value_counts(normalize=True).items():
            covered.append(holds(ours := found.outcome.overall.shares[name], share))
            assert ours.high - ours.low < 0.1
        assert not found.outcome.overall.missing.high
        assert abs(found.people - 1200) < 100
        assert not found.differences
    assert np.mean(covered) >= 0.93
