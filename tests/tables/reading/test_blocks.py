"""A long text file is parsed in blocks, to the cells and row numbers that `csv` gives."""

import csv
import io

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inpp.storage.errors import InputError
from inpp.tables import NumericColumn, Schema
from inpp.tables.reading import read_records, read_table
from inpp.tables.reading.formats import text
from inpp.tables.reading.formats.blocks import parse_block

SCHEMA = Schema(
    label="y", classes=("0", "1"), columns=(NumericColumn(name="x", kind="number", grid=(0, 1e4)),)
)
PIECES = ["a", "é", ",", ",", '"', '""', '"a,a"', " ", "\t", "\n", "\r\n", "\r", "\ufeff", "\0"]


@pytest.fixture(autouse=True)
def _short_blocks(monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 200)


def write(path, lines, encoding="utf-8"):
    path.write_bytes("\n".join(["x,note,y", *lines, ""]).encode(encoding))
    return path


def plain(rows=400):
    return [f"{row},ok,{row % 2}" for row in range(rows)]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join), st.integers(1, 3))
@example('a,"b\n', 2)
@example('a, "b,c"\n', 3)
@example("a\r\ra\n", 1)
@example('"a""b"c,d"e\r\n', 2)
def test_a_block_has_the_cells_that_the_csv_module_finds_in_each_line_alone(content, width):
    if block := parse_block(content, ",", width):
        lines = io.StringIO(content, newline="").readlines()
        expected = [next(csv.reader([line], skipinitialspace=True)) for line in lines]
        found = list(zip(*(column.to_pylist() for column in block), strict=True))
        assert [[cell.strip() for cell in row] for row in found] == [
            [cell.strip() for cell in row] for row in expected
        ]
        assert not any({"\r", "\n"} & {*cell} for row in expected for cell in row)


def test_quoted_cells_and_windows_line_ends_are_parsed_as_a_block():
    block = parse_block('1,"a,_""b"""\r\n2,"c"\r\n', ",", 2)
    assert [column.to_pylist() for column in block] == [["1", "2"], ['a,_"b"', "c"]]


@pytest.mark.parametrize("at", range(200, 225, 3))
def test_rows_keep_their_numbers_after_empty_lines_remarks_and_line_breaks_in_a_cell(tmp_path, at):
    lines, long = plain(), "one\n" * 60 + "two"
    lines[at : at + 3] = [f'{at},"{long}",0', "", "# checked"]
    table = read_table(write(tmp_path / "t.csv", lines), SCHEMA)
    kept = [row for row in range(400) if row not in (at + 1, at + 2)]
    assert table.columns[0].to_pylist() == list(map(str, kept))
    assert table.rows.tolist() == [row + 2 for row in kept]
    assert table.columns[1].cell(at) == long


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("many,ok,0", "row 352, column 'x'"),
        ("1,ok,0,9", "row 352: the number of cells"),
        ('1,"ok,0', "row 352 opens a quotation mark"),
    ],
)
def test_an_error_far_down_names_its_row(tmp_path, line, said):
    lines = plain()
    lines[350] = line
    with pytest.raises(InputError, match=said):
        read_records(write(tmp_path / "t.csv", lines), SCHEMA)


def test_a_letter_far_down_decides_the_encoding(tmp_path):
    path = write(tmp_path / "t.csv", [*plain(), "1,café,0"], "cp1252")
    assert read_table(path, SCHEMA).columns[1].cell(-1) == "café"
    with pytest.raises(InputError, match="--encoding"):
        read_table(path, SCHEMA, row_by_row=True)


def test_no_row_takes_in_another_under_differential_privacy(tmp_path):
    lines = plain()
    lines[300:302] = ['1,"ok', 'so",1']
    with pytest.raises(InputError, match="row 302 has a line break"):
        read_table(write(tmp_path / "t.csv", lines), SCHEMA, row_by_row=True)
