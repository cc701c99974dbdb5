"""One person's rows, whatever they hold, change nobody else's: from the file's bytes on."""

import random

import pytest

from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.reading import ReadOptions, bind, read_table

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
        for at in rng.sample([0, 1, 1, 5], rng.randint(0, 2)):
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
        (["Yes;1.100;well;1;a;", "Yes;2.5;well;2;a;"], {}, "row 2, column 'x'.*--decimal"),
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
