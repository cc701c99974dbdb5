"""One table gives the same cells in every format."""

import datetime
import re
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.privacy.pseudonyms import LabellingKey
from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.reading import ReadOptions, bind, read_records, read_table
from inpp.tables.reading.formats.frames import frame_table
from tests.support.sheets import save_csv, save_parquet, save_xls, save_xlsx
from tests.support.tables import infer

X = NumericColumn(name="x", kind="number", grid=(-1e13, 0, 1e13))
CODE = CategoryColumn(name="code", categories=("007", "1.50", "20"))
WORKBOOKS = pytest.mark.parametrize("save", [save_xls, save_xlsx])
KEY = LabellingKey(study="s", owner="o", key="ab" * 32)


def schema_of(*columns, **fields):
    return Schema(**{"label": "y", "classes": ("0", "1"), "columns": columns} | fields)


def values(path, column=X, **options):
    return read_records(path, schema_of(column), ReadOptions(**options)).boxes.lo[:, 0].tolist()


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(old, content) for content in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, re.sub(old, new, content))


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 10**14) | st.sampled_from([11, 10**5, 10**10, 198_001_011_234]),
            st.none()
            | st.builds(lambda n, d: n / 10**d, st.integers(-(10**7), 10**7), st.integers(0, 9)),
            st.sampled_from([7, 1.5, 20]),
            st.integers(0, 1),
        ),
        min_size=1,
        max_size=6,
        unique_by=lambda row: row[0],
    ),
    st.sampled_from([".", ","]),
)
def test_values_ids_and_pseudonyms_are_the_same_in_every_format(tmp_path, records, decimal):
    rows = [("id", "who", "x", "code", "y"), *((row[0], *row) for row in records)]
    written = [["" if c is None else str(c).replace(".", decimal) for c in row] for row in rows]
    floats = [rows[0], *([None if c is None else float(c) for c in row] for row in rows[1:])]
    decimals = [rows[0], *([None if c is None else Decimal(str(c)) for c in r] for r in rows[1:])]
    options = ReadOptions(id_column="id", person_column="who", decimal=decimal)
    ids = [str(row[0]) for row in records]
    for path in (
        save_csv(written, tmp_path / "t.csv", delimiter=";"),
        save_xls(rows, tmp_path / "t.xls"),
        save_xlsx(rows, tmp_path / "t.xlsx"),
        save_parquet(rows, tmp_path / "t.parquet"),
        save_parquet(floats, tmp_path / "floats.parquet"),
        save_parquet(
            decimals, tmp_path / "d.parquet", **dict.fromkeys(rows[0], pa.decimal128(38, 10))
        ),
    ):
        found = read_records(path, schema_of(X, CODE), options)
        assert found.boxes.hi[:, 0].tolist() == [1e13 if r[1] is None else r[1] for r in records]
        assert found.boxes.lo[:, 1:].tolist() == [
            [r[2] == c for c in (7, 1.5, 20)] for r in records
        ]
        assert found.labels.codes.tolist() == [row[3] for row in records]
        assert found.ids.tolist() == found.people.astype(str).tolist() == ids, path.name
        np.testing.assert_array_equal(KEY.pseudonyms(found.ids), KEY.pseudonyms(np.array(ids)))


@WORKBOOKS
@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_is_never_parsed_as_text(tmp_path, save, decimal):
    cells = [1.125, "2,5", "3,5", "4,5", "1.125"]
    path = save([("x", "y"), *((cell, 0) for cell in cells)], tmp_path / "t")
    frame = frame_table(pd.DataFrame({"x": cells, "y": 0}), "The frame")
    for table in (path, frame):
        assert values(table, decimal=decimal) == [1.125, 2.5, 3.5, 4.5, 1125]


@WORKBOOKS
def test_a_percentage_is_what_the_sheet_shows(tmp_path, save):
    shares = [0.07, 0.64, 0.575, 0.29, 0.58]
    path = save([("x", "y"), *((share, 0) for share in shares)], tmp_path / "t", {0: "0.0%"})
    assert values(path) == [7, 64, 57.5, 29, 58]
    assert infer(path, "y")[0].columns[0].unit == "%"
    assert values(path, NumericColumn(name="x", kind="number", grid=(0, 1))) == shares
    assert values(save([("x", "y"), (64, 0)], path, {0: '0"%"'})) == [64]


def test_an_opendocument_sheet_shows_percentages_and_hides_rows_too(tmp_path):
    def row(*cells, more=""):
        return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"

    def cell(kind, value):
        typed = f'office:value-type="{kind}" office:value="{value}"' * (kind != "string")
        typed = typed or 'office:value-type="string"'
        return f"<table:table-cell {typed}><text:p>{value}</text:p></table:table-cell>"

    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    rows = row(cell("string", "y"), cell("string", "x"))
    rows += row(cell("float", 0), cell("percentage", 0.64), more='table:number-rows-repeated="2"')
    rows += row(cell("float", 1), cell("float", 3), more='table:visibility="filter"')
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert values(path) == [64, 64, 3]
    assert "1 hidden row too" in read_table(path, ["y"]).notes[0]


@WORKBOOKS
def test_merged_cells_are_each_rows_and_hidden_rows_are_read_both_with_a_note(tmp_path, save):
    rows = [("x", "y"), (5, 0), (None, 1), (None, 0), (8, 1)]
    path = save(rows, tmp_path / "t", hidden=[4], merged=[(1, 3, 0, 0)])
    assert values(path) == [5, 5, 5, 8]
    merged, hidden = read_table(path, ["y"]).notes
    assert "rows 3, 4, column 'x': merged with the cell above" in merged
    assert "1 hidden row too, as a filter only hides them (row 5)" in hidden
    with pytest.raises(InputError, match=r"rows 3, 4, column 'x'.*unmerge"):
        read_table(path, ["y"], row_by_row=True)


@pytest.mark.parametrize(("saved", "said"), [(b"<v />", "without a saved"), (b"<v>0</v>", "never")])
def test_formulas_that_were_not_calculated_are_gaps_with_a_note(tmp_path, saved, said):
    path = save_xlsx([("x", "y"), *[("=B2*7", 1)] * 6], tmp_path / "t")
    rewrite(path, rb"<v ?/>|<v></v>", saved)
    records = bind(read_table(path, schema_of(X)), schema_of(X), labelled=False)
    assert (records.boxes.lo == -1e13).all()
    assert f"column 'x': formulas {'that were ' * (said == 'never')}{said}" in records.notes[0]


def test_parquets_own_types_read_as_people_write_them(tmp_path):
    noon = datetime.datetime(2024, 3, 1, 12)
    rows = [
        ("x", "short", "blob", "seen", "day", "flag", "y"),
        (datetime.timedelta(hours=36), 73.6, b"ok", noon, noon.replace(hour=0), True, 0),
    ]
    types = {"x": pa.duration("ms"), "short": pa.float32(), "day": pa.timestamp("ns")}
    types["seen"] = pa.timestamp("us", "W. Europe Standard Time")
    path = save_parquet(rows, tmp_path / "t", **types)
    assert [column.cell(0) for column in read_table(path, ["y"]).columns] == [
        *("129600 seconds", "73.6", "ok", "2024-03-01 12:00:00", "2024-03-01", "True", "0")
    ]
    assert values(save_csv(rows, tmp_path / "t.csv")) == values(path) == [129_600]
    with pytest.raises(InputError, match="--scale x=1/3600"):
        values(path, X.model_copy(update={"unit": "hours"}))


def test_a_very_long_cell_is_only_a_cell(tmp_path):
    assert values(save_csv([("x", "y", "z"), (4, 0, "long, " * 50_000)], tmp_path / "t")) == [4]


def test_two_stray_quotes_do_not_join_records(tmp_path):
    (tmp_path / "t").write_text('x,y,z\n1,0,"tall\n2,1,short\n3,0,6"\n')
    with pytest.raises(InputError, match="row 2 opens a quotation mark"):
        values(tmp_path / "t")


@pytest.mark.parametrize("word", ["\u22122 µg", "✓é", "año", "Århus", "ÉÈ", "€"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_a_short_file_keeps_its_letters(tmp_path, word, encoding):
    word = word.encode(encoding, "ignore").decode(encoding)
    (tmp_path / "t").write_bytes(f"x,y\n{word},0\n".encode(encoding))
    for row_by_row in [False] + [True] * (encoding in ("utf-8", "utf-16", "utf-32")):
        table = read_table(tmp_path / "t", ["y"], row_by_row=row_by_row)
        assert (table.names, table.columns[0].to_pylist()) == (["x", "y"], [word])
        assert any("--encoding" in note for note in table.notes) == (encoding == "cp1252")


COHORT = pd.DataFrame(
    {"sex": [1.0, 2.0] * 9, "pain": [3.0, 1.0, 2.0] * 6, "x": [70.5] * 17 + [-9], "y": [1.0, 2] * 9}
)
LABELS = {
    "sex": {1: "Male", 2: "Female"},
    "pain": {1: "slight", 2: "bad", 3: "awful"},
    "x": {-9: "not weighed"},
    "y": {1: "well", 2: "ill"},
}


@pytest.fixture
def spss(tmp_path):
    pyreadstat.write_sav(
        COHORT,
        tmp_path / "t",
        column_labels={"x": "Weight (kg)"},
        variable_value_labels=LABELS,
        missing_ranges={"x": [-9]},
        variable_measure={"pain": "ordinal"},
    )
    return tmp_path / "t"


def test_a_draft_from_spss_has_its_labels_order_and_unit(spss):
    schema, _ = infer(spss, "y")
    sex, pain, weight = schema.columns
    assert (sex.categories, sex.codes) == (("Female", "Male"), {"1": "Male", "2": "Female"})
    assert (pain.categories, pain.ordered) == (("slight", "bad", "awful"), True)
    assert (weight.unit, schema.classes) == ("kg", ("ill", "well"))
    assert weight.grid[0] > 0
    coded = save_csv([list(COHORT), *COHORT[:2].to_numpy()], spss.with_name("coded.csv"))
    for records in (read_records(path, schema)[np.arange(2)] for path in (spss, coded)):
        assert records.boxes.lo[:, :5].tolist() == [[0, 1, 0, 0, 1], [1, 0, 1, 0, 0]]
        assert records.labels.codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("categories", "codes", "options", "first_two"),
    [
        (("male", "female"), {"1": "female", "2": "male"}, {}, [[1, 0], [0, 1]]),
        (("1", "2"), {}, {}, [[1, 0], [0, 1]]),
        (("m", "w"), {"1": "m", "2": "w"}, {}, [[1, 0], [0, 1]]),
        (("male", "w"), {"1": "w", "2": "male"}, {}, [[1, 0], [0, 0]]),
        (("m", "w"), {}, {"value_map": {"sex": {"female": "m", "1": "w"}}}, [[0, 1], [1, 0]]),
    ],
)
def test_a_labelled_code_matches_by_its_label_or_else_by_itself(
    spss, categories, codes, options, first_two
):
    schema = schema_of(CategoryColumn(name="sex", categories=categories, codes=codes))
    options = ReadOptions(class_map={"well": "0", "2": "1"}, **options)
    records = bind(read_table(spss, schema, options), schema, options)
    assert records.boxes.lo[:2].tolist() == first_two
    assert records.labels.codes[:2].tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["sav", "dta", "xport", "por"])
def test_spss_stata_and_sas_are_known_by_their_content(tmp_path, kind):
    frame = pd.DataFrame({"x": [1.125, None, 198_001_011_234], "y": ["0", "1", "1"]})
    getattr(pyreadstat, f"write_{kind}")(frame, path := tmp_path / "t")
    assert values(path, decimal=",") == [1.125, -1e13, 198_001_011_234]
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="damaged or cut-off SPSS"):
        values(path)


def test_statas_labels_and_lettered_gaps(tmp_path):
    frame = pd.DataFrame({"x": [4.5, "a"], "y": [1, 2]})
    labels = {"y": {1: "0", 2: "1"}}
    pyreadstat.write_dta(
        frame, tmp_path / "t", missing_user_values={"x": ["a"]}, variable_value_labels=labels
    )
    records = read_records(tmp_path / "t", schema_of(X))
    assert (records.boxes.lo.ravel().tolist(), records.labels.codes.tolist()) == (
        [4.5, -1e13],
        [0, 1],
    )


@pytest.mark.parametrize("padding", ["", " "])
def test_text_that_is_not_western_is_refused_with_the_option_and_a_mark_outranks_it(
    tmp_path, padding
):
    (path := tmp_path / "t").write_bytes(f"town,y\nšťáva,0\n{padding}".encode("cp1250"))
    with pytest.raises(InputError, match=r"is not text in .* --encoding cp1250"):
        read_table(path, ["y"])
    for encoding in ("cp1250", "utf-8-sig"):
        path.write_bytes("town,y\nšťáva,0\n".encode(encoding))
        assert read_table(path, ["y"], ReadOptions(encoding="cp1250")).cells[0].cell(0) == "šťáva"


def test_a_percentage_as_text_is_refused_where_the_schema_has_fractions(tmp_path):
    share = NumericColumn(name="x", kind="number", grid=(0, 1))
    path = save_csv([("x", "y"), ("64%", 0), ("7 %", 0)], tmp_path / "t")
    with pytest.raises(InputError, match=r"in %.*--scale x=0\.01"):
        values(path, share)
    assert values(path, share, scale={"x": (0.01, 0)}) == [0.64, 0.07]


def test_a_label_that_parquet_stores_as_decimals_has_whole_classes(tmp_path):
    rows = [("x", "y"), *((n, Decimal(n % 2)) for n in range(1, 40, 3))]
    path = save_parquet(rows, tmp_path / "t", y=pa.decimal128(38, 10))
    assert infer(path, "y", keep=["x"])[0].classes == ("0", "1")
