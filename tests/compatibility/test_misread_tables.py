"""Rows that the first release misread, and released, are read rightly now and never leave again."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from inpp.home.owner import OwnerHome
from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.reading import read_records
from inpp.tables.reading.flags import options_of
from tests.support import gate
from tests.support.sheets import save_csv, save_parquet, save_xls

STORED = Path(__file__).parents[1] / "fixtures/release-0.1/misread"
SCHEMA = Schema(
    label="y",
    classes=("ill", "well"),
    columns=(
        NumericColumn(name="x", kind="number", grid=(0, 10, 20, 30, 100_000)),
        CategoryColumn(name="code", categories=("007", "Łódź")),
    ),
)
ROWS = 40


def write(name, folder, rows=ROWS):
    """In each, some rows were misread: their ids too, where there are any."""
    ids = [n if n % 2 else 198_001_011_200 + n for n in range(rows)]
    xs, codes = [n + 1.125 for n in range(rows)], ["007" if n % 2 else "7" for n in range(rows)]
    if name == "sheet":
        xs = [f"{n}" if n % 2 else x for n, x in enumerate(xs)]
    if name == "coded":
        xs, codes = [x if n % 4 else -9 for n, x in enumerate(xs)], ["007"] * rows
    if name == "polish":
        ids = [f"{'a' if n % 2 else 'ż'}{n}" for n in range(rows)]
        codes = ["007" if n % 2 else "Łódź" for n in range(rows)]
    classes = [SCHEMA.classes[n % 4 // 2] for n in range(rows)]
    table, path = (
        [("id", "x", "code", "y"), *zip(ids, xs, codes, classes, strict=True)],
        folder / f"{name}.table",
    )
    if name == "polish":
        path.write_bytes(save_csv(table, path).read_bytes().decode().encode("cp1250"))
    else:
        save_xls(table, path) if name == "sheet" else save_parquet(table, path, id=pa.float64())
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return Path()


def upgraded(folder, name, **flags):
    write(name, folder)
    home = OwnerHome(folder / name)
    home.use_table(None, options_of(flags))
    boxes = read_records(home.table_path, SCHEMA, home.source.reading).boxes
    assert boxes.lo[2].tolist() == [3.125, name != "polish", name == "polish"]
    return home


@pytest.mark.parametrize(("name", "encoding"), [("floats", None), ("polish", "cp1250")])
def test_a_row_is_known_again_though_its_id_and_its_values_read_differently(folder, name, encoding):
    home = upgraded(folder, name, encoding=encoding)
    again = gate.propose(home)
    assert (again.draft.cohort, again.digest) == (None, home.decision.digest)
    write(name, folder, ROWS + 20)
    assert gate.propose(home).draft.census.new == 20


def test_without_ids_a_row_that_reads_differently_forms_no_new_box(folder):
    home = upgraded(folder, "sheet")
    for rows in (ROWS, ROWS + 20):
        write("sheet", folder, rows)
        with pytest.raises(InputError, match="read differently since an upgrade"):
            gate.propose(home)
    assert len(home.cohorts()) == 1


def test_rows_whose_code_for_missing_is_declared_late_wait_beside_the_boxes_that_stand(folder):
    home = upgraded(folder, "coded", missing="-9")
    draft = gate.propose(home).draft
    assert (draft.cohort, draft.census.new, draft.census.waiting) == (None, 0, ROWS // 4)
