"""A time to an event or a measurement, as people really save it: the right reading, or a stop."""

import numpy as np
import pandas as pd
import pytest

from inpp.disclosures.tallies.owner.assessment import size_warnings
from inpp.storage.errors import InputError
from inpp.study.trial.inputs import prepare
from inpp.tables import Schema
from inpp.tables.guarantee import Guarantee
from inpp.tables.merge.drafts import merge_drafts
from inpp.tables.reading import InferOptions, ReadOptions, bind, read_table
from inpp.tables.reading.axis_options import AxisOptions
from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema
from tests.support.outcomes import MEASUREMENTS, TIMES, followed
from tests.support.processes import invoke_json
from tests.support.tables import infer, save

CLEAN = followed(600, apart=0).drop(columns=["dose", "patient"])
FIRST = CLEAN["site"] == 0
DAYS_A_MONTH = 30.4375
DICTIONARY = (
    "name,type,min,max,values\nage,number,18,110,\ndied,category,,,0|1\n"
    "months,number,0,{longest},\ndose,number,200,800,\n"
)


@pytest.fixture
def simulated(tmp_path):
    """Reads a table as `simulate` does, and gives the schema and everyone's outcomes in order."""

    def read(frame, label="died", reading=None, **axis):
        axis = AxisOptions(**{"time": "months"} | axis)
        options = InferOptions(label, reading=reading or ReadOptions(), seed=0, axis=axis)
        found = prepare([save(frame, tmp_path / "all.csv")], options, owner_column="site")
        return found.schema, [own.observed for own in found.owners.values()]

    return read


@pytest.fixture
def at_a_site(tmp_path):
    """Reads a table as an owner with a budget does."""

    def read(frame, schema=TIMES, **reading):
        options, path = ReadOptions(**reading), save(frame, tmp_path / "site.csv")
        return bind(read_table(path, schema, options, row_by_row=True), schema, options)

    return read


def check_outcomes(observed, frame=CLEAN, factor=1):
    for own, (_, rows) in zip(observed, frame.groupby("site"), strict=True):
        assert own.values == pytest.approx(factor * rows["months"].to_numpy())
        assert own.is_event.tolist() == (rows["died"] == 1).tolist()


def changed(column, rows, value):
    return CLEAN.assign(**{column: CLEAN[column].astype(object).mask(rows, value)})


def with_dates(form="%Y-%m-%d"):
    start = pd.Timestamp("2019-01-01") + pd.to_timedelta(CLEAN.index % 700, "D")
    end = start + pd.to_timedelta((10 * CLEAN["months"]).round().to_numpy(), "D")
    dates = {"enrolled": start.strftime(form), "last_seen": end.strftime(form)}
    return CLEAN.drop(columns="months").assign(**dates)


def test_a_censored_patient_rules_out_the_ranges_that_they_mostly_outlived(at_a_site):
    rows = CLEAN[:6].assign(months=[4, 4.9, 5.1, 0.5, 12, 30], died=[1, 0, 0, 0, 0, 1])
    possible = ~at_a_site(rows).labels.ruled_out
    assert TIMES.classes == ("0 to 2", "2 to 4", "4 to 6", "6 to 9", "9 to 12", "later")
    spelled = ["".join(map(str, row.astype(int))) for row in possible]
    assert spelled == ["010000", "001111", "000111", "111111", "000001", "000001"]


def test_the_time_is_no_predictor_and_a_fifth_reach_the_horizon(simulated):
    schema, observed = simulated(CLEAN)
    check_outcomes(observed)
    assert schema.names == ["age", "ward"]
    assert 0.2 <= (CLEAN["months"] >= schema.time.horizon).mean() < 0.4


@pytest.mark.parametrize(
    ("censored", "event", "positive"),
    [(1, 2, "2"), (2, 1, "1"), ("Alive", "Dead", None), ("no", "yes", None), (False, True, None)],
)
def test_any_two_codes_give_the_same_events(simulated, censored, event, positive):
    frame = CLEAN.assign(died=CLEAN["died"].map({0: censored, 1: event}))
    check_outcomes(simulated(frame, positive=positive)[1])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d 08:30:00"])
def test_two_dates_give_days_and_stay_out_of_the_schema(simulated, form):
    schema, observed = simulated(with_dates(form), time="last_seen", since="enrolled")
    check_outcomes(observed, factor=10)
    assert (schema.names, schema.time.column.unit) == (["age", "ward"], "days")
    assert "2019" not in schema.model_dump_json()


DATES = {"time": "last_seen", "since": "enrolled"}
SWAPPED_DATES = {"time": "enrolled", "since": "last_seen"}
STOPS = {
    "negative": (changed("months", CLEAN.index == 7, -2), {}, "row 9.*cannot be negative"),
    "missing": (changed("months", CLEAN["died"] == 0, ""), {}, "have a missing time"),
    "code": (changed("months", CLEAN.index % 20 == 0, 999), {}, "--missing months=999"),
    "bound": (changed("months", CLEAN.index == 7, ">12"), {}, "must be one number"),
    "1 and 2": (CLEAN.assign(died=CLEAN["died"] + 1), {}, "Name the event with --positive"),
    "1 and 2 at one site": (changed("died", FIRST, CLEAN["died"] + 1), {}, "code it differently"),
    "named for censoring": (
        CLEAN.rename(columns={"died": "censored"}),
        {"label": "censored"},
        "Name the event with --positive",
    ),
    "days at one site": (
        changed("months", FIRST, CLEAN["months"] * DAYS_A_MONTH),
        {},
        "days at one site and months at another",
    ),
    "no events": (CLEAN.assign(died=0), {}, "there are no events"),
    "none so early": (CLEAN.assign(months=CLEAN["months"] + 5), {"horizon": 4}, "no events by"),
    "far horizon": (CLEAN, {"horizon": 60}, "horizon, 60, is beyond the follow-up"),
    "one date": (with_dates(), {"time": "last_seen"}, "--since"),
    "two readings": (with_dates("%d/%m/%Y"), DATES, "may be in March or in April"),
    "end before start": (with_dates(), SWAPPED_DATES, "it is before 'last_seen'"),
}


@pytest.mark.parametrize("case", STOPS)
def test_a_simulation_stops_with_the_cause(simulated, case):
    frame, options, cause = STOPS[case]
    with pytest.raises(InputError, match=cause):
        simulated(frame, **options)


def test_a_few_missing_times_are_left_out_and_a_named_code_is_missing(simulated):
    is_lost, reading = CLEAN.index % 100 == 0, ReadOptions(missing={"months": ("-9",)})
    for cell in ("", "-9"):
        observed = simulated(changed("months", is_lost, cell), reading=reading)[1]
        check_outcomes(observed, CLEAN[~is_lost])


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (changed("months", CLEAN.index % 5 == 0, -1), "cannot be negative"),
        (changed("months", CLEAN["died"] == 0, ""), "have a missing time"),
        (CLEAN.assign(died=CLEAN["died"] + 1), "--map-class"),
        (CLEAN.assign(months=CLEAN["months"] * DAYS_A_MONTH), "far longer"),
        (CLEAN.assign(months=CLEAN["months"] / 12), "far shorter"),
        (CLEAN.assign(months=CLEAN["months"] / 3), "horizon, 12, is beyond the follow-up"),
    ],
    ids=["negative", "missing", "1 and 2", "days", "years", "far horizon"],
)
def test_a_site_that_differs_from_the_study_does_not_fit(at_a_site, frame, cause):
    assert cause in " ".join(map(str, at_a_site(frame).misfits))


def test_the_advice_mends_a_sites_unit_and_codes(at_a_site):
    frame = CLEAN.assign(months=CLEAN["months"] * DAYS_A_MONTH, died=CLEAN["died"] + 1)
    found = at_a_site(frame, scale={"months": (0.032854, 0)}, class_map={"1": "0", "2": "1"})
    assert not found.misfits
    assert found.observed.values == pytest.approx(CLEAN["months"].to_numpy(), rel=1e-4)
    assert found.observed.is_event.tolist() == (CLEAN["died"] == 1).tolist()


def test_under_a_budget_one_bad_time_loses_only_its_row(at_a_site):
    found = at_a_site(changed("months", CLEAN.index == 7, -2))
    assert (len(found), found.misfits) == (len(CLEAN) - 1, ())
    assert "without a time" in " ".join(found.notes)


def test_a_study_that_ends_long_after_its_events_fits(at_a_site):
    early = CLEAN.assign(months=np.where(CLEAN.index % 3, CLEAN["months"] / 25, 12))
    assert not at_a_site(early.assign(died=(early["months"] < 12).astype(int))).misfits


def test_drafts_in_two_units_are_not_merged(tmp_path):
    def draft(factor):
        path = save(CLEAN.assign(months=CLEAN["months"] * factor), tmp_path / "own.csv")
        return infer(path, "died", drop=["site"], axis=AxisOptions(time="months"))[0]

    with pytest.raises(InputError, match="different units"):
        merge_drafts({"north": draft(1), "south": draft(DAYS_A_MONTH)})
    drafts = {"north": draft(1), "south": draft(2)}
    assert merge_drafts(drafts).schema.time == drafts["north"].time


def test_a_label_or_a_predictor_of_the_wrong_kind_gets_the_option_that_fits(tmp_path):
    path = save(followed(600).rename(columns={"months": "followup_months"}), tmp_path / "t.csv")
    with pytest.raises(InputError, match="--measured"):
        infer(path, "dose")
    schema, notes = infer(path, "died")
    assert "followup_months" not in schema.names
    assert "--time followup_months" in " ".join(notes)


def test_a_measurement_is_read_exactly_and_cut_at_round_numbers(tmp_path, at_a_site):
    frame, out = followed(600)[["age", "ward", "dose"]], tmp_path / "schema.toml"
    table = save(frame, tmp_path / "t.csv")
    invoke_json("schema", "infer", table, "--label=dose", "--measured", f"--out={out}")
    schema = Schema.load(out)
    assert not (schema.measured.edges % 10).any()
    assert frame["dose"].between(*schema.measured.edges[[0, -1]]).mean() > 0.95
    assert at_a_site(frame, schema).observed.values.tolist() == frame["dose"].tolist()
    other_unit = at_a_site(frame.assign(dose=frame["dose"] * 1_000), MEASUREMENTS)
    assert [each.column for each in other_unit.misfits] == ["dose"]


def test_whole_numbers_lie_in_the_middle_of_their_ranges_and_part_at_their_quartiles(tmp_path):
    def draft(shift):
        points = np.random.default_rng(0).geometric(0.3, len(CLEAN)) + shift
        path = save(CLEAN[["age"]].assign(points=points), tmp_path / "t.csv")
        return infer(path, "points", axis=AxisOptions(measured=True))[0], points

    schema, points = draft(0)
    axis, common = schema.measured, points[points < 8]
    assert axis.middles[axis.ranges_of(common)].tolist() == common.tolist()
    assert axis.usual == pytest.approx(np.quantile(points, [0.25, 0.75]), abs=0.5)
    merged = merge_drafts({"north": schema, "south": draft(2)[0]}).schema.measured
    assert (merged.edges[0], merged.usual[0]) == (0.5, axis.usual[0] + 1)


def test_a_dictionary_needs_a_horizon_and_its_range_allows_a_long_follow_up(tmp_path, at_a_site):
    def imported(longest, **axis):
        (path := tmp_path / "dictionary.csv").write_text(DICTIONARY.format(longest=longest))
        wanted = ImportOptions("died", drop=["dose"], axis=AxisOptions(time="months", **axis))
        return import_schema(path, wanted)

    with pytest.raises(InputError, match="--horizon"):
        imported(36)
    assert not at_a_site(CLEAN, imported(36, horizon=1)[0]).misfits
    schema, notes = imported("", horizon=1)
    assert "--range months=0:LONGEST" in " ".join(notes)
    assert "far longer" in str(at_a_site(CLEAN, schema).misfits[0])


def test_a_measurements_range_that_is_far_too_wide_is_named_before_anything_is_spent(
    tmp_path, at_a_site
):
    (path := tmp_path / "dictionary.csv").write_text(DICTIONARY.format(longest=36))

    def warnings(**ranges):
        wanted = ImportOptions("dose", drop=["months"], axis=AxisOptions(measured=True), **ranges)
        schema = import_schema(path, wanted)[0]
        return " ".join(size_warnings(at_a_site(followed(600), schema), schema, Guarantee.of(3)))

    assert "one side" not in warnings()
    assert "one side" in warnings(ranges=["dose=0:2000"])
