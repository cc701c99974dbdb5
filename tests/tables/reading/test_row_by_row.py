"""One person's rows, whatever they hold, change nobody else's: from the file's bytes on."""

import random

import numpy as np
import pandas as pd
import pytest

from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.reading import ReadOptions, bind, read_table
from inpp.tables.reading.flags import options_of
from tests.support.tables import save

NAMES = ("ward", "x", "y", "id", "who", "note")
SCHEMA = Schema(
    label="y",
    classes=("very ill", "well"),
    columns=(
        CategoryColumn(name="ward", categories=("Łódź", "far east", "total", "Yes")),
        NumericColumn(name="x", kind="number", grid=(-1e7, 0, 1e7)),
    ),
)
NUMBERS = (["1.100", "2.250"], ["1,100", "2,250"], ["1.5", "2,5", "3.100"], ["5 kg", "64"], ["7"])
ODD = (
    *(
        "2,5",
        "2.5",
        "1.234,5",
        "1,234.5",
        "1.100",
        "5 lb",
        "64%",
        "3-4",
        "",
        "NA",
        "Total",
        "x",
        "y",
    ),
    *('"', '"a', 'a"', "a;b;c;d;e;f", "a\tb\tc\td\te\tf", "a,b", "\udce9", "\0", "\ufeff", "#"),
)


def read(path, lines, options):
    path.write_bytes("\n".join(lines).encode(errors="surrogateescape"))
    table = read_table(path, [*SCHEMA.names, SCHEMA.label], options, row_by_row=True)
    records = bind(table, SCHEMA, options, keep_unlabelled=True)
    values = zip(records.boxes.lo.tolist(), records.boxes.hi.tolist(), strict=True)
    said = zip(records.people.tolist(), records.labels.codes.tolist(), values, strict=True)
    return dict(zip(records.ids, said, strict=True))


def neighbours(rng):
    """A file's lines without one person and with them, and the options."""
    separator, numbers = rng.choice(",;\t|"), rng.choice(NUMBERS)

    def line(cells):
        return separator.join(f'"{cell}"' if separator in cell else cell for cell in cells)

    def record(id, who):
        ward = rng.choice(["Łódź", "far east", "total", "Yes", ""])
        return [
            ward,
            rng.choice(numbers),
            rng.choice(SCHEMA.classes),
            id,
            who,
            rng.choice(["", '5"']),
        ]

    def odd(id):
        cells = record(id, rng.choice(["7", "1,001", "1.001"]))
        for at in rng.sample([0, 1, 1, 2, 5], rng.randint(0, 2)):
            cells[at] = rng.choice(ODD)
        return rng.choice([line, line, separator.join, rng.choice(",;\t").join])(cells)

    others = [
        line(record(f"other{n}", rng.choice(["a", "b", "c", "42.000", "42,000"]))) for n in range(4)
    ]
    both = list(others)
    for number in range(rng.choice([1, 1, 2, 6])):
        own = rng.choice([odd(f"own{number}")] * 8 + [line(NAMES), "A remark at last"])
        both.insert(rng.randint(0, len(both)), own)
    top = rng.choice([[line(NAMES)], [line(NAMES)], ["A title", line(NAMES)], []])
    options = ReadOptions(
        id_column="id",
        person_column="who",
        columns=None if top else NAMES,
        decimal=rng.choice([None, None, ".", ","]),
        skip_rows=rng.choice([0, 0, 0, 1]),
    )
    return top + others, top + both, options


def test_either_a_file_is_refused_or_all_other_rows_read_the_same(tmp_path):
    compared = 0
    for seed in range(300):
        without, with_them, options = neighbours(random.Random(seed))
        try:
            before, after = (read(tmp_path / "t", lines, options) for lines in (without, with_them))
        except InputError:
            continue
        assert {id: row for id, row in after.items() if "other" in id} == before, seed
        compared += 1
    assert compared > 30


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["Yes;1;well;1;42,000;", "Yes;2;well;2;1,001;"], {}, "row 2, column 'who'.*--decimal"),
        (["Yes;1;well;1;a;caf\udce9"], {}, "--encoding"),
        (['Yes;1;well;1;a;"one', 'two"'], {}, "row 2 has a line break"),
        (["Yes;1;well;1;a;", "Yes;2;well;2;b;"], {"skip_rows": 1}, "row 2: --skip-rows"),
    ],
)
def test_what_only_other_rows_could_settle_is_refused_with_the_fix(
    tmp_path, rows, options, message
):
    options = ReadOptions(id_column="id", person_column="who", **options)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t", [";".join(NAMES), *rows], options)


def test_options_settle_it(tmp_path):
    lines = [";".join(NAMES), "Ward?;Size?;How?;Id?;Who?;", "Yes;1.100;well;1;42.000;caf\udce9"]
    said = {"decimal": ",", "encoding": "cp1252", "skip_rows": 1}
    found = read(tmp_path / "t", lines, ReadOptions(id_column="id", person_column="who", **said))
    assert found == {"1": (b"42000", 1, ([0, 0, 0, 1, 1100], [0, 0, 0, 1, 1100]))}


WARD = Schema(
    declared=True,
    label="died",
    classes=("no", "yes"),
    columns=(
        NumericColumn(name="glucose", kind="number", unit="mg/dL", grid=(20, 100, 200, 600)),
        NumericColumn(name="pulse", kind="interval", grid=(20, 80, 250)),
        NumericColumn(name="share", kind="number", grid=(0, 0.5, 1)),
        CategoryColumn(name="sex", categories=("female", "male")),
    ),
)
GAPS = {"glucose": [20, 600], "pulse": [20, 250], "share": [0, 1], "sex": [0, 1]}


def ward(people=60):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "who": [f"p{number}" for number in range(people)],
            "glucose": rng.normal(110, 20, people).round(1),
            "pulse_lo": rng.integers(50, 70, people),
            "pulse_hi": rng.integers(70, 120, people),
            "share": rng.random(people).round(3),
            "sex": rng.choice(["female", "male"], people),
            "died": rng.choice(["no", "yes"], people),
        }
    ).astype(str)


def leniently(frame, folder, **flags):
    options = options_of(flags).model_copy(update={"person_column": "who"})
    table = read_table(save(frame, folder / "t.csv"), WARD, options, row_by_row=True)
    return bind(table, WARD, options)


@pytest.mark.parametrize("rows", [1, 8])
@pytest.mark.parametrize(
    ("cells", "column", "ends"),
    [
        ({"glucose": "HI"}, "glucose", GAPS["glucose"]),
        ({"glucose": "5.5 mmol/L"}, "glucose", GAPS["glucose"]),
        ({"glucose": "140-90"}, "glucose", GAPS["glucose"]),
        ({"glucose": "1,234"}, "glucose", GAPS["glucose"]),
        ({"glucose": "1e200"}, "glucose", GAPS["glucose"]),
        ({"glucose": "9999"}, "glucose", [600, 600]),
        ({"glucose": "-9"}, "glucose", [20, 20]),
        ({"glucose": "99 mg/dl"}, "glucose", [99, 99]),
        ({"pulse_lo": "200"}, "pulse", GAPS["pulse"]),
        ({"pulse_lo": "60 kg", "pulse_hi": "90 lb"}, "pulse", GAPS["pulse"]),
        ({"share": "64%"}, "share", GAPS["share"]),
        ({"sex": "F"}, "sex", GAPS["sex"]),
        ({"died": "perhaps"}, None, None),
    ],
)
def test_one_persons_odd_cells_stop_nothing_and_change_no_other_row(
    tmp_path, rows, cells, column, ends
):
    others = ward()
    own = others.loc[[0] * rows].assign(who="odd", **cells)
    before = leniently(others, tmp_path)
    after = leniently(pd.concat([own, others]), tmp_path)
    assert before.misfits == after.misfits == ()
    rest = after[after.people != b"odd"]
    np.testing.assert_array_equal(
        [rest.boxes.lo, rest.boxes.hi], [before.boxes.lo, before.boxes.hi]
    )
    assert rest.labels.codes.tolist() == before.labels.codes.tolist()
    if column is None:
        assert len(after) == len(before)
    else:
        at = [*GAPS].index(column)
        assert [after.boxes.lo[0, at], after.boxes.hi[0, at]] == ends


@pytest.mark.parametrize("cell", ["9999", "HI", "1e6"])
def test_the_only_person_with_a_value_in_a_column_makes_no_misfit(tmp_path, cell):
    frame = ward().assign(glucose="", sex="")
    frame.loc[0, ["glucose", "sex"]] = cell
    assert all(misfit.is_lacking for misfit in leniently(frame, tmp_path).misfits)


def test_a_scale_spares_a_cell_in_a_third_unit(tmp_path):
    frame = ward().assign(glucose="5 mmol/L")
    frame.loc[:1, "glucose"] = ["100 mg/dL", "7"]
    frame.loc[2, "share"] = "3 lb"
    records = leniently(frame, tmp_path, scale="glucose=18")
    assert records.boxes.lo[:3, 0].tolist() == [100, 126, 90]
    assert records.misfits == ()


def test_a_set_that_contradicts_its_label_is_no_label(tmp_path):
    frame = ward().assign(not_label="")
    frame.loc[:1, "not_label"] = [frame.died[0], "no|yes"]
    frame.loc[1, "died"] = ""
    assert (leniently(frame, tmp_path).labels.codes < 0).tolist() == [True] * 2 + [False] * 58


@pytest.mark.parametrize(
    ("column", "cell", "advice"),
    [
        ("glucose", "UNK", "--missing glucose=UNK"),
        ("glucose", "5.5 mmol/L", "--scale glucose=18"),
        ("glucose", "9999", "--missing glucose=9999"),
        ("share", "0,5 %", "--scale share=0.01"),
        ("glucose", "1,020", "--decimal"),
        ("sex", "UNK", "--missing sex=UNK"),
        ("died", "perhaps", "--map-class"),
    ],
)
def test_many_odd_cells_are_a_misfit_with_the_fix(tmp_path, column, cell, advice):
    frame = ward()
    frame.loc[:19, column] = cell
    (misfit,) = leniently(frame, tmp_path).misfits
    assert misfit.column == column
    assert advice in misfit.message


def test_a_rare_event_under_another_name_is_not_left_out_silently(tmp_path):
    frame = ward(200).assign(died=["deceased"] * 6 + ["no"] * 194)
    assert [misfit.column for misfit in leniently(frame, tmp_path).misfits] == ["died"]


@pytest.mark.parametrize(("people", "misfits"), [(1, []), (20, ["died"])])
def test_a_set_with_an_unlisted_class_keeps_the_others_and_is_counted(tmp_path, people, misfits):
    frame = ward().assign(died="", not_label=["no|perhaps"] * people + ["no"] * (60 - people))
    records = leniently(frame, tmp_path)
    assert records.labels.ruled_out.tolist() == [[True, False]] * 60
    assert [misfit.column for misfit in records.misfits] == misfits
    assert "It rules nothing out" in " ".join(records.notes)
