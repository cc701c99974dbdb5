"""What a schema and the options make of a cell."""

import numpy as np
import pytest

from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.reading import read_records
from inpp.tables.reading.flags import forget, options_of
from tests.support.sheets import save_csv
from tests.support.tables import clinic

GAP = -1e6


def number(**fields):
    return NumericColumn(**{"name": "x", "kind": "number", "grid": (GAP, 0, 1e6)} | fields)


@pytest.fixture
def read(tmp_path):
    def reading(cells, column=None, header="x", separator=",", labels=None, more=None, **flags):
        rows = [(header, "y"), *zip(cells, labels or ["no"] * len(cells), strict=True)]
        schema = Schema(
            label="y", classes=("no", "yes"), columns=(column or number(),), **more or {}
        )
        path = save_csv(rows, tmp_path / "t", delimiter=separator)
        return read_records(path, schema, options_of(flags))

    return reading


@pytest.fixture
def numbers(read):
    return lambda *arguments, **flags: read(*arguments, **flags).boxes.lo[:, 0].tolist()


@pytest.fixture
def names(read):
    def reading(cells, *categories, flags=None, **fields):
        column = CategoryColumn(name="x", categories=categories, **fields)
        boxes = read(cells, column, **flags or {}).boxes
        return [categories[row.argmax()] if row.any() else None for row in boxes.lo]

    return reading


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "others", [["1.100", "2.200"], ["1,100", "2,200"], ["1.100", "2.5"], ["3"]]
)
@pytest.mark.parametrize("odd", ["2,5", "2.5", "1.234,5", "4-7", "5 kg", "#DIV/0!"])
def test_one_odd_cell_never_gives_another_a_new_value(numbers, separator, others, odd):
    readings = set()
    for cells in (others, [*others, odd]):
        try:
            readings.add(tuple(numbers(cells, separator=separator)[: len(others)]))
        except InputError as refusal:
            assert "column 'x'" in str(refusal)  # noqa: PT017
    assert len(readings) <= 1


def test_a_decimal_comma_among_points_is_read_by_itself_with_a_note(read):
    records = read(["1.100", "2,5", "3.300"])
    assert records.boxes.lo.ravel().tolist() == [1.1, 2.5, 3.3]
    assert "both points and commas" in records.notes[0]


def test_numbers_keep_their_value_beside_a_unit(read):
    for cells, expected in (
        (["32.3 kg/m²", "20 kg/m2"], [(32.3, 32.3), (20, 20)]),
        (["<10 IU/mL", "12 IU/mL", "5-9 IU/mL"], [(GAP, 10), (12, 12), (5, 9)]),
        (
            ["-$12.50", "$1,200.50", "($3.00)", "$-4"],
            [(-12.5,) * 2, (1200.5,) * 2, (-3, -3), (-4, -4)],
        ),
        (["5.2 10^9/L", "6 10^9/L"], [(5.2, 5.2), (6, 6)]),
        (["64%", "7,5 %"], [(64, 64), (7.5, 7.5)]),
    ):
        boxes = read(cells).boxes
        assert list(zip(boxes.lo.ravel(), boxes.hi.ravel(), strict=True)) == expected


def test_another_unit_is_refused_until_it_is_converted(numbers):
    column = number(name="creatinine", unit="mg/dL")
    for cells, header in (
        (["88.4 µmol/L", "221 umol/l"], "creatinine"),
        ([88.4, 221], "Creatinine (µmol/L)"),
    ):
        with pytest.raises(
            InputError, match=r"the schema's unit is mg/dL.*--scale creatinine=1/88.4"
        ):
            numbers(cells, column, header)
        assert numbers(cells, column, header, scale="creatinine=1/88.4") == [1, 2.5]
    mixed = ["1.5 mg/dL", "221 umol/L"]
    assert numbers(mixed, column, "creatinine", scale="creatinine=1/88.4") == [1.5, 2.5]
    with pytest.raises(InputError, match="is in lb, and the schema's unit is kg"):
        numbers(
            [150], number(name="weight (kg)"), "Gewicht (lb)", map_column="Gewicht (lb)=weight (kg)"
        )


def test_a_few_cells_in_a_unit_of_their_own_are_refused(numbers):
    with pytest.raises(InputError, match=r"row 4, column 'x'.*not in the other cells' unit"):
        numbers(["70", "81", "154 lb"])


def test_a_scale_may_have_an_offset_and_leaves_no_rounding_error(read, numbers):
    assert numbers([73_600, ""], scale="x=0.001") == [73.6, GAP]
    assert numbers([212, 41], scale={"x": "5/9-17.777777777777778"}) == [100, 5]
    assert numbers([5.55], number(kind="integer"), scale="x=18") == [100]
    boxes = read(["2-3"], scale="x=-2").boxes
    assert (boxes.lo.item(), boxes.hi.item()) == (-6, -4)


def test_codes_for_missing_are_gaps_in_any_spelling_and_before_any_scale(numbers):
    cells = ["-9", "-9.0", "-9,00", "999.90", "unk", "9", "#NULL!", "#¡VALOR!", ".b"]
    expected = [GAP] * 5 + [18] + [GAP] * 3
    assert numbers(cells, missing=["-9", "x=999.9", "UNK"], scale="x=2") == expected
    assert numbers(cells, number(missing=("-9", "999.9", "UNK")), scale="x=2") == expected


def test_a_code_for_missing_spares_the_ids(tmp_path):
    path = save_csv([("id", "x", "y"), (999, 999, "no")], tmp_path / "t")
    options = options_of({"missing": 999}).model_copy(update={"id_column": "id"})
    records = read_records(path, Schema(label="y", classes=("no",), columns=(number(),)), options)
    assert (records.ids.tolist(), records.boxes.lo.item()) == (["999"], GAP)


def test_a_word_among_numbers_is_refused_until_it_is_explained(numbers):
    with pytest.raises(InputError, match=r"words and numbers are mixed.*--missing.*--map-value"):
        numbers(["NEG", "12"])
    assert numbers(["neg", "12", "trace"], map_value=["x:NEG=0", "x:trace=5-9"]) == [0, 12, 5]


def test_codes_match_however_a_spreadsheet_saved_them(names):
    codes = "008.45", "250.00", "1E5", "1:20", "5-9", "10-14"
    assert names(["8.45", "250", "1.00E+05", "01:20:00", "09-May", "Oct-14"], *codes) == [*codes]
    assert names(["'008.45", "250,0", "100000", "1:20", "2024-05-09", "2014-10-01"], *codes) == [
        *codes
    ]
    assert names(["345.1", "345.10"], "345.1", "345.10") == ["345.1", "345.10"]


def test_a_schemas_codes_win_and_any_yes_or_no_finds_its_category(names):
    assert names(["1", "2.0", "9"], "0", "1", codes={"1": "0", "2": "1"}, missing=("9",)) == [
        "0",
        "1",
        None,
    ]
    assert names(["TRUE", "0", "y", "nein", "2"], "No", "Yes") == ["Yes", "No", "Yes", "No", None]
    assert names(["F", "M"], "0", "1") == [None, None]


def test_an_empty_cell_may_be_a_category_and_a_declared_gap_never_is(names):
    ticked = {"codes": {"": "No"}, "flags": {"missing": "x=refused"}}
    assert names(["", "Yes", "refused", "NA"], "No", "Yes", **ticked) == ["No", "Yes", None, None]
    assert names(["", "x"], "No", "Yes", flags={"map_value": ["x:=No", "x:X=Yes"]}) == ["No", "Yes"]


def test_the_label_has_codes_and_gaps_like_any_column(read):
    more = {"class_codes": {"1": "no", "2": "yes"}, "label_missing": ("9",)}
    records = read(
        [1, 2, 3, 4, 5], labels=["2.0", "1", "9", "TRUE", "-1"], more=more, missing="y=-1"
    )
    assert records.labels.codes.tolist() == [1, 0, 1]
    np.testing.assert_array_equal(records.boxes.lo.ravel(), [1, 2, 4])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"scale": "z=2"}, "no column 'z' for --scale"),
        ({"scale": "x=0"}, "not COL=FACTOR"),
        ({"scale": "x=1,5"}, "decimal point"),
        ({"map_value": "a=b"}, "not COL:YOURS=THEIRS"),
        ({"missing": "=9"}, "names no column"),
        ({"encoding": "polish"}, "no such encoding"),
        ({"encoding": "hex"}, "no such encoding"),
        ({"encoding": "utf-32"}, "not text in utf-32"),
        ({"skip_rows": 5}, "no rows"),
        ({"read_options": "nowhere.toml"}, "nowhere.toml"),
    ],
)
def test_a_wrong_option_is_explained(read, flags, message):
    with pytest.raises(InputError, match=message):
        read([1], **flags)


def test_options_can_be_kept_in_a_file_and_added_to(tmp_path, numbers):
    kept = tmp_path / "site.toml"
    kept.write_text('missing = [-9, "x=999"]\nmap-value = "x:NEG=0"\nscale.x = 2\nskip-rows = 1\n')
    cells = ["Size?", -9, 999, "NEG", 77, 4]
    assert numbers(cells, read_options=kept, missing="77") == [GAP, GAP, 0, GAP, 8]
    kept.write_text("mising = [-9]\n")
    with pytest.raises(InputError, match="mising: no such setting"):
        numbers(cells, read_options=kept)


def test_a_home_adds_to_what_it_remembers_until_told_to_forget(study):
    first = options_of({"missing": ["-9", "age=999"], "scale": "weight=2", "encoding": "cp1250"})
    home = study.owner("north", clinic(9), first)
    home.use_table(None, options_of({"missing": "age=888", "map_value": "ward:e=east"}))
    said = {"missing": ["-9", "age=999", "age=888"], "map_value": "ward:e=east"}
    assert home.source.reading == options_of(said | {"scale": "weight=2", "encoding": "cp1250"})
    home.use_table(None, options_of({}), ["scale:Weight", "encoding", "missing:-9"])
    assert home.source.reading == options_of(said | {"missing": ["age=999", "age=888"]})
    with pytest.raises(InputError, match="no --scale is remembered for 'age'"):
        forget(home.source.reading, ["scale:age"])


def test_the_gaps_of_spreadsheets_statistics_programs_and_databases(numbers, names):
    gaps = ["#NULL!", "#VÆRDI!", "#ЗНАЧ!", "#N/A", "Err:502", ".a", ".Z", "._", "<NA>", "\\N"]
    assert numbers([*gaps, "..", "\u2014", "NaT", "7"]) == [GAP] * (len(gaps) + 3) + [7]
    assert names([*gaps, "b"], "a", "other", other="other") == [None] * len(gaps) + ["other"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [("$1,200", 1200), ("USD 12.5", 12.5), ("₹99", 99), ("R$ 7", 7), ("226 10*3/uL", 226)],
)
def test_money_and_counts_are_numbers(numbers, cell, value):
    assert numbers([cell]) == [value]


def test_na_among_countries_is_counted(read):
    for categories, counted in ((("BW", "ZA"), True), (("east", "west"), False)):
        notes = read(
            ["NA", "NA", categories[0]], CategoryColumn(name="x", categories=categories)
        ).notes
        assert any("2 cells of 'NA'" in note for note in notes) == counted
