import numpy as np
import pandas as pd
import pytest

from inpp.disclosures.summaries import wording as words
from inpp.disclosures.summaries.owner.layout import SummaryLayout
from inpp.disclosures.summaries.owner.splits import split_by_outcome
from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.summaries.wording import overall_grid
from inpp.privacy.policy import Policy
from inpp.privacy.small_cells import histogram, histograms_of
from inpp.tables import NumericColumn, Schema
from inpp.tables.answers import Summary, described_columns
from inpp.tables.coarse_grid import coarse_grid, declared_grid
from inpp.tables.grid import infer_grid
from tests.support.tables import as_records, clinic, clinic_schema

SCHEMA, SETTINGS = clinic_schema(), Policy().disclosed([], by_person=False)
NUMBERS = ("age", "temperature (C)", "weight")
QUARTILES = {"first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75}


def summary_of(records, schema=SCHEMA, noise=0, rng=None, by_outcome=False):
    if noise:
        layout = SummaryLayout(schema, [*described_columns(schema)], by_outcome)
        histograms = layout.histograms(rng.normal(layout.count(records), noise))
        summary = Summary(noise=noise, histograms=histograms, settings=SETTINGS)
    else:
        found = histograms_of(records, schema, 5)
        found |= split_by_outcome(found, records, schema, 5) if by_outcome else {}
        summary = Summary(k=5, people=len(records), histograms=found.values(), settings=SETTINGS)
    assert summary.fits(schema)
    return summary


def described(*frames, schema=SCHEMA, **options):
    summaries = {
        f"s{n}": summary_of(as_records(frame, schema), schema, **options)
        for n, frame in enumerate(frames)
    }
    found = Description.of(summaries, schema)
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
            ours = getattr(columns[column.name].overall, figure)
            assert holds(ours, pooled[column.name].quantile(share))
            assert np.ptp(np.digitize([ours.low, ours.high], column.grid, right=True)) <= 3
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
    found, _ = described(clinic(50).assign(weight=41))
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


@pytest.mark.parametrize("by_outcome", [False, True])
def test_the_intervals_of_noisy_summaries_cover_the_truth_and_raise_no_alarm(by_outcome):
    frames, rng, covered = [clinic(400, seed) for seed in range(3)], np.random.default_rng(0), []
    records, pooled = [as_records(frame) for frame in frames], pd.concat(frames)
    for _ in range(20):
        summaries = (summary_of(each, SCHEMA, 12, rng, by_outcome) for each in records)
        found = Description.of(dict(zip("abc", summaries, strict=True)), SCHEMA)
        covered.append(holds(found.columns[0].overall.median, pooled["age"].median()))
        for name, own in pooled.groupby("diagnosis"):
            covered.append(holds(ours := found.outcome.overall.shares[name], len(own) / 1200))
            assert ours.high - ours.low < 0.1
            if by_outcome:
                age, ward = (found.columns[SCHEMA.names.index(n)] for n in ("age", "ward"))
                covered.append(holds(age.by_outcome[name].median, own["age"].median()))
                covered.append(holds(ward.by_outcome[name].counts["east"], sum(own.ward == "east")))
        assert not found.outcome.overall.missing.high
        assert abs(found.people - 1200) < 4 * 3**0.5 * found.sites[0].people_error < 150
        assert not found.differences
    assert np.mean(covered) >= 0.9


def test_every_figure_by_outcome_holds_that_of_pandas_and_a_large_sites_are_exact():
    frames = [clinic(rows, rows) for rows in (25, 40, 61, 150, 900)]
    frames[1].loc[:1, ["weight", "ward"]] = np.nan
    frames[2].loc[:30, "age"] = np.nan
    for some in ([frames[-1]], *([frame] for frame in frames[1:4]), frames):
        found, columns = described(*some, by_outcome=True)
        split = [frame for frame, site in zip(some, found.sites, strict=True) if site.is_split]
        for outcome, own in pd.concat(split).groupby("diagnosis"):
            for name in (*NUMBERS, "ward"):
                figures, values = columns[name].by_outcome[outcome], own[name]
                assert figures.people == len(own)
                assert holds(figures.missing, values.isna().mean())
                for figure, share in QUARTILES.items():
                    if getattr(figures, figure):
                        assert holds(getattr(figures, figure), values.quantile(share))
                for category, count in (figures.counts or {}).items():
                    assert holds(count, (values == category).sum())
    grid = overall_grid(described(frames[-1], by_outcome=True)[0])
    (east,) = (row for row in grid.rows if row[1] == "east")
    expected = pd.crosstab(frames[-1]["ward"], frames[-1]["diagnosis"]).loc["east"]
    assert grid.headers[3:6] == [f"diagnosis: {name}" for name in expected.index]
    assert [cell.value for cell in east[3:6]] == [str(count) for count in expected]


def tied(rows, seed):
    """Most never smoked, and the laboratory reports no filtration above 90."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "packs": np.where(rng.random(rows) < 0.62, 0, rng.gamma(2, 12, rows).round(1)),
            "egfr": np.minimum(rng.normal(95, 22, rows).round(1), 90).clip(5),
            "died": rng.choice(["no", "yes"], rows),
        }
    )


GRIDS = {
    "coarse": lambda values: coarse_grid(values, None, (11, 11), integer=False),
    "fine": lambda values: infer_grid(values, integer=False, k=5),
    "imported": lambda values: declared_grid(0, 200, integer=False),
    "imported, to the ceiling": lambda values: declared_grid(0, float(values.max()), integer=False),
}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("noise", [0, 8])
def test_a_median_among_ties_is_their_value_or_their_cell_and_never_a_guess(grid, noise):
    frames = [tied(300, seed) for seed in range(3)]
    pooled, names = pd.concat(frames), ("packs", "egfr")
    columns = [
        NumericColumn(name=name, kind="number", grid=GRIDS[grid](pooled[name].to_numpy()))
        for name in names
    ]
    schema = Schema(label="died", classes=("no", "yes"), columns=columns)
    found, ours = described(*frames, schema=schema, noise=noise, rng=np.random.default_rng(0))
    assert (pooled["packs"].median(), pooled["egfr"].median()) == (0, 90)
    for column in columns:
        for figure, share in QUARTILES.items():
            quartile = getattr(ours[column.name].overall, figure)
            assert holds(quartile, truth := pooled[column.name].quantile(share))
            assert quartile.value in (None, truth)
            assert {quartile.low, quartile.high} <= {*column.grid}
    assert ours["packs"].overall.median.value == 0
    if 90 in columns[1].grid[-1 if noise else 0 :]:
        assert ours["egfr"].overall.third_quartile.value == 90
        assert ours["egfr"].overall.median.value == 90 or noise
    assert [row[2].value for row in overall_grid(found).rows if row[0] == "packs"] == ["0"]
    lines = words.description_csv(found).replace('"', "").splitlines()
    assert "packs,,median,,0,0,0" in lines
    (people,) = (line for line in lines if line.startswith("packs,,people,"))
    assert people.endswith(",," if noise else ",900,900,900")


def hospitals():
    """The outcome runs from 36% to 93%, and the third lacks every weight."""
    frames = []
    for seed, (rows, rate) in enumerate([(303, 0.46), (294, 0.36), (123, 0.93), (200, 0.75)]):
        frame = clinic(rows, seed, classes=("flu", "well"))
        frames.append(frame.assign(diagnosis=np.where(frame.index < rate * rows, "flu", "well")))
    frames[2]["weight"] = np.nan
    return frames


@pytest.mark.parametrize("noise", [0, 17])
def test_a_lost_column_and_the_ends_of_the_outcomes_range_are_named(noise):
    schema = SCHEMA.model_copy(update={"classes": ("flu", "well")})
    found, _ = described(*hospitals(), schema=schema, noise=noise, rng=np.random.default_rng(0))
    assert {(each.site, each.column) for each in found.differences} == {
        *(("s2", "weight"), ("s2", "diagnosis"), ("s1", "diagnosis"))
    }
    assert bool(found.unsure) == bool(noise)


def test_a_check_that_noise_makes_too_weak_says_so():
    found, _ = described(clinic(60), clinic(60, 1), noise=20, rng=np.random.default_rng(0))
    assert "cannot be ruled out" in words.describe_differences(found)
    assert "too weak to tell at s0, s1" in words.describe_unsure(found)
    found, _ = described(clinic(400), clinic(400, 1))
    assert "No site differs sharply" in words.describe_differences(found)
    assert not words.describe_unsure(found)
