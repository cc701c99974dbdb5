"""What only the metadata of an SPSS, Stata or SAS file says: labels, dates, widths and its end."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from inpp.storage.errors import InputError
from inpp.tables import NumericColumn, Schema
from inpp.tables.reading import ReadOptions, bind, read_records, read_table
from inpp.tables.reading.flags import options_of
from inpp.tables.reading.formats.frames import frame_table
from tests.support.advice import options_in
from tests.support.tables import infer, save

SAS = Path(__file__).parents[2] / "fixtures/sas"
ROWS = 80
AGES = np.resize(np.arange(30.0, 70), ROWS)
AGE = NumericColumn(name="x", kind="integer", range=(18, 110), grid=(18, 40, 65, 111))
BOTH_WAYS = pytest.mark.parametrize("row_by_row", [False, True])


@pytest.fixture
def write(tmp_path):
    def writing(kind, x, about=None, **more):
        frame = pd.DataFrame({"x": x, "y": np.resize([0.0, 1.0], len(x)), **more})
        getattr(pyreadstat, f"write_{kind}")(frame, path := tmp_path / "t", **about or {})
        return path

    return writing


def read(path, column=AGE, options=None, row_by_row=False):
    schema = Schema(label="y", classes=("0", "1"), columns=(column,))
    return bind(read_table(path, schema, options, row_by_row=row_by_row), schema, options)


def ends(records, rows):
    return np.c_[records.boxes.lo, records.boxes.hi][:rows].tolist()


def labelled(labels):
    return {"variable_value_labels": {"x": labels}}


@BOTH_WAYS
@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_labelled_values_among_measurements_are_gaps_or_ranges(write, kind, row_by_row):
    labels = {98: "Don't know", 99: "99. Refused", 1: "18-39", 2: "40 to 64", 3: "65 or older"}
    path = write(kind, np.r_[98, 99, 1, 2, 3, AGES], labelled(labels))
    records = read(path, row_by_row=row_by_row)
    assert ends(records, 6) == [[18, 110], [18, 110], [18, 39], [40, 64], [65, 110], [30, 30]]
    assert not records.misfits
    assert "as missing" in " ".join(records.notes)


def test_a_draft_does_not_reach_a_labelled_gap(write):
    path = write("dta", np.r_[[998] * 30, AGES], labelled({998: "Not recorded"}))
    for fine in (False, True):
        assert infer(path, "y", fine=fine)[0].columns[0].grid[-1] <= 101


@BOTH_WAYS
def test_a_label_that_inpp_cannot_read_stops_the_table_until_it_is_explained(write, row_by_row):
    path = write("sav", np.r_[[77] * 5, AGES], labelled({77: "Weiß nicht"}))
    (misfit,) = read(path, row_by_row=row_by_row).misfits
    assert options_in(misfit.message) == ["--missing", "x=77"]
    for flags, first in (({"missing": "x=77"}, [18, 110]), ({"map_value": "x:77=77"}, [77, 77])):
        records = read(path, options=options_of(flags), row_by_row=row_by_row)
        assert (ends(records, 1), records.misfits) == ([first], ())


@pytest.mark.parametrize(
    ("labels", "top"), [({0: "No pain", 9: "Worst"}, 9), ({0: "0-1", 1: "2-5", 2: "6+"}, 2)]
)
def test_a_scale_keeps_its_numbers_whatever_names_they_have(write, labels, top):
    scale = NumericColumn(name="x", kind="integer", grid=range(top + 2))
    values = np.resize(np.arange(top + 1.0), ROWS)
    records = read(write("sav", values, labelled(labels)), scale)
    assert (records.boxes.lo.ravel().tolist(), records.misfits) == (values.tolist(), ())


SPSS_1960 = 11_903_760_000  # seconds from 14 October 1582


@pytest.mark.parametrize(
    ("kind", "display", "stored", "spelled"),
    [
        ("dta", "%tdDD/NN/CCYY", 366, "1961-01-01"),
        ("dta", "%-dM_d,_CY", -1, "1959-12-31"),
        ("dta", "%tcDDmonCCYY_HH:MM", 129_600_000, "1960-01-02 12:00:00"),
        ("dta", "%tm", 13, "13"),
        ("sav", "EDATE10", SPSS_1960, "1960-01-01"),
        ("sav", "QYR8", SPSS_1960, "1960-01-01"),
        ("xport", "DDMMYYP10.", 31, "1960-02-01"),
        ("xport", "E8601DA10.", 31, "1960-02-01"),
        ("xport", "DTDATE9.", 86_400, "1960-01-02"),
        ("dta", "%td", 99_999_999, "99999999"),
        ("xport", "DATE9.", 99_999_999, "99999999"),
    ],
)
def test_a_date_is_known_by_any_display_format(write, kind, display, stored, spelled):
    path = write(kind, np.r_[stored, AGES[1:]], {"variable_format": {"x": display}}, age=AGES)
    assert read_table(path, ["y"]).columns[0].cell(0) == spelled
    schema, notes = infer(path, "y")
    assert schema.names == ["age"]
    assert "--keep x" in notes[0]
    assert infer(path, "y", keep=["x"])[0].names == ["x", "age"]


def test_a_study_that_took_dates_for_numbers_still_reads_them_and_knows_such_ids(write):
    path = write("dta", np.arange(30.0, 70), {"variable_format": {"x": "%tdDD/NN/CCYY"}})
    records = read(path, options=ReadOptions(id_column="x", person_column="x"))
    assert ends(records, 1) == [[30, 30]]
    assert (records.former_ids[0], records.former_people[0]) == ("30", b"30")


@pytest.mark.parametrize(
    ("kind", "display", "per_second"),
    [("sav", "TIME8", 1), ("sav", "DTIME11", 1), ("xport", "TIME8.", 1), ("dta", "%tcHH:MM", 1000)],
)
def test_a_duration_does_not_wrap_at_a_day(write, kind, display, per_second):
    path = write(kind, np.r_[12.0, 36] * 3600 * per_second, {"variable_format": {"x": display}})
    hours = NumericColumn(name="x", kind="number", unit="hours", grid=(0, 100))
    assert ends(read(path, hours, options_of({"scale": "x=1/3600"})), 2) == [[12, 12], [36, 36]]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_ends_inside_a_row_is_refused(write, version):
    path = write("xport", AGES + 0.1, {"file_format_version": version}, z=AGES + 0.3)
    whole = path.read_bytes()
    assert len(read_table(path, ["y"])) == ROWS
    for lost in (1, 24, 80, 160, 401):
        path.write_bytes(whole[:-lost])
        with pytest.raises(InputError, match="cut-off"):
            read_table(path, ["y"])


@pytest.mark.parametrize("rows", [1, 3, 4, 7, 10])
def test_a_whole_transport_file_is_read_whatever_its_padding(write, rows):
    assert len(read_table(write("xport", AGES[:rows], word=["abc"] * rows), ["y"])) == rows


@pytest.mark.parametrize("kind", ["sav", "dta", "xport"])
@pytest.mark.parametrize("encoding", ["latin-1", "windows-1250", "mac_roman", "utf-8-sig"])
def test_any_name_of_an_encoding_opens_a_sound_file(write, kind, encoding):
    assert len(read(write(kind, AGES), options=ReadOptions(encoding=encoding))) == ROWS


def test_a_file_that_says_utf_8_keeps_its_letters_and_a_ledger_knows_its_old_ids(write):
    options = ReadOptions(encoding="cp1252", id_column="id", person_column="id")
    records = read(write("sav", AGES[:1], id=["é1"]), options=options)
    assert (records.ids[0], records.former_ids[0]) == ("é1", "Ã©1")
    assert records.former_people[0].decode() == "ã©1"


def test_a_file_in_a_code_page_is_read_with_the_option(write):
    path = write("xport", AGES[:1], town=["Malm?"])
    path.write_bytes(path.read_bytes().replace(b"Malm?", b"Malm\xf6"))
    assert read_table(path, ["y"], ReadOptions(encoding="latin-1")).cells[2].cell(0) == "Malmö"


@pytest.mark.parametrize("name", ["formats.sas7bcat", "FORMATS.SAS7BCAT", "Cohort.sas7bcat"])
def test_a_sas_catalogue_is_found_in_any_case_and_a_bad_one_only_loses_its_labels(tmp_path, name):
    path = tmp_path / "cohort.sas7bdat"
    for stored, copy in (("cohort.sas7bdat", path), ("formats.sas7bcat", tmp_path / name)):
        copy.write_bytes(gzip.decompress((SAS / f"{stored}.gz").read_bytes()))
    table = read_table(path, ["y"], ReadOptions(encoding="latin-1"))
    assert table.distinct(0)[0] == ["Male", "Female"]
    assert table.columns[1].to_pylist()[:2] == ["1960-01-01", "1961-01-01"]
    (tmp_path / name).write_bytes(b"not a catalogue")
    table = read_table(path, ["y"])
    assert table.distinct(0)[0] == ["1", "2"]
    assert f"{name} cannot be read" in table.notes[0]


@pytest.mark.parametrize("flag", ["id_column", "person_column"])
def test_ids_that_single_precision_has_rounded_are_refused(tmp_path, flag):
    ids = np.array([16_777_215, 20_000_001, 20_000_004], np.float32)
    frame = pd.DataFrame({"id": ids, "x": 50, "y": 0})
    frame.to_stata(tmp_path / "t.dta", write_index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    options = ReadOptions(**{flag: "id"})
    for source in (tmp_path / "t.dta", tmp_path / "t.parquet", frame_table(frame, "frame")):
        with pytest.raises(InputError, match=r"rows \d, \d, column 'id'.*single-precision"):
            read(source, options=options)
    assert len(read(frame_table(frame[:1], "frame"), options=options)) == 1


@pytest.mark.parametrize("zero", [16.0**-65, "5.397605e-79", "5,4E-79"])
def test_the_zero_of_a_transport_reader_is_zero(tmp_path, zero):
    frame = pd.DataFrame({"x": [zero, 1] * 20, "y": [zero, zero, 1, 1] * 10})
    schema, _ = infer(path := save(frame, tmp_path / "t.csv"), "y")
    assert (schema.classes[0], schema.columns[0].grid) == ("0", (0, 1, 2))
    drafted_before = schema.model_copy(update={"classes": ("5.397605346934028e-79", "1")})
    for source in (path, frame_table(frame, "frame")):
        for each in (schema, drafted_before):
            records = read_records(source, each)
            assert (records.labels.codes[:4].tolist(), records.boxes.lo[0, 0]) == ([0, 0, 1, 1], 0)
