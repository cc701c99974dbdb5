import numpy as np
import pytest

from inpp.storage.errors import InputError
from inpp.tables.reading import ReadOptions, read_table
from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema
from inpp.tables.reading.queries import read_queries
from tests.support.redcap import by_event, dictionary, patients, with_labels
from tests.support.tables import as_records, infer, save

RAW = patients(40)


@pytest.fixture
def schema(tmp_path):
    return import_schema(dictionary(tmp_path), ImportOptions("died"))[0]


def without(schema, name):
    return schema.model_copy(update={"columns": tuple(c for c in schema.columns if c.name != name)})


def values(records):
    return np.c_[records.boxes.lo, records.boxes.hi, records.labels.codes].tolist()


def test_a_raw_export_is_read_by_its_codes(schema):
    records = as_records(RAW, schema)
    spans = {column.name: at for column, at in schema.layout()}
    for name, first in (("sex", 1), ("falls", 1), ("drugs____2", 0)):
        assert (records.boxes.lo[:, spans[name]].argmax(axis=1) + first).tolist() == [*RAW[name]]
    assert (records.labels.codes.tolist(), records.misfits) == ([*RAW.died], ())


@pytest.mark.parametrize(
    "export",
    [
        with_labels(RAW),
        with_labels(RAW).replace(
            {"Drugs (choice=Aspirin)": {"Checked": "Aspirin", "Unchecked": ""}}
        ),
        by_event(RAW),
        with_labels(by_event(RAW)),
        by_event(RAW).fillna("NA"),
        by_event(RAW).iloc[:, ::-1],
        by_event(RAW).reset_index(),
        by_event(RAW).rename(columns={"redcap_event_name": "redcap_repeat_instrument"}),
    ],
    ids=[
        "labels",
        "checkbox labels",
        "events",
        "events with labels",
        "through R",
        "reversed",
        "with an index",
        "instruments",
    ],
)
def test_every_kind_of_export_gives_the_records_of_the_raw_one(schema, export):
    records = as_records(export, schema)
    assert values(records) == values(as_records(RAW, schema))
    assert records.misfits == ()


@pytest.mark.parametrize("dropped", ["weight", "weight_2"])
def test_of_two_fields_with_one_label_the_right_one_is_found_by_its_neighbours(schema, dropped):
    fewer = without(schema, dropped)
    assert values(as_records(with_labels(RAW), fewer)) == values(as_records(RAW, fewer))


def test_a_label_whose_field_is_unclear_is_refused(schema):
    export = with_labels(RAW[["record_id", "age", "weight", "weight_2", "died"]])
    with pytest.raises(InputError, match=r"'Weight \(kg\)' describes several fields.*raw data"):
        as_records(export, without(schema, "weight"))


def test_each_visit_has_its_persons_intake_and_outcome_and_k_counts_people(schema):
    later = patients(40, 1)
    records = as_records(by_event(RAW, RAW, later), schema)
    second = RAW.assign(**later[["pain", "creatinine", "falls", "weight_2"]])
    assert values(records)[::2] == values(as_records(RAW, schema))
    assert values(records)[1::2] == values(as_records(second, schema))
    assert (len(records), records.count_people()) == (80, 40)
    assert "rows that share 'record_id' are one person's" in records.notes[0]


def test_what_becomes_of_a_persons_rows_does_not_depend_on_anybody_else(schema):
    export = by_event(RAW, RAW[:25], patients(30, 1), patients(10, 2))
    export = export.mask(
        (np.random.default_rng(0).random(export.shape) < 0.2) & export.columns.isin(schema.names)
    )
    alone = [values(as_records(rows, schema)) for _, rows in export.groupby(export.record_id // 8)]
    assert values(as_records(export, schema)) == [row for part in alone for row in part]


def test_a_label_that_differs_between_visits_stays_with_its_own_visit(schema):
    export = by_event(RAW, RAW, patients(40, 1)).query("redcap_event_name != 'outcome'")
    records = as_records(export.assign(died=["", 0, 1] * 40), schema)
    assert records.labels.codes.tolist() == [0, 1] * 40
    assert records.boxes.lo[:, 0].tolist() == RAW.age.repeat(2).tolist()


def test_the_note_says_how_to_read_each_row_by_itself(schema):
    assert "--map-column redcap_event_name=visit" in as_records(by_event(RAW), schema).notes[0]
    reading = ReadOptions(column_map={"redcap_event_name": "visit"})
    records = as_records(by_event(RAW), schema, reading)
    assert (records.people, records.boxes.hi[0, 0]) == (None, 110)


def test_every_row_of_an_export_gets_a_prediction(schema, tmp_path):
    queries = read_queries(save(by_event(RAW), tmp_path / "t.csv"), schema, ReadOptions())
    assert queries.boxes.lo.tolist() == as_records(RAW, schema).boxes.lo.repeat(3, axis=0).tolist()


def test_a_schema_inferred_from_events_counts_people_and_has_none_of_redcaps_own_columns(tmp_path):
    visits = [patients(40, seed) for seed in range(6)]
    export = by_event(RAW.assign(sex=["x"] + ["f"] * 39), *visits)
    schema, _ = infer(save(export, tmp_path / "t.csv"), "died")
    assert schema.names == [
        name for name in RAW if name not in ("record_id", "died") and "complete" not in name
    ]
    assert schema.columns[1].categories == ("f",)


def test_rows_are_never_joined_by_a_column_that_is_not_the_records_id(schema):
    export = by_event(RAW).drop(columns="record_id")
    records = as_records(export[["sex", *export.columns.drop("sex")]], schema)
    assert records.people is None
    assert "no record id before them" in records.notes[0]


def test_under_differential_privacy_a_record_is_one_persons(schema, tmp_path):
    path = save(by_event(RAW).assign(who=lambda rows: rows.index // 2), tmp_path / "t.csv")
    with pytest.raises(InputError, match="one record names several people"):
        read_table(path, schema, ReadOptions(person_column="who"), row_by_row=True)


def test_fields_with_one_label_are_refused_once_the_columns_have_moved(schema):
    with pytest.raises(InputError, match="describes several fields"):
        as_records(with_labels(RAW).iloc[:, ::-1], schema)
