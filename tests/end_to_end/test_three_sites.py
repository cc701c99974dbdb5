"""One cohort, as a REDCap export, an SPSS file, and a workbook in other units and spellings."""

import json

import pandas as pd
import pyreadstat
import pytest
from typer.testing import CliRunner

from inpp.cli.main import app
from tests.support.advice import options_in
from tests.support.processes import invoke
from tests.support.redcap import CHOICES, by_event, dictionary, patients, with_labels
from tests.support.tables import save

COHORT = patients(360)
COHORT.loc[::9, "age"] = None


def redcap(frame, folder):
    return save(with_labels(by_event(frame)), folder / "export.csv")


def spss(frame, folder):
    """Its codes for sex are the other way round, and only its value labels say so."""
    own = frame.assign(sex=3 - frame.sex, age=frame.age.fillna(999), smoker=2 - frame.smoker)
    labels = CHOICES | {"sex": {1: "Female", 2: "Male"}, "smoker": {1: "yes", 2: "no"}}
    path = folder / "cohort.sav"
    pyreadstat.write_sav(own, path, variable_value_labels=labels, missing_ranges={"age": [999]})
    return path


def workbook(frame, folder):
    own = frame.assign(
        age=frame.age.fillna(-9),
        sex=frame.sex.map({1: "M", 2: "F"}),
        weight=frame.weight / 0.45359237,
        smoker=frame.smoker.astype(bool),
        creatinine=frame.creatinine * 88.4,
        died=frame.died.map({0: "N", 1: "Y"}),
    )
    own.rename(columns={"pain": "Pains"}).to_excel(folder / "cohort.xlsx", index=False, startrow=2)
    return folder / "cohort.xlsx"


def follow_the_check(file, schema):
    """The options with which the file fits, from nothing but the check's messages."""
    options = []
    for _ in range(3):
        done = CliRunner().invoke(
            app, ["schema", "check", str(file), f"--schema={schema}", "--json", *options]
        )
        if (said := json.loads(done.stdout))["fits"]:
            return options
        options += [word for problem in said["problems"] for word in options_in(problem["message"])]
    raise AssertionError(said)


@pytest.mark.parametrize(
    ("number", "keep", "advised"),
    [
        (0, redcap, set()),
        (1, spss, set()),
        (2, workbook, {"--scale", "--missing", "--map-value", "--map-column"}),
    ],
)
def test_a_site_that_follows_the_messages_reaches_the_boxes_of_a_clean_file(
    tmp_path, number, keep, advised
):
    schema, own = tmp_path / "schema.toml", COHORT[120 * number :][:120]
    invoke("schema", "import", dictionary(tmp_path), "--label=died", "--out", schema)

    def boxes(file, *options):
        out = tmp_path / f"from {file.name}"
        invoke("preview", file, "--schema", schema, "--out", out, "--seed=1", *options)
        return {path.name: pd.read_csv(path).to_dict() for path in out.glob("*.csv")}

    options = follow_the_check(file := keep(own, tmp_path), schema)
    assert set(options[::2]) == advised
    clean = boxes(
        save(own, tmp_path / "clean.csv"), *["--person-column=record_id"] * (keep is redcap)
    )
    assert clean
    assert boxes(file, *options) == clean
