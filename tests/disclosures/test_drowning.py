"""The warning that noise will drown a table."""

import pytest

from inpp import study
from inpp.disclosures.tallies.drowning import drowning
from inpp.tables import Schema
from inpp.tables.guarantee import Guarantee


def schema_of(columns, classes=2):
    return Schema.model_validate(
        {
            "declared": True,
            "label": "y",
            "classes": [f"c{n}" for n in range(classes)],
            "columns": [
                {"name": f"x{n}", "kind": "number", "grid": [*range(9)]} for n in range(columns)
            ],
        }
    )


@pytest.mark.parametrize(
    ("people", "columns", "classes", "owners", "is_drowned"),
    [
        (413, 500, 2, 1, True),
        (413, 500, 2, 3, True),
        (20_000, 500, 2, 3, False),
        (644, 13, 2, 4, False),
        (14_000, 16, 26, 3, False),
        (300, 16, 26, 3, True),
    ],
)
def test_it_is_said_of_few_people_with_many_columns_or_classes(
    people, columns, classes, owners, is_drowned
):
    notes = drowning(schema_of(columns, classes), Guarantee.of(3), people, owners)
    assert [note.code for note in notes] == (["drowned-by-noise"] if is_drowned else [])


@pytest.mark.parametrize(("columns", "warnings"), [(20, 0), (500, 1)])
def test_the_operator_hears_it_from_the_schema_alone(tmp_path, columns, warnings):
    (tmp_path / "schema.toml").write_text(schema_of(columns).to_toml())
    made = study.Operator(tmp_path / "node").init(
        schema=tmp_path / "schema.toml", listen="127.0.0.1:0"
    )
    assert sum("fewer columns" in note for note in made.notes) == warnings
