"""The commands' flags are the calls' keywords, and a mistake in either is explained."""

import inspect

import click
import numpy as np
import psutil
import pytest

from inpp import study
from inpp.study import Analyst, InputError, Operator
from tests.support.contract import commands
from tests.support.tables import clinic

OF_THE_TERMINAL = {"json", "watch"}
RENAMED = {"inpp results list": Analyst.models}


def calls():
    """Every command of the operator and the analyst but the daemon, and those without a home."""
    for path, command in commands():
        *group, name = path.split()[1:]
        holder = {("compute",): Operator, ("results",): Analyst}.get(tuple(group))
        if holder and name != "serve":
            yield path, command, RENAMED.get(path) or getattr(holder, name), {"home"}
        elif not group and name not in ("demo", "card", "doctor"):
            yield path, command, getattr(study, name), set()


def test_every_flag_is_a_keyword_with_the_same_default():
    checked = set()
    for path, command, call, elsewhere in calls():
        keywords = inspect.signature(call).parameters
        for option in (each for each in command.params if isinstance(each, click.Option)):
            name = option.opts[0].removeprefix("--").replace("-", "_")
            if name not in OF_THE_TERMINAL | elsewhere:
                assert name in keywords, f"{path} {option.opts[0]} has no keyword"
                default = keywords[name].default
                if default not in (None, inspect.Parameter.empty):
                    assert str(default) == str(option.default), f"{path} {option.opts[0]}"
                checked.add((path, name))
    assert {("inpp simulate", "rounds"), ("inpp results predict", "remote")} <= checked


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"owner_colum": "ward"}, "no option 'owner_colum'. Is it 'owner_column'"),
        ({"owners": 0}, r"owners=.*greater than or equal to 1"),
        ({"owners": "several"}, r"owners=.*integer"),
        ({"unlabelled": 1.5}, r"unlabelled=.*less than or equal to 1"),
        ({"mode": "federate"}, r"mode=.*'inpp', 'federated' or 'regression'"),
        ({"learner": "xgboost"}, "learner.*'boosting'"),
        ({"preset": "secret"}, "no preset 'secret'"),
        ({"seed": -1}, "seed="),
        ({"positive": "cold"}, "--positive .cold. is not a class"),
        ({"out": 7}, "it must be a path, and is of type int"),
        ({"rounds": np.int64(3)}, "--rounds is for a federated run"),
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
