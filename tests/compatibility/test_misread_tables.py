"""Rows that the first release misread, and released, are read rightly now and never leave again."""

import json
import subprocess

import pyarrow as pa
import pytest

from inpp.parties.input.approval import proposals
from inpp.parties.input.home import OwnerHome
from inpp.tables import CategoryColumn, InputError, NumericColumn, Schema
from inpp.tables.reading import read_records
from inpp.tables.reading.flags import options_of
from tests.support.sheets import save_csv, save_parquet, save_xls
from tests.support.study import LocalStudy

RELEASE = """
import json, sys
from pathlib import Path
from inpp.parties.input import proposals
from inpp.parties.input.home import OwnerHome
from inpp.protocol.messages import Study
from inpp.tables import Encoding, Schema
from inpp.tables.reading import ReadOptions

for name, reading in json.loads(sys.argv[1]).items():
    home = OwnerHome(Path(name))
    home.use_table(Path(name + ".table"), ReadOptions(**reading))
    home.set_study(Study("test", Schema.load(Path("schema.toml")), Encoding.of()))
    proposals.approve(home, proposals.propose(home, home.study))
"""
SCHEMA = Schema(
    label="y",
    classes=("ill", "well"),
    columns=(
        NumericColumn(name="x", kind="number", grid=(0, 10, 20, 30, 100_000)),
        CategoryColumn(name="code", categories=("007", "Łódź")),
    ),
)
ROWS = 40
HOMES = {
    "sheet": {"decimal": ","},
    "coded": {},
    "floats": {"id_column": "id"},
    "polish": {"id_column": "id"},
}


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


@pytest.fixture(scope="module")
def folder(old, tmp_path_factory):
    folder = tmp_path_factory.mktemp("misread")
    SCHEMA.save(folder / "schema.toml")
    with LocalStudy(folder, SCHEMA) as study:
        for name in HOMES:
            study.join(name)
            write(name, folder)
    subprocess.run([old.python, "-c", RELEASE, json.dumps(HOMES)], cwd=folder, check=True)
    return folder


def upgraded(folder, name, **flags):
    home = OwnerHome(folder / name)
    home.use_table(None, options_of(flags))
    boxes = read_records(home.table_path, SCHEMA, home.source.reading).boxes
    assert boxes.lo[2].tolist() == [3.125, name != "polish", name == "polish"]
    return home


@pytest.mark.parametrize(("name", "encoding"), [("floats", None), ("polish", "cp1250")])
def test_a_row_is_known_again_though_its_id_and_its_values_read_differently(folder, name, encoding):
    home = upgraded(folder, name, encoding=encoding)
    again = proposals.propose(home, home.study)
    assert (again.draft.cohort, again.digest) == (None, home.decision.digest)
    write(name, folder, ROWS + 20)
    assert proposals.propose(home, home.study).draft.census.new == 20


def test_without_ids_a_row_that_reads_differently_forms_no_new_box(folder):
    home = upgraded(folder, "sheet")
    for rows in (ROWS, ROWS + 20):
        write("sheet", folder, rows)
        with pytest.raises(InputError, match="read differently since an upgrade"):
            proposals.propose(home, home.study)
    assert len(home.cohorts()) == 1


def test_rows_whose_code_for_missing_is_declared_late_wait_beside_the_boxes_that_stand(folder):
    home = upgraded(folder, "coded", missing="-9")
    draft = proposals.propose(home, home.study).draft
    assert (draft.cohort, draft.census.new, draft.census.waiting) == (None, 0, ROWS // 4)
