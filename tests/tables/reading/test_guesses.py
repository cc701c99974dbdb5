"""A draft's guesses fit the values, and each comes with the way to overrule it."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from inpp.storage.errors import InputError
from inpp.tables import NumericColumn
from inpp.tables.reading import InferOptions, infer_schema, read_records, read_table
from inpp.tables.reading.flags import options_of
from tests.support.tables import as_records, infer, save

ROWS = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"age": RNG.integers(20, 90, ROWS), "y": ["ill", "well"] * (ROWS // 2)})


def repeated(*cells):
    return np.resize(np.array(cells, object), ROWS)


def amounts(low, high):
    return np.random.default_rng(high).integers(low, high, ROWS)


@pytest.fixture
def draft(tmp_path):
    """The columns other than `age` by name, and all the notes."""

    def drafting(flags=None, told=None, **columns):
        path = save(BASE.assign(**columns), tmp_path / "t.csv")
        schema, notes = infer(path, "y", reading=options_of(flags or {}), **told or {})
        return {column.name: column for column in schema.columns[1:]}, " ".join(notes)

    return drafting


@pytest.mark.parametrize("tick", ["Yes", "x", "1", "Checked", "asthma", "present", "+", "-1"])
def test_a_box_that_is_ticked_or_empty_has_two_categories(draft, tmp_path, tick):
    columns, notes = draft(asthma=repeated(tick, "", ""))
    assert columns["asthma"].categories == ("No", "Yes")
    assert "--missing asthma=" in notes
    boxes = read_records(tmp_path / "t.csv", infer(tmp_path / "t.csv", "y")[0]).boxes
    assert boxes.lo[:3, 1:].tolist() == [[0, 1], [1, 0], [1, 0]]
    assert draft({"missing": "asthma="}, asthma=repeated(tick, ""))[0]["asthma"].cells == 1


def test_several_ticks_are_one_and_any_lone_word_beside_empty_cells_is_kept(draft):
    columns, _ = draft(box=repeated("x", "", "Yes", "", "✓"), drug=repeated("Aspirin", ""))
    assert columns["box"].codes == {"": "No", "x": "Yes", "✓": "Yes"}
    assert (columns["drug"].categories, columns["drug"].codes) == (
        ("(empty)", "Aspirin"),
        {"": "(empty)"},
    )


def test_numbers_that_stand_for_missing_are_named(draft):
    cells = np.r_[amounts(90, 180)[:-14], [-9] * 8, [999] * 6]
    assert "--missing pressure=-9 --missing pressure=999" in draft(pressure=cells)[1]
    columns, notes = draft({"missing": [-9, 999]}, pressure=cells)
    assert 80 <= columns["pressure"].grid[0] < columns["pressure"].grid[-1] <= 201
    assert "--missing" not in notes
    assert "--missing pressure=999" in draft(pressure=np.r_[amounts(90, 180)[1:], 999])[1]
    assert "only one number in 'cholesterol'" in draft(cholesterol=0)[1]


def test_a_draft_keeps_the_codes_for_missing_that_cannot_be_values(draft):
    flags = {"missing": [-9, 99, "UNK"]}
    columns, _ = draft(flags, pulse=amounts(50, 150), ward=repeated("east", "west", "UNK"))
    assert columns["pulse"].missing == ("-9", "UNK")
    assert columns["ward"].missing == ("-9", "99", "UNK")


@pytest.mark.parametrize(("classes", "code"), [((0, 1), 9), ((1, 2), -9), (("a", "b"), "unknown")])
def test_a_class_that_may_stand_for_a_missing_label_is_named(draft, classes, code):
    assert f"--missing y={code}." in draft(y=repeated(*classes * 4, code))[1]


@pytest.mark.parametrize("spell", ["{}", "{} mmol/L", "{}%", "2024-03-{:.0f}"])
def test_a_label_is_a_measurement_however_it_is_written(draft, spell):
    with pytest.raises(InputError, match=r"looks like a measurement.*--measured"):
        draft(y=[spell.format(n + 0.4) for n in np.r_[repeated(*range(10, 26))[1:], 28]])


def draft_of_sites(folder, **columns):
    """Each column has the cells of each site."""
    sites = [
        dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
    ]
    paths = [save(BASE.assign(**own), folder / f"{n}.csv") for n, own in enumerate(sites)]
    schema, notes = infer_schema([read_table(path, ["y"]) for path in paths], InferOptions("y"))
    return schema, " ".join(notes), paths


def test_tables_that_are_drafted_together_agree_on_yes_and_no(tmp_path):
    answers = [
        repeated("No", "Yes"),
        repeated("F", "T"),
        repeated(0, 1),
        repeated("FALSCH", "WAHR"),
    ]
    schema, _, paths = draft_of_sites(tmp_path, smoker=answers, y=answers)
    assert schema.classes == schema.columns[1].categories == ("No", "Yes")
    for records in (read_records(path, schema) for path in paths):
        assert records.boxes.lo[:2, 1:].tolist() == [[1, 0], [0, 1]]
        assert records.labels.codes[:2].tolist() == [0, 1]


def test_tables_that_are_drafted_together_do_not_disagree_silently(tmp_path):
    _, notes, _ = draft_of_sites(
        tmp_path,
        sex=[repeated("M", "F"), repeated("Male", "Female")],
        y=[repeated("ill", "well"), repeated("sick", "fit")],
        crea=[amounts(60, 160) / 100, amounts(50, 140)],
        pulse=[amounts(50, 100), amounts(80, 140)],
    )
    assert notes.count("share no category") == 2
    assert "--map-value sex:F=Female --map-value sex:M=Male" in notes
    assert "In 'crea', the ranges" in notes
    assert "'pulse'" not in notes


def test_letters_that_are_no_answers_stay_apart(draft):
    columns, notes = draft(tissue=repeated("N", "T", "F"), side=repeated("No", "N", "S", "Y"))
    assert [column.cells for column in columns.values()] == [3, 4]
    assert not notes


@pytest.mark.parametrize(
    ("one", "other", "named"),
    [("{} mg/dL", "{} umol/L", "mg/dL and umol/L"), ("{}%", "0.{}", "% and fractions of 1")],
)
def test_a_column_in_two_units_stops_a_draft(draft, one, other, named):
    cells = [(one, other)[at % 2].format(n) for at, n in enumerate(amounts(20, 90))]
    with pytest.raises(InputError, match=f"in several units: {named}"):
        draft(found=cells)


def test_a_unit_in_the_header_settles_a_column_in_two_units(draft):
    flags = {"map_column": "crea=crea (mg/dL)", "scale": "crea=1/88.4"}
    column = draft(flags, crea=repeated("1 mg/dL", "176.8 umol/L"))[0]["crea (mg/dL)"]
    assert column.grid == (1, 2, 3)
    assert "'crea_unit' holds several units" in draft(crea_unit=repeated("mg/dL", "µmol/L"))[1]


def test_the_schema_keeps_a_unit_unless_it_was_converted(draft, tmp_path):
    cells = [f"{n} µmol/L" for n in amounts(50, 140)]
    assert draft({"scale": "crea=1/88.4"}, crea=cells)[0]["crea"].unit == ""
    assert draft(**{"crea (µmol/L)": cells})[0]["crea (µmol/L)"].unit == ""
    assert draft(crea=cells)[0]["crea"].unit == "\u03bcmol/L"
    other = save(BASE.assign(crea="1.2 mg/dL"), tmp_path / "other.csv")
    tables = [read_table(path, ["y"]) for path in (tmp_path / "t.csv", other)]
    with pytest.raises(InputError, match=r"--scale crea=88\.4"):
        infer_schema(tables, InferOptions("y"))


def test_na_is_counted_and_can_be_kept(draft):
    cells = repeated("NA", "EU", "APAC")
    columns, notes = draft(region=cells)
    assert columns["region"].categories == ("APAC", "EU")
    assert "40 cells of 'NA' in 'region'" in notes
    assert "--map-value region:NA=NA" in notes
    assert "NA" in draft({"map_value": "region:NA=NA"}, region=cells)[0]["region"].categories


@pytest.mark.parametrize(
    ("name", "cells", "ordered"),
    [
        ("cause", ("003.0", "410.1", "410.10", "V45.1"), False),
        ("icd9", ("250.01", "428.0"), False),
        ("cause", ("250.00", "401.9", "486"), False),
        ("zip", ("10001", "90210"), False),
        ("reflex", ("1", "1+", "2", "2+", "3"), True),
        ("strength", ("3", "4-", "4", "4+", "5"), True),
        ("urine", ("neg", "trace", "1+", "2+", "3+"), True),
        ("urine", ("0", "1+", "2+"), True),
        ("urine", ("-", "+", "++"), True),
        ("stage", ("1", "2a", "3a", "4a"), False),
        ("titre", ("1:10", "1:20", "1:40"), False),
    ],
)
def test_codes_and_grades_are_categories(draft, name, cells, ordered):
    column = draft(**{name: repeated(*cells)})[0][name]
    assert (column.categories, column.ordered) == (cells, ordered)


def test_amounts_that_only_look_like_codes_or_grades_stay_numbers(draft):
    padded = [f"{n / 10:05.1f}" for n in amounts(350, 1200)]
    columns, notes = draft(
        weight=padded,
        children=repeated(0, 1, 2, "3+"),
        dose=repeated("01", "02"),
        flags={"scale": "dose=1"},
    )
    assert [isinstance(column, NumericColumn) for column in columns.values()] == [True] * 3
    assert "few whole numbers in 'children' as amounts" in notes
    assert "--category children" in notes


def test_min_and_max_are_one_range_only_if_they_fit_and_until_kept_apart(draft):
    pair = {"pulse_min": amounts(50, 80), "pulse_max": amounts(90, 150)}
    columns, notes = draft(**pair)
    assert list(columns) == ["pulse"]
    assert "--keep pulse_min" in notes
    assert list(draft(told={"keep": ["pulse_min"]}, **pair)[0]) == list(pair)
    assert len(draft(walk_min=amounts(5, 90), walk_max=amounts(2, 12))[0]) == 2


def test_a_name_alone_makes_no_identifier_and_a_range_alone_no_date(draft):
    kept = {
        "phone_minutes": amounts(5, 400),
        "nhs_wait_days": amounts(1, 300),
        "sales_to_date": amounts(11_000, 50_000),
        "id_score": amounts(0, 999) / 100,
        "salary": amounts(44_000, 47_000),
        "start_weight": amounts(37_000, 39_000),
        "phone_cost": amounts(200_000, 900_000),
        "revenue": amounts(20_000_000, 90_000_000),
        "platelets": amounts(37_000, 40_000),
    }
    left = {
        "phone": amounts(2_000_000, 9_000_000),
        "bed_id": amounts(1, 90),
        "birth_date": amounts(15_000, 38_000),
        "admitted": amounts(38_000, 40_001),
        "seen": amounts(45_000, 45_020),
        "total_id": amounts(1, 95),
        "bp": [f"{n}/{n - 40}" for n in range(100, 100 + ROWS)],
    }
    columns, notes = draft(**kept, **left)
    assert list(columns) == list(kept)
    assert "'bp': each cell holds two numbers" in notes


@pytest.mark.parametrize(
    "cells",
    [
        np.r_[["NEG"] * 80, amounts(50, 900)[:40]],
        repeated(*range(11), "UNK"),
        repeated(1, 2, 3, 4, "not done"),
    ],
)
def test_words_among_numbers_stop_a_draft_with_the_ways_to_explain_them(draft, cells):
    with pytest.raises(InputError, match=r"words and numbers are mixed.*--missing.*--map-value"):
        draft(found=cells)
    flags = {"missing": ["UNK", "Not done"], "map_value": "found:NEG=0"}
    assert draft(flags, found=cells)[0]["found"].kind == "integer"


def test_only_the_usual_words_for_a_gap_are_quoted(draft):
    words = repeated("UNK", "NASK", "NEG", "POS", "trace", "TNTC", "haemolysed")[:70]
    with pytest.raises(InputError, match="--missing found=NASK --missing found=UNK for") as refusal:
        draft(found=np.r_[words, amounts(50, 900)[70:]])
    assert "POS" not in str(refusal.value)


def test_a_scale_that_ends_in_a_word_is_categories_with_a_note(draft):
    columns, notes = draft(doors=repeated(2, 3, 4, "more"))
    assert columns["doors"].categories == ("2", "3", "4", "more")
    assert "--map-value doors:WORD=0" in notes
    assert not draft(school=repeated("9th", "11th", "college", "degree", "none"))[1]


@pytest.mark.parametrize(("title", "count"), [("", 2), ("A survey\n\n", 4)])
def test_further_header_rows_are_named_with_the_number_to_skip(tmp_path, title, count):
    header, body = BASE.to_csv(index=False).split("\n", 1)
    (path := tmp_path / "t").write_text(f"{title}{header}\nHow old?,How are you?\nQ1,Q2\n{body}")
    schema = infer(path, "y", reading=options_of({"skip_rows": count}))[0]
    assert len(read_records(path, schema, options_of({"skip_rows": count}))) == ROWS
    assert len(read_records(path, schema)) == ROWS  # a draft's schema leaves out their odd classes
    by_hand = schema.model_copy(update={"drafted": None})
    for reading in (lambda: infer(path, "y"), lambda: read_records(path, by_hand)):
        with pytest.raises(InputError, match=f"rows {count}, {count + 1}: .*--skip-rows {count}"):
            reading()


def test_skipping_only_the_titles_loses_no_record(tmp_path):
    (path := tmp_path / "t").write_text("y,by age\n\n" + BASE.to_csv(index=False))
    assert len(read_table(path, ["y"], options_of({"skip_rows": 2}))) == ROWS


def test_drop_takes_every_column_of_a_repeated_name(tmp_path):
    path = save(
        BASE.assign(a="done", b="open").set_axis([*BASE, "OK?", "OK?"], axis=1), tmp_path / "t"
    )
    with pytest.raises(InputError, match=r"both named 'OK\?'.*--drop"):
        infer(path, "y")
    assert infer(path, "y", drop=["OK?"])[0].names == ["age"]


def test_numbers_too_small_to_compute_with_never_reach_a_model(draft, tmp_path):
    cells = amounts(-90, 90) * 1e-320
    columns, notes = draft(trace=cells, empty="")
    assert not columns
    assert "'trace': its numbers are too small" in notes
    assert "'empty': it is empty. If it holds formulas" in notes
    schema = infer(tmp_path / "t.csv", "y")[0]
    by_hand = NumericColumn(name="trace", kind="number", grid=(-1e-318, 0, 1e-318))
    with pytest.raises(InputError, match="too narrow to compute with"):
        as_records(BASE.assign(trace=cells), schema.model_copy(update={"columns": (by_hand,)}))


def test_a_code_page_is_offered_and_then_obeyed(tmp_path):
    path = save(BASE.assign(town=repeated("Łódź", "Brno")), tmp_path / "t", encoding="cp1250")
    assert "--encoding cp1250" in infer(path, "y")[1][0]
    schema, notes = infer(path, "y", reading=options_of({"encoding": "windows-1250"}))
    assert (schema.columns[1].categories, notes) == (("Brno", "Łódź"), [])


def test_an_advised_option_reaches_the_command_whole_and_runs_nothing(draft):
    name = "mother's $(echo ward) `echo id`"
    notes = draft(**{name: repeated(1, 2, 3)})[1]
    advised = notes[notes.index("--category") :].removesuffix(".")
    shell = subprocess.run(
        ["sh", "-c", f"printf '%s\\n' {advised}"], capture_output=True, text=True
    )
    assert shell.stdout.splitlines() == ["--category", name]
