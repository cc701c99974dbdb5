import pytest

from inpp.storage.errors import InputError
from inpp.tables import Schema
from inpp.tables.reading import ReadOptions, read_records
from tests.support.tables import clinic, infer, save

SCHEMA = Schema(
    label="pet",
    classes=("cat", "dog", "fish", "rat|mouse"),
    columns=[{"name": "age", "kind": "integer", "grid": (0, 5, 20)}],
)


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    return read_records(tmp_path / "t.csv", SCHEMA, ReadOptions(**options))


def test_labels_sets_and_unlabelled_rows_mix_in_one_table(tmp_path):
    text = "age,Not Label,pet\n1, Cat | Hund ,\n2,,fish\n3,?,\n4,rat|mouse|cat|,\n5,cat,dog\n"
    records = read(tmp_path, text, class_map={"Hund": "dog"})
    assert records.labels.ruled_out.astype(int).tolist() == [
        [1, 1, 0, 0],
        [1, 1, 0, 1],
        [0, 0, 0, 0],
        [1, 0, 0, 1],
        [1, 0, 1, 1],
    ]
    assert "kept 1 row without a label" in records.notes[0]


def test_one_error_names_every_bad_set_by_row_and_quotes_no_cell(tmp_path):
    text = "age,not_label,pet\n1,cat|unicorn,\n2,cat|dog|fish|rat|mouse,\n3,dog,dog\n4,cat,\n"
    with pytest.raises(InputError) as refusal:
        read(tmp_path, text)
    lines = str(refusal.value).splitlines()[1:]
    assert [line.split(":")[0] for line in lines] == [
        f"  - row {row}, column 'not_label'" for row in (2, 3, 4)
    ]
    for line, cause in zip(lines, ("unknown class", "every class", "own label"), strict=True):
        assert cause in line
    assert "unicorn" not in str(refusal.value)


def test_a_schema_takes_its_classes_from_sets_and_never_takes_them_for_a_feature(tmp_path):
    frame = clinic(90).rename(columns={"diagnosis": "not_label"})
    frame.loc[:9, "not_label"] = "flu|gout"
    schema, _ = infer(path := save(frame, tmp_path / "t.csv"))
    assert (schema.label, schema.classes) == ("diagnosis", ("asthma", "flu", "gout", "well"))
    assert "not_label" not in schema.names
    with pytest.raises(InputError, match="is read by itself"):
        infer(path, "not_label")
    with pytest.raises(InputError, match="no row has a label or rules a class out"):
        infer(save(frame.assign(not_label=""), path))
