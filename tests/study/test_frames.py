"""A DataFrame gives what the file that it saves to gives."""

import json

import numpy as np
import pandas as pd
import pytest

from inpp import study
from inpp.storage.errors import InputError
from inpp.study.data import typed_labels
from inpp.tables.reading import InferOptions, bind, infer_schema, read_table
from inpp.tables.reading.formats.frames import coded_columns, frame_table
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke
from tests.support.tables import clinic, clinic_schema, save


def every_dtype(rows=120):
    rng = np.random.default_rng(0)
    gaps, whole = rng.random(rows) < 0.2, rng.integers(0, 8, rows)
    columns = {
        0: pd.Series(whole, dtype="Int64").mask(gaps),
        1.5: pd.Series(whole / 8, dtype="Float32").mask(gaps),
        "half": (whole / 4).astype(np.float16),
        "flag": whole % 2 == 0,
        "maybe": pd.Series(whole % 3 == 0, dtype="boolean").mask(gaps),
        "ward": pd.Categorical(rng.choice(["a", "b", None], rows), ["b", "a", "unused"]),
        "text": pd.Series(rng.choice([" x", "y "], rows), dtype="string[pyarrow]").mask(gaps),
        "mixed": pd.Series(whole, dtype=object).mask(gaps, "NA"),
        "arrow": pd.Series(whole * 1.125, dtype="double[pyarrow]").mask(gaps),
        "sparse": pd.arrays.SparseArray(np.where(gaps, np.nan, whole)),
        "outcome": whole > 3,
    }
    return pd.DataFrame(columns).set_axis(rng.choice(["same", "other"], rows))


def test_every_dtype_and_index_reads_as_its_csv_file_does(tmp_path):
    frame, found = every_dtype(), []
    for source in (frame_table(frame, "data"), save(frame, tmp_path / "t.csv")):
        table = read_table(source, ["outcome"])
        schema, _ = infer_schema(
            [table], InferOptions("outcome", keep=["0", "mixed", "sparse"], seed=0)
        )
        found.append((schema, bind(table, schema)))
    (schema, ours), (saved_schema, saved) = found
    assert schema == saved_schema
    assert schema.names == [str(name) for name in frame.columns[:-1]]
    assert schema.classes == ("False", "True")
    assert np.array_equal(ours.boxes.lo, saved.boxes.lo)
    assert np.array_equal(ours.boxes.hi, saved.boxes.hi)
    assert ours.labels.codes.tolist() == frame["outcome"].astype(int).tolist()


def test_a_level_of_the_index_is_read_only_when_it_is_asked_for():
    frame = clinic(5).assign(patient=range(5)).set_index(["patient", "ward"])
    assert frame_table(frame, "data", ["Ward", "age"]).names == [*frame.columns, "ward"]


def test_categoricals_of_numbers_are_categories_unless_they_are_ordered():
    frame = pd.DataFrame({7: pd.Categorical([1, 2]), "grade": pd.Categorical([1, 2], ordered=True)})
    assert coded_columns(frame.assign(age=[1, 2])) == ["7"]


def test_cells_that_are_not_text_are_refused_without_being_quoted():
    with pytest.raises(InputError, match="column 'raw' holds values") as refused:
        frame_table(pd.DataFrame({"raw": [b"\xffsecret"]}), "data")
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(
    ("names", "own", "expected"),
    [
        (["2", "10", "-1"], [], [2, 10, -1]),
        (["0.5", "1"], [], [0.5, 1.0]),
        (["FALSE", "TRUE"], [], [False, True]),
        (["007", "8"], [], ["007", "8"]),
        (["1", "true"], [], ["1", "true"]),
        (["null", "1"], [], ["null", "1"]),
        (["0", "1"], ["1"], ["0", "1"]),
        (["0", "1"], [1.0], [0.0, 1.0]),
        (["<=50K", ">50K"], [" >50K", " <=50K", ">50K."], [" <=50K", " >50K"]),
        (["1", "other"], [1], ["1", "other"]),
    ],
)
def test_classes_become_the_values_that_the_user_has(names, own, expected):
    labels = typed_labels(names, own).tolist()
    assert labels == expected
    assert list(map(type, labels)) == list(map(type, expected))


def test_a_preview_of_a_frame_writes_nothing_and_gives_what_the_command_does(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    frame = clinic(60).rename(columns={"age": SCRIPT})
    clinic_schema().save(tmp_path / "schema.toml")
    result = study.preview(
        frame, schema="schema.toml", preset="balanced", seed=0, map_column={SCRIPT: "age"}
    )
    assert [path.name for path in tmp_path.iterdir()] == ["schema.toml"]
    assert capfd.readouterr() == ("", "")
    assert result.tables["en"]["count"].sum() == 54  # a tenth is held out
    assert "Nothing was sent." in repr(result)
    (tmp_path / "shown.html").write_text(result._repr_html_())
    assert Page(tmp_path / "shown.html").is_inert()

    options = "--schema=schema.toml", "--preset=balanced", "--seed=0", "--out=out", "--json"
    printed = json.loads(invoke("preview", save(clinic(60), "t.csv"), *options).stdout)
    assert printed["risk"] == result.summary["risk"]
    assert (tmp_path / "out" / "en.csv").read_text() == result.files["en.csv"]


def test_a_schema_of_a_frame_is_that_of_the_command_but_keeps_its_categoricals(tmp_path):
    frame = clinic(60).assign(grade=[1, 2, 3] * 20)
    options = "--label", "diagnosis", "--category", "grade", "--out", tmp_path / "saved.toml"
    invoke("schema", "infer", save(frame, tmp_path / "t.csv"), *options, "--fine")
    coded = frame.astype({"grade": "category"})
    result = study.infer_schema(coded, label="diagnosis", out=str(tmp_path / "own.toml"), fine=True)
    assert result.schema.columns[-1].categories == ("1", "2", "3")
    assert (tmp_path / "own.toml").read_text() == (tmp_path / "saved.toml").read_text()
    assert "a schema is public" in repr(result)
