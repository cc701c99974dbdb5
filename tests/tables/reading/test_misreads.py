"""Ordinary tables that are easily misread: each gives the right value, or stops with the fix."""

import re

import numpy as np
import pandas as pd
import pytest

from inpp.storage.errors import InputError
from inpp.study.trial.inputs import prepare
from inpp.study.trial.people import hold_out_together
from inpp.tables import NumericColumn, Schema
from inpp.tables.reading import InferOptions, ReadOptions, bind, read_records, read_table
from inpp.tables.reading.checks.files import check_file
from inpp.tables.reading.checks.missing import likely_missing
from inpp.tables.reading.flags import options_of
from tests.support.advice import options_in
from tests.support.tables import infer, save

ROWS = 200
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"weight": RNG.normal(80, 12, ROWS).round(1), "y": [0, 1] * (ROWS // 2)})
DRAFTS = pytest.mark.parametrize("fine", [False, True])


@pytest.fixture
def draft(tmp_path):
    def drafting(frame, fine=False, **told):
        schema, notes = infer(save(frame, tmp_path / "t.csv"), "y", fine=fine, seed=0, **told)
        return schema, " ".join(notes)

    return drafting


@DRAFTS
@pytest.mark.parametrize(
    "codes",
    [range(-99, -94), range(-8, 0), range(991, 996), [555], [-999, -998, 994, 995]],
    ids=str,
)
def test_a_run_of_codes_is_a_misfit_until_it_is_named(draft, tmp_path, fine, codes):
    frame = BASE.assign(weight=np.r_[np.resize(codes, 24), BASE.weight[24:]])
    schema, _ = draft(frame, fine)
    for row_by_row in (False, True):
        (misfit,) = bind(
            read_table(tmp_path / "t.csv", schema, row_by_row=row_by_row), schema
        ).misfits
        assert options_in(misfit.message)[1::2] == [f"weight={code}" for code in codes]
    named = options_of({"missing": options_in(misfit.message)[1::2]})
    assert not read_records(tmp_path / "t.csv", schema, named).misfits


def test_a_cluster_of_measurements_is_a_misfit_that_quotes_none(draft, tmp_path):
    schema, notes = draft(BASE.assign(weight=BASE.weight * np.where(BASE.index < 8, 1000, 1)))
    (misfit,) = check_file(tmp_path / "t.csv", schema).misfits
    assert "--missing" in misfit.message
    assert not re.search(r"\d{4}", misfit.message + notes)


@pytest.mark.parametrize("rows", [30, 300])
def test_long_tails_and_two_peaks_are_no_codes(rows):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        peaks = rng.normal(rng.choice([40, 90], rows), 6)
        for values in (rng.lognormal(3, 1.5, rows), rng.standard_t(2, rows), peaks):
            assert likely_missing(values.round(2)) == []


def test_the_check_says_that_a_typo_is_clipped_and_it_is(tmp_path):
    column = NumericColumn(name="weight", kind="number", range=(20, 250), grid=(20, 80, 250))
    schema = Schema(declared=True, label="y", classes=("0", "1"), columns=(column,))
    path = save(BASE.assign(weight=np.r_[92104, BASE.weight[1:]]), tmp_path / "t.csv")
    assert "clipped 1 value in 'weight'" in check_file(path, schema).notes[0]
    assert read_records(path, schema).boxes.lo[0, 0] == 250


TIMES = np.where(BASE.y, RNG.integers(1, 170, ROWS), RNG.integers(150, 900, ROWS))


@DRAFTS
@pytest.mark.parametrize(
    ("name", "times"),
    [
        *(
            (name, TIMES)
            for name in ("followup_days", "futime", "OS_MONTHS", "time", "daysToDeath")
        ),
        ("Survival time (months)", TIMES),
        ("days_in_study", np.where(BASE.y, TIMES, 180)),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_the_time_to_the_event_is_no_predictor(draft, fine, name, times):
    schema, notes = draft(BASE.assign(**{name: times}), fine)
    assert schema.names == ["weight"]
    assert "pass --time" in notes
    assert {*re.findall(r"--[\w-]+", notes)} == {"--keep", "--time"}
    assert draft(BASE.assign(**{name: times}), fine, keep=[name])[0].names == ["weight", name]


def test_other_times_are_predictors(draft):
    names = "time_to_needle", "days_since_onset", "followup_sbp", "loan_duration", "age_years"
    assert draft(BASE.assign(**dict.fromkeys(names, TIMES)))[0].names == ["weight", *names]


@pytest.mark.parametrize(("rows", "top"), [(400, 100), (20_000, 100), (3_000, 30)])
def test_a_score_is_no_label_however_many_rows_there_are(draft, rows, top):
    rng = np.random.default_rng(0)
    scores = (rng.beta(2, 2, rows) * top).round()
    with pytest.raises(InputError, match="looks like a measurement"):
        draft(pd.DataFrame({"x": rng.random(rows), "y": scores}))


@DRAFTS
@pytest.mark.parametrize(
    ("cells", "is_offered"),
    [
        (pd.date_range("1950-01-01", periods=ROWS, freq="37D").astype(str), False),
        (np.resize(["2024-03-01", "2024-03-08"], ROWS), True),
        ([f"note {n}" for n in range(ROWS)], False),
        (np.arange(ROWS) + 1_000, True),
    ],
    ids=["dates", "two dates", "text", "numbers"],
)
def test_a_way_to_keep_a_column_is_offered_only_if_it_works(draft, fine, cells, is_offered):
    frame = BASE.assign(extra=cells)
    schema, notes = draft(frame, fine)
    assert schema.names == ["weight"]
    assert bool(re.search("--(keep|category)", notes)) == is_offered
    assert ("extra" in draft(frame, fine, keep=["extra"])[0].names) == is_offered


def test_another_columns_points_do_not_make_a_comma_part_thousands(draft, tmp_path):
    frame = BASE.assign(gravity=[f"1,0{n % 30 + 10}" for n in range(ROWS)])
    with pytest.raises(InputError, match=r"column 'gravity'.*--decimal ,"):
        draft(frame)
    told = options_of({"decimal": ","})
    boxes = read_records(tmp_path / "t.csv", draft(frame, reading=told)[0], told).boxes
    assert boxes.lo[0].tolist() == [BASE.weight[0], 1.01]
    counts = draft(BASE.assign(cells=np.resize(["850", "1,020", "1,400"], ROWS)))[0].columns[1]
    assert counts.grid[-1] > 1_400


@DRAFTS
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1,3", "2,4", "2", "1"], "category"),
        (["1,2,5", "2,5", "1"], "category"),
        (["0,5", "1", "1,5", "2,5"], "number"),
        (["1,0", "1,1", "1,3", "2,4"], "number"),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_ticks_joined_by_commas_are_no_decimals(tmp_path, fine, cells, kind, separator):
    path = save(BASE.assign(drugs=np.resize(cells, ROWS)), tmp_path / "t.csv", sep=separator)
    schema, _ = infer(path, "y", fine=fine)
    assert schema.columns[1].kind == kind
    assert not read_records(path, schema).misfits


@pytest.mark.parametrize("row_by_row", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "age\ty\n1\t60\t0\n3\t61\tNA\n",
        '"age","y"\n"a",60,0\n"b",61,NA\n',
        '"age" "y"\n"1" 60 0\n"2" 61 NA\n',
        "age,y\n60,0,\n61,NA,\n",
    ],
)
def test_r_s_row_names_are_left_out(tmp_path, text, row_by_row):
    (tmp_path / "t").write_text(text)
    table = read_table(tmp_path / "t", ["y"], row_by_row=row_by_row)
    assert table.names == ["age", "y"]
    assert [column.to_pylist() for column in table.columns] == [["60", "61"], ["0", "NA"]]


@pytest.mark.parametrize("text", ["id,y,w\n1,0,72,5\n2,0,80,1\n", "age,y\n60,0,7\n60,1,8\n"])
def test_an_extra_cell_that_is_no_row_name_shifts_no_column(tmp_path, text):
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match="one cell more than the header"):
        read_table(tmp_path / "t", ["y"])


def rows_of(records):
    return {*map(tuple, records.boxes.lo.tolist())}


@DRAFTS
def test_copies_stop_a_simulation_or_else_stay_on_one_side_of_each_split(tmp_path, fine):
    people = BASE.assign(height=RNG.normal(170, 9, ROWS).round(2), age=RNG.integers(20, 90, ROWS))
    path = save(pd.concat([people[:150]] * 5), tmp_path / "t.csv")
    options = InferOptions("y", fine=fine, reading=ReadOptions(), seed=0)
    with pytest.raises(InputError, match=r"600 rows are exact copies.*--one-row-per-person"):
        prepare([path], options)

    owners = prepare([path], options, seed=0, one_row_per_person=True).owners
    assert sum(len(rows_of(own)) for own in owners.values()) == 150
    assert sum(own.count_people() for own in owners.values()) == 150
    held = hold_out_together(owners, 5, 0)
    assert not any(rows_of(held.test) & rows_of(own) for own in held.owners.values())
    test = save(people[100:], tmp_path / "test.csv")
    assert len(prepare([path], options, test=test, one_row_per_person=True).test) == 50
