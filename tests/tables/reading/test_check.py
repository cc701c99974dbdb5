import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from inpp.cli.main import app
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.coarse_grid import declared_grid
from inpp.tables.reading.checks.files import check_file
from inpp.tables.reading.checks.missing import likely_missing
from inpp.tables.reading.flags import options_of
from tests.support.advice import options_in
from tests.support.processes import invoke
from tests.support.tables import infer, save

RANGES = {"age": (18, 110), "weight": (30, 220), "creatinine": (0.1, 15), "cholesterol": (0, 700)}
RANGES |= {"temperature": (30, 45), "crp": (0, 500), "stay": (0, 365)}


def site(rows=300, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.normal(58, 14, rows).clip(18, 95).round().astype(int),
            "weight": rng.normal(80, 14, rows).round(1),
            "creatinine": rng.lognormal(0, 0.3, rows).round(2),
            "cholesterol": rng.normal(210, 40, rows).round(),
            "temperature": rng.normal(37, 0.6, rows).round(1),
            "crp": rng.lognormal(1.5, 1.1, rows).round(1),
            "stay": rng.poisson(0.3, rows) * rng.integers(1, 30, rows),
            "diabetic": rng.choice([0, 1], rows, p=[0.8, 0.2]),
            "sex": rng.choice(["female", "male"], rows),
            "ward": rng.choice(["east", "north", "west"], rows),
            "diagnosis": rng.choice(["flu", "well"], rows),
        }
    )


@pytest.fixture(scope="module")
def inferred(tmp_path_factory):
    return infer(save(site(2_000, 0), tmp_path_factory.mktemp("others") / "t.csv"))[0]


@pytest.fixture(scope="module")
def coarse(tmp_path_factory):
    path = save(site(2_000, 0), tmp_path_factory.mktemp("others") / "t.csv")
    return infer(path, fine=False, seed=0)[0]


@pytest.fixture(params=["inferred", "declared", "coarse"])
def schema(request, inferred, coarse):
    def declared(name):
        grid = declared_grid(*RANGES[name], integer=False)
        return NumericColumn(name=name, kind="number", range=RANGES[name], grid=grid)

    columns = tuple(declared(c.name) if c.name in RANGES else c for c in inferred.columns)
    told = inferred.model_copy(update={"columns": columns, "declared": True})
    return {"declared": told, "inferred": inferred, "coarse": coarse}[request.param]


@pytest.fixture
def found(schema, tmp_path):
    def check(frame, agreed=schema):
        misfits = check_file(save(frame, tmp_path / "t.csv"), agreed).misfits
        return {misfit.column: misfit.message for misfit in misfits}

    return check


def every(frame, step, **values):
    return frame.assign(**{n: frame[n].mask(frame.index % step == 0, v) for n, v in values.items()})


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f[:8],
        lambda f: f.assign(age=f.age + 12),
        lambda f: f.assign(age=80 + f.age % 20),
        lambda f: f.assign(creatinine=f.creatinine * 1.5, crp=f.crp * 4, weight=f.weight + 25),
        lambda f: f.assign(temperature=f.temperature + 1.5, diabetic=1, stay=f.stay + 3),
        lambda f: f.assign(stay=f.stay.where(f.index < 40, 0), ward="east", sex="FEMALE "),
        lambda f: f.assign(weight=f.weight.where(f.index < 4), ward=f.ward.mask(f.index < 2, "a")),
    ],
    ids=["alike", "small", "older", "oldest", "sicker", "feverish", "one ward", "few odd cells"],
)
def test_a_site_whose_patients_merely_differ_fits(found, change):
    assert found(change(site())) == {}


@pytest.mark.parametrize(
    ("column", "change", "advice"),
    [
        ("weight", lambda v: v * 2.2046, "--scale weight=0.45359237"),
        ("weight", lambda v: v * 1000, "--scale weight=0.001"),
        ("creatinine", lambda v: v * 88.4, "--scale creatinine=1/88.4"),
        ("cholesterol", lambda v: v / 38.67, "--scale cholesterol=38.67"),
        ("temperature", lambda v: v * 1.8 + 32, "--scale temperature=1/1.8-17.7777"),
        ("age", lambda v: v * 12, "--scale age=1/12"),
        ("age", lambda v: 2020 - v, "beyond the schema's range"),
        ("crp", lambda v: v / 1000, "--scale crp="),
        ("cholesterol", lambda v: v.mask(v.index % 5 == 0, 0), "--missing cholesterol=0"),
        ("cholesterol", lambda v: v * 0, "--missing cholesterol=0"),
        ("weight", lambda v: v.mask(v.index % 60 == 0, 999), "--missing weight=999"),
        ("stay", lambda v: v.mask(v.index % 20 == 0, -9), "--missing stay=-9"),
        ("age", lambda v: v.mask(v.index % 8 == 0, 99), "--missing age=99"),
        ("diabetic", lambda v: v.mask(v.index % 10 == 0, 9), "--missing diabetic=9"),
        ("diabetic", lambda v: v + 1, "--map-value diabetic:1=0 --map-value diabetic:2=1"),
        ("diabetic", lambda v: v.mask(v == 0), "--map-value diabetic:=0"),
        ("sex", lambda v: v.str[0], "--map-value sex:f=female --map-value sex:m=male"),
        ("sex", lambda v: v.map({"male": 1, "female": 2}), "--map-value sex:1=THEIRS"),
        ("ward", lambda v: v.mask(v.index % 9 == 0, "annex"), "--map-value ward:annex=THEIRS"),
        ("ward", lambda v: v.mask(v.index % 9 == 0, "UNK"), "--missing ward=UNK"),
        ("weight", lambda v: v * np.nan, "It is empty"),
        ("weight", lambda v: v.astype(object).mask(v.index == 3, "heavy"), "Row 5"),
        ("diagnosis", lambda v: v.str[0], "--map-class"),
    ],
)
def test_each_kind_of_problem_is_found_in_its_column_with_its_option(found, column, change, advice):
    frame = site()
    problems = found(frame.assign(**{column: change(frame[column])}))
    assert [*problems] == [column]
    assert advice in problems[column]


def test_a_column_or_a_label_under_another_name_is_pointed_out(found):
    problems = found(site().rename(columns={"weight": "Weigth", "diagnosis": "diagnoses"}))
    assert "--map-column Weigth=weight" in problems.pop("weight")
    assert "--map-column diagnoses=diagnosis" in problems.pop("diagnosis")
    assert not problems


def test_one_and_two_for_zero_and_one_are_found_though_few_rows_have_a_two(found):
    column = CategoryColumn(name="hiv", categories=("No", "Yes"), codes={"0": "No", "1": "Yes"})
    agreed = Schema(label="diagnosis", classes=("flu", "well"), columns=(column,))
    message = found(every(site().assign(hiv=1), 90, hiv=2), agreed)["hiv"]
    assert "another coding" in message
    assert "map them too" in message


def test_yes_or_empty_and_letters_of_another_code_page_are_found(tmp_path):
    columns = (
        CategoryColumn(name="hiv", categories=("No", "Yes")),
        CategoryColumn(name="town", categories=("Łódź", "Opole")),
    )
    agreed = Schema(label="diagnosis", classes=("flu", "well"), columns=columns)
    frame = every(site().assign(hiv="", town="Opole"), 3, hiv="yes", town="Łódź")
    path = save(frame, tmp_path / "t.csv", encoding="cp1250")
    advice = [options_in(misfit.message) for misfit in check_file(path, agreed).misfits]
    assert advice == [["--map-value", "hiv:=No"], ["--encoding", "cp1250"]]
    said = options_of({"map_value": "hiv:=No", "encoding": "cp1250"})
    assert not check_file(path, agreed, said).misfits


def test_a_code_for_missing_is_found_though_a_scale_disguises_it(schema, tmp_path):
    frame = every(site().assign(creatinine=lambda f: f.creatinine * 88.4), 20, creatinine=999)
    scaled = options_of({"scale": "creatinine=1/88.4"})
    (misfit,) = check_file(save(frame, tmp_path / "t.csv"), schema, scaled).misfits
    assert "--missing creatinine=999" in misfit.message


def test_a_grid_typed_in_equal_steps_is_not_taken_for_the_shares_of_other_sites(found):
    column = NumericColumn(name="weight", kind="number", grid=range(0, 1_501, 50))
    assert not found(site(), Schema(label="diagnosis", classes=("flu", "well"), columns=(column,)))


def test_a_spelling_that_few_rows_share_is_never_quoted(found):
    message = found(site().assign(ward=[f"Ann Lee {n // 2}" for n in range(300)]))["ward"]
    assert "100% of its cells" in message
    assert "Ann" not in message


@pytest.mark.parametrize(
    "values",
    [
        np.r_[[-1] * 50, [0] * 50, [1] * 50],
        np.repeat(np.arange(10), 30),
        np.r_[[0] * 950, 1_700:2_200:10],
        np.r_[[0] * 100, np.geomspace(1, 900, 200).round()],
        np.repeat([94, 95, 96, 97, 98, 99], [3, 5, 10, 20, 40, 30]),
        np.r_[[-1] * 300, np.linspace(-0.99, 1, 200)],
    ],
    ids=["signs", "a scale to 9", "mostly nothing", "amounts", "saturations", "pixels"],
)
def test_true_values_that_are_written_like_codes_are_left_alone(values):
    assert likely_missing(values) == []


def test_the_command_exits_with_2_until_its_advice_is_followed(inferred, tmp_path):
    inferred.save(tmp_path / "s.toml")
    frame = every(
        site().assign(weight=lambda f: f.weight * 2.2, sex=lambda f: f.sex.str[0]), 9, age=-9
    )
    command = "schema", "check", save(frame, tmp_path / "t.csv"), "--schema", tmp_path / "s.toml"
    done = CliRunner().invoke(app, [*map(str, command), "--json"])
    said = json.loads(done.stdout)
    assert (done.exit_code, said["fits"]) == (2, False)
    assert [[*problem] for problem in said["problems"]] == [["column", "message"]] * 3
    advice = [word for problem in said["problems"] for word in options_in(problem["message"])]
    assert "fits the schema: 300 rows" in invoke(*command, *advice).stdout


def test_a_file_with_none_of_the_columns_does_not_fit(found):
    assert "has no column" in found(site().add_prefix("other "))[None]
