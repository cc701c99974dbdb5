import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema, limits
from inpp.tables.reading import ReadOptions, bind, read_records, read_table
from inpp.tables.writing import release_columns, to_csv
from tests.support.tables import as_records, clinic, clinic_schema, infer, release_of, save

FRAME = clinic(60)
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
PAIR = ["pulse_lo", "pulse_hi"]


def text(frame=FRAME, **options):
    return frame.to_csv(index=False, **options)


def in_one_cell(pattern):
    cells = [pattern.format(int(lo), int(hi)) for lo, hi in FRAME[PAIR].to_numpy()]
    return text(FRAME.drop(columns=PAIR).assign(pulse=cells))


SAVED_AS = {
    "tabs": text(sep="\t"),
    "bars": text(sep="|"),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "a sep= line": "sep=;\n" + text(sep=";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": text(sep="\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": text(FRAME.assign(note="caf\xe9")).encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title rows": "Ward report, by age\nExported for the study,,,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "a trailing separator below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "stray spaces": text(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "other letter case": CLEAN.upper(),
    "reordered and extra columns": text(FRAME.assign(note="a,\n" + "b, " * 9).iloc[:, ::-1]),
    "question marks": text(na_rep="?"),
    "NA": text(na_rep="NA"),
    "min and max": CLEAN.replace("_lo", "_min").replace("_hi", "_max"),
    "brackets": in_one_cell("[{}, {}]"),
    "dashes": in_one_cell("{}-{}"),
    "a final full stop": HEADER + "\n" + BODY.replace("\n", ".\n"),
    "titles with commas": "North, ward 3\nMonday, 3 May\n" + text(sep=";", decimal=","),
    "a padded footer": CLEAN + "Exported by the ward,,,,,,\n",
    "a footer": CLEAN + "\nSource: the ward's own register\n",
}


def read(tmp_path, content, schema, **options):
    (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_records(tmp_path / "t", schema, ReadOptions(**options))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.boxes.lo, expected.boxes.lo)
    np.testing.assert_array_equal(found.boxes.hi, expected.boxes.hi)
    np.testing.assert_array_equal(found.labels.codes, expected.labels.codes)


def small_schema(*columns):
    numbers = NumericColumn(name="x", kind="number", grid=(-1e7, 0, 1e7))
    return Schema(label="y", classes=("a", "b"), columns=(numbers, *columns))


def test_a_clean_file_reads_as_its_values_with_gaps_as_the_whole_domain(schema):
    boxes, grid = as_records(FRAME).boxes, schema.columns[2].grid
    weight = FRAME["weight"].clip(grid[0], grid[-1])
    np.testing.assert_array_equal(boxes.lo[:, 0], FRAME["age"])
    np.testing.assert_array_equal(boxes.hi[:, 3], FRAME["pulse_hi"])
    np.testing.assert_array_equal(boxes.lo[:, 2], weight.fillna(grid[0]))
    np.testing.assert_array_equal(boxes.hi[:, 2], weight.fillna(grid[-1]))


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form, schema, tmp_path):
    assert_same(read(tmp_path, SAVED_AS[form], schema), as_records(FRAME))


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_gives_the_same_grids_however_it_was_saved(form, schema, tmp_path):
    def grids(content):
        read(tmp_path, content, schema)
        return {
            column.name.lower(): column.grid for column, _ in infer(tmp_path / "t")[0].numeric()
        }

    assert grids(SAVED_AS[form]) == grids(CLEAN)


def test_parquet_and_workbooks_read_like_text(schema, tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        pd.DataFrame({"About": ["An export"]}).to_excel(workbook, sheet_name="Notes")
        FRAME.to_excel(workbook, sheet_name="Data", index=False, startrow=2, startcol=1)
    for name in ("t.parquet", "t.xlsx"):
        assert_same(
            read_records(tmp_path / name, schema, ReadOptions(decimal=",")), as_records(FRAME)
        )


def test_a_pandas_index_in_parquet_is_no_feature(schema, tmp_path):
    FRAME.sample(frac=0.7, random_state=0).to_parquet(tmp_path / "t.parquet")
    assert infer(tmp_path / "t.parquet")[0].names == schema.names


def test_a_workbook_with_two_tables_needs_a_sheet(schema, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        FRAME.to_excel(workbook, sheet_name="2023", index=False)
        FRAME[:9].to_excel(workbook, sheet_name="2024", index=False)
    with pytest.raises(InputError, match=r"'2023', '2024'.*--sheet"):
        read_records(tmp_path / "t.xlsx", schema)
    assert len(read_records(tmp_path / "t.xlsx", schema, ReadOptions(sheet="2024"))) == 9


def test_a_file_without_a_header_needs_columns_and_its_first_row_is_not_quoted(schema, tmp_path):
    with pytest.raises(InputError, match="--columns") as refusal:
        read(tmp_path, BODY, schema)
    assert str(FRAME.iloc[0, 1]) not in str(refusal.value)
    assert_same(read(tmp_path, BODY, schema, columns=tuple(FRAME)), as_records(FRAME))
    with pytest.raises(InputError, match="7 columns, but --columns names 6"):
        read(tmp_path, BODY, schema, columns=tuple(FRAME)[1:])


def test_an_owner_can_map_its_own_spellings(schema, tmp_path):
    own = CLEAN.replace("pulse", "Puls").replace("diagnosis", "Befund").replace("flu", "Grippe")
    maps = {"column_map": {"Puls": "pulse", "Befund": "diagnosis"}, "class_map": {"grippe": "flu"}}
    assert_same(read(tmp_path, own, schema, **maps), as_records(FRAME))


def test_one_message_lists_every_problem_by_row_and_column_without_values():
    frame = FRAME.astype(object)
    frame.loc[1, "age"] = "secret-41"
    frame.loc[2, "pulse_lo"] = 987654
    frame.loc[3, "diagnosis"] = "secret-illness"
    with pytest.raises(InputError) as refusal:
        as_records(frame, clinic_schema().model_copy(update={"drafted": None}))
    message = str(refusal.value)
    assert "row 3, column 'age': not a number" in message
    assert "row 4, column 'pulse': lo is above hi" in message
    assert "row 5, column 'diagnosis': unknown class" in message
    assert "secret" not in message
    assert "987654" not in message


def test_all_that_is_left_out_clipped_or_absent_is_counted(schema):
    frame = FRAME.drop(columns="ward")
    frame.loc[[0, 1], "diagnosis"] = None
    frame.loc[[5, 6, 7], "age"] = 400
    records = as_records(frame)
    assert len(records) == 58
    assert records.boxes.hi[:, 0].max() == schema.columns[0].ends[-1]
    notes = " ".join(records.notes)
    assert "2 rows without a label (rows 2, 3)" in notes
    assert "clipped 3 values in 'age'" in notes
    assert "no column 'ward'" in notes


def test_prediction_refuses_a_missing_column_and_suggests_the_near_one(schema, tmp_path):
    path = save(FRAME.rename(columns={"weight": "wieght"}), tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"no column 'weight'\. Is it 'wieght'"):
        bind(read_table(path, schema), schema, labelled=False, allow_absent=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"x,y\n", "no rows"),
        (b"x,y\n1,a\n2,b,3\n4,a\n", "row 3: the number of cells"),
        (b'x,y,z\n1,a,"b\n2,b,c\n3,a,c\n', "row 2 opens a quotation mark"),
        (b"x,x,y\n1,2,a\n", "both named 'x'"),
        (b"x,y\ninf,a\n", "not a number"),
        (b"x;y\n1.234;a\n5.678;b\n", "--decimal"),
        (b'x,y\n"1,234",a\n"5,678",b\n', "--decimal"),
        (b"x;y;code\n1,100;a;250.1\n", "--decimal"),
        (b"Ann Smith,?,flu\nBo Li,4,well\nCy Wu,5,well\n", "no column 'x'. Check the spelling"),
        (b"x;y\n1,5;a\n2.5;a\n2.500;b\n", "row 4, column 'x'.*--decimal"),
        (gzip.compress(b"x,y\n" + b"1,a\n" * 999)[:-12], "cut-off gzip"),
        (b"PAR1 and no more", "cut-off Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (bytes(range(8)) * 99, "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_or_ambiguous_file_is_refused_with_its_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, small_schema())


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("1.234", {"decimal": ","}, (1234, 1234)),
        ("1.234", {"decimal": "."}, (1.234, 1.234)),
        ("1.234,5", {}, (1234.5, 1234.5)),
        ("1 234", {}, (1234, 1234)),
        ("\u22122.5e2", {}, (-250, -250)),
        ("[1.5, 3]", {}, (1.5, 3)),
        ("[1,5; 3]", {}, (1.5, 3)),
        ("-5--2", {}, (-5, -2)),
        ("40 \u2013 49", {}, (40, 49)),
        ("(2.5)", {}, (-2.5, -2.5)),
        ("2,5-", {}, (-2.5, -2.5)),
        ("65+", {}, (65, 1e7)),
        ("<0.5", {}, (-1e7, 0.5)),
    ],
)
def test_numbers_and_ranges_as_people_write_them(cell, options, expected, tmp_path):
    boxes = read(tmp_path, f"x\ty\n{cell}\ta\n", small_schema(), **options).boxes
    assert (boxes.lo.item(), boxes.hi.item()) == expected


def test_na_is_a_gap_unless_the_schema_names_it(tmp_path):
    for categories, possible in ((("EU", "NA"), [0, 1]), (("EU", "SA"), [1, 1])):
        schema = small_schema(CategoryColumn(name="region", categories=categories))
        assert read(tmp_path, "x,region,y\n1,NA,a\n", schema).boxes.hi[0, 1:].tolist() == possible


def test_repeated_ids_are_refused(tmp_path):
    with pytest.raises(InputError, match="rows 2, 4, column 'id': the id is used more than once"):
        read(tmp_path, "id,x,y\n07,1,a\n8,1,a\n7,2,b\n", small_schema(), id_column="id")


def test_files_beyond_the_limits_are_refused(tmp_path):
    with pytest.raises(InputError, match="10,000,000 rows"):
        read(tmp_path, b"x,y\n" + b"1,a\n" * (limits.MAX_FILE_LINES + 1), small_schema())
    wide = pd.DataFrame(np.ones((6, limits.MAX_COLUMNS + 1))).add_prefix("c").assign(y="a")
    with pytest.raises(InputError, match="2,001 columns"):
        infer(save(wide, tmp_path / "t.csv"), "y")
    with pytest.raises(InputError, match="1,001 distinct values"):
        infer(save(pd.DataFrame({"x": 1, "y": range(1_001)}), tmp_path / "t.csv"), "y")


@given(st.text('0123456789.,;-+e[]() "\n\tab?\x00é', max_size=40))
def test_any_text_gives_records_or_our_own_error(tmp_path, cells):
    try:
        records = read(tmp_path, f"x,y\n1,a\n{cells},b\n", small_schema())
    except InputError:
        return
    assert records.boxes.lo[0, 0] == 1


def test_written_boxes_read_back_unchanged(schema, records, tmp_path):
    release = release_of(records)
    groups, written = release.coarse, to_csv(release_columns(release, schema)[0])
    assert_same(read(tmp_path, written, schema, column_map={"label": "diagnosis"}), groups)


def test_users_text_cannot_become_a_formula():
    written = to_csv({"=cmd": ["=1+1", "@SUM(A1)", "+x", "-2+3", "\t=1", "-2.5", "a\r=b"]})
    cells = [row[0] for row in csv.reader(written.splitlines(keepends=True))]
    assert cells == ["'=cmd", "'=1+1", "'@SUM(A1)", "'+x", "'-2+3", "'\t=1", "-2.5", "a\r=b"]
