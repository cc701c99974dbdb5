"""One cohort, as a REDCap export, an SPSS file, and a workbook in other units and spellings."""

import json

import pyreadstat
from typer.testing import CliRunner

from inpp.cli.main import app
from inpp.tables import Schema
from inpp.tables.reading import ReadOptions
from inpp.tables.reading.flags import options_of
from tests.support import gate
from tests.support.advice import options_in
from tests.support.processes import invoke
from tests.support.redcap import CHOICES, by_event, dictionary, patients, with_labels
from tests.support.study import LocalStudy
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


ADVISED = {redcap: [], spss: [], workbook: ["map_column", "map_value", "missing", "scale"]}


def test_three_sites_that_follow_the_messages_reach_the_boxes_of_clean_files(tmp_path):
    schema = tmp_path / "schema.toml"
    invoke("schema", "import", dictionary(tmp_path), "--label=died", "--out", schema)
    with LocalStudy(tmp_path, Schema.load(schema)) as study:
        for number, (keep, advised) in enumerate(ADVISED.items()):
            own, flags = COHORT[120 * number :][:120], {}
            options = follow_the_check(file := keep(own, tmp_path), schema)
            for flag, value in zip(options[::2], options[1::2], strict=True):
                flags.setdefault(flag[2:].replace("-", "_"), []).append(value)
            assert sorted(flags) == advised

            person = "record_id" if keep is redcap else None
            clean = study.owner(
                f"clean-{number}", own, ReadOptions(person_column=person), holdout_share=0.0
            )
            site = study.owner(keep.__name__, own, holdout_share=0.0)
            site.use_table(file, options_of(flags))
            found, wanted = (gate.propose(home, seed=1) for home in (site, clean))
            assert (found.draft.census.new, gate.objections(site)) == (120, [])
            assert found.digest == wanted.digest
