"""The commands' flags are the calls' keywords, and a mistake in either is explained."""

import inspect
from typing import Annotated

import numpy as np
import psutil
import pytest
import typer
from pydantic import Field
from typer.testing import CliRunner

from inpp import study
from inpp.cli.flags import with_flags
from inpp.study import InputError, Result
from inpp.study.arguments import takes
from inpp.study.options.groups import Writing
from inpp.tables.options import Columns, Flag
from tests.support.processes import inpp_json
from tests.support.tables import clinic


def test_one_field_is_a_keyword_and_a_flag_with_its_help():
    class Toy(Writing):
        """Count things."""

        columns: Annotated[Columns, Flag("COL...")] = Field(kw_only=False)
        most: Annotated[int, Field(ge=1)] = 3
        """How many."""

    @takes(Toy)
    def toy(options):
        return Result({"columns": options.columns, "most": options.most}, [], [])

    app = typer.Typer(rich_markup_mode=None)

    @app.command()
    @with_flags(Toy)
    def command(given):
        print(toy(**given).summary)

    assert str(inspect.signature(toy)) == "(columns, *, overwrite=False, most=3)"
    assert toy("age", most=None).summary == {"columns": ("age",), "most": 3}
    shown = CliRunner().invoke(app, ["age", "sex", "--most=2"]).stdout
    assert shown == "{'columns': ('age', 'sex'), 'most': 2}\n"
    assert "How many. [default: 3]" in CliRunner().invoke(app, ["--help"]).stdout


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"rounds": 3}, ["--rounds"]),
        ({"no_noise": True, "client": "north"}, ["--no-noise", "--client"]),
        ({"mode": "federated", "balance_classes": True}, ["--balance-classes"]),
        ({"mode": "federated", "no_noise": True, "learner": "linear"}, ["--learner linear"]),
        ({"mode": "regression", "learner": "network"}, ["--learner network"]),
        (
            {"mode": "regression", "search": "paper", "momentum": 0},
            ["--search paper", "--momentum"],
        ),
        ({"mode": "federated", "oversample": True}, ["--oversample"]),
        ({"preset": "balanced", "labels": "sets", "learner": "svm"}, ["--learner svm"]),
    ],
)
def test_an_option_that_the_mode_would_ignore_is_refused_by_name(options, flags):
    with pytest.raises(InputError) as caught:
        study.simulate(clinic(160), label="diagnosis", **options)
    assert caught.value.code == "unused-option"
    assert all(flag in str(caught.value) for flag in flags)


def test_with_json_an_error_carries_its_code(tmp_path):
    said = inpp_json("compute", "train", "--rounds=3", "--home", tmp_path, code=2)
    assert said["code"] == "unused-option"
    assert "--rounds" in said["error"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"owner_colum": "ward"}, "no option 'owner_colum'. Is it 'owner_column'"),
        ({"owners": 0}, r"--owners .*greater than or equal to 1"),
        ({"owners": "several"}, r"--owners .*integer"),
        ({"unlabelled": 1.5}, r"--unlabelled .*less than or equal to 1"),
        ({"mode": "federate"}, r"--mode .*'inpp', 'federated' or 'regression'"),
        ({"learner": "xgboost"}, "learner.*'boosting'"),
        ({"preset": "secret"}, "no preset 'secret'"),
        ({"seed": -1}, "--seed is not valid"),
        ({"positive": "cold"}, "--positive .cold. is not a class"),
        ({"out": 7}, "it must be a path, and is of type int"),
        ({"rounds": np.int64(3)}, "no use for --rounds"),
        ({"drop": "no such"}, "no column 'no such'"),
        ({"test": np.zeros((3, 3))}, "test is of type ndarray. Give a pandas DataFrame"),
        ({"data": clinic(0)}, "data is an empty DataFrame"),
        ({"data": []}, "holds no table"),
        ({"data": clinic(9)["age"]}, "data is of type Series"),
        ({"data": "absent.csv"}, "Cannot read absent.csv"),
        ({"data": [clinic(50), clinic(50)], "owners": 3}, "only one of them"),
        ({"label": "diagnose"}, "no column 'diagnose'.*Is it 'diagnosis'"),
    ],
)
def test_a_mistake_is_our_own_error_and_leaves_nothing(options, message, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InputError, match=message):
        study.simulate(**{"data": clinic(160), "label": "diagnosis"} | options)
    assert not list(tmp_path.iterdir())


def test_a_missing_argument_is_named():
    with pytest.raises(InputError, match=r"missing.*'label'"):
        study.simulate(clinic(160))


def test_an_interrupt_ends_a_trials_processes_and_removes_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before, started = set(psutil.Process().children()), set()

    def interrupt(stage, share):
        started.update(set(psutil.Process().children()) - before)
        if started:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.simulate(clinic(160), label="diagnosis", progress=interrupt)
    assert not any(process.is_running() for process in started)
    assert not list(tmp_path.iterdir())
