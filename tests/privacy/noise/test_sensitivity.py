"""From a file's bytes to the sums before noise, one person moves them only as far as is charged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.storage.errors import InputError
from inpp.tables import Schema
from inpp.tables.axes import MeasuredAxis, TimeAxis
from inpp.tables.guarantee import Guarantee
from inpp.tables.reading import ReadOptions, bind, read_table
from inpp.tables.tallies import SumQuestion, TallyLayout, earlier

COLUMNS = [
    {"name": "dose", "kind": "number", "grid": [0, 1, 2, 5, 50, 500, 1_000, 5_000]},
    {"name": "age", "kind": "integer", "grid": [*range(0, 120, 5)]},
    {"name": "ward", "kind": "category", "categories": ["east", "west", "other"], "other": "other"},
    {"name": "smokes", "kind": "category", "categories": ["no", "yes"]},
]
NUMBERS = ["1.1", "2,5", "1.100", "1,100", "", "NA", "-3", "1e9", "40-49", "65+", "5 mg", "7%", "0"]
WORDS = ["east", "WEST ", "", "east|west", "Łódź", "yes", "x", "1", "0", "TRUE", "?", "Total"]
DATES = ["2020-01-01", "2020-01-04 23:59", "1 Feb 2020", "03/04/2020", "9999-12-31", "", "43831"]
HEADER = ("patient", *(column["name"] for column in COLUMNS), "t", "start", "end", "y")
OTHERS = [
    (
        str(n % 17) if n % 2 else f"P{n % 17}",
        *("1.1" if n % 3 else "2.25", str(20 + n)),
        *(("east", "west")[n % 2], ("yes", "")[n % 4 == 0]),
        *(f"{n % 9}.5", "2020-01-01", f"2020-01-0{1 + n % 9}", "ab"[n % 3 == 0]),
    )
    for n in range(40)
]
_CELLS = NUMBERS, NUMBERS[4:], WORDS, WORDS, NUMBERS, DATES[::5], DATES, "abc"
rows = st.tuples(*map(st.sampled_from, _CELLS))

_NUMBER = {"name": "t", "kind": "number", "grid": [0, 1, 2, 4, 6]}
AXES = {
    "time": TimeAxis(statuses=("a", "b"), column=_NUMBER),
    "dates": TimeAxis(statuses=("a", "b"), column=_NUMBER | {"name": "end"}, since="start"),
    "measured": MeasuredAxis(column=_NUMBER),
}


def schema_of(outcome):
    """Of one of `AXES`, or else of a class for each letter."""
    label, axis = "t" if outcome == "measured" else "y", AXES.get(outcome)
    schema = Schema.model_validate({"label": label, "classes": [*"ab"], "columns": COLUMNS})
    return schema.on_axis(axis) if axis else schema.model_copy(update={"classes": (*outcome,)})


def person_of(name, own, schema):
    last = "b" if schema.axis else schema.classes[-1]
    return [(name, *row[:-1], min(row[-1], last)) for row in own]


def read(path, lines, schema, separator):
    text = "".join(
        separator.join(f'"{cell}"' if separator in cell else cell for cell in line) + "\n"
        for line in [HEADER, *lines]
    )
    path.write_bytes(text.encode())
    options = ReadOptions(person_column="patient")
    return bind(read_table(path, schema, options, row_by_row=True), schema, options)


def sums(path, lines, schema, separator, question):
    counter = Counter.of(read(path, lines, schema, separator), TallyLayout(schema))
    return counter.columns(), counter.sums(question)


def any_question(layout, seed, **fixed):
    """As a server might send, with no care for what it means."""
    rng, shapes = np.random.default_rng(seed), SumQuestion.shapes(layout)
    size = 10.0 ** rng.integers(-2, 6)
    parts = {name: rng.uniform(-size, size, shape) for name, shape in shapes.items()}
    parts["edges"].sort()
    parts["paired"] = rng.integers(len(COLUMNS), size=shapes["paired"])
    parts["pair_shares"] = rng.choice([0, rng.random(), 1], shapes["pair_shares"])
    parts["count_share"] = rng.choice([1e-3, rng.random()])
    return SumQuestion.from_vector(SumQuestion(layout, **parts | fixed).to_vector(), layout)


@pytest.mark.parametrize("outcome", ["ab", "abc", *AXES])
def test_one_person_with_many_odd_rows_moves_each_step_within_its_sensitivity(tmp_path, outcome):
    schema, moved = schema_of(outcome), []
    layout = TallyLayout(schema)
    bounds = [noise.sensitivity for noise in noise_for(Guarantee.of(1), layout)]

    @settings(max_examples=25)
    @given(
        own=st.lists(rows, min_size=1, max_size=3),
        times=st.sampled_from([1, 7, 60]),
        patient=st.sampled_from(["Q", "1.234", "99,5"]),
        at=st.integers(0, len(OTHERS)),
        separator=st.sampled_from(",;\t"),
    )
    def check(own, times, patient, at, separator):
        person = person_of(patient, own, schema) * times
        question, path = any_question(layout, at), tmp_path / "table.csv"
        without = sums(path, OTHERS, schema, separator, question)
        try:
            within = sums(path, OTHERS[:at] + person + OTHERS[at:], schema, separator, question)
        except InputError:  # whether an owner fails is not promised
            return
        moved.append([np.linalg.norm(a - b) for a, b in zip(within, without, strict=True)])
        assert (np.array(moved[-1]) <= bounds).all()

    check()
    assert len(moved) >= 10
    assert np.max(moved, axis=0) == pytest.approx(bounds, rel=2e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"edges": np.zeros(4)},
        {"bias": np.array([0, np.nan])},
        {"paired": np.array([0, 1, 2, 4])},
        {"pair_shares": np.array([0, 1.5])},
        {"pair_shares": np.array([-0.5, 0])},
        {"count_share": 1.5},
        {"count_share": 0},
    ],
)
def test_a_question_that_does_not_fit_is_refused(change):
    with pytest.raises(InputError) as refusal:
        any_question(TallyLayout(schema_of("ab")), 0, **change)
    assert refusal.value.code == "question-misfit"


@pytest.mark.parametrize(("column", "share"), [(4, 0.5), (0, 1.5), (0, -0.5), (0, np.nan)])
def test_a_stored_question_that_does_not_fit_is_refused(column, share):
    layout = TallyLayout(schema_of("ab"))
    vector = np.zeros(earlier.sizes(layout)[0])
    earlier.read_question(vector, layout)
    vector[-14], vector[-1] = column, share
    with pytest.raises(InputError) as refusal:
        earlier.read_question(vector, layout)
    assert refusal.value.code == "question-misfit"


def test_a_person_whose_rows_are_counted_in_several_parts_still_weighs_one(tmp_path, monkeypatch):
    schema = schema_of("ab")
    question = any_question(TallyLayout(schema), 0)
    whole = sums(tmp_path / "t.csv", OTHERS, schema, ",", question)
    monkeypatch.setattr("inpp.privacy.noise.tallies._ROWS_AT_ONCE", 7)
    parts = sums(tmp_path / "t.csv", OTHERS, schema, ",", question)
    assert all(map(np.array_equal, whole, parts))
    people = len({row[0] for row in OTHERS})
    assert parts[0].sum() / 2**16 == pytest.approx(people * len(schema.columns), rel=1e-4)
