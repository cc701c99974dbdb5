"""Users' text stays text in the terminal."""

import logging
import os
import pty
import subprocess
import sys
import traceback
from contextlib import suppress

import pytest

from inpp import study
from inpp.cli.logs import start_log
from inpp.cli.output import progress_bar
from inpp.models.bundle.card import Training
from inpp.models.mviiie.joint import train_jointly
from inpp.rendering.text import table
from inpp.storage.errors import InputError
from tests.support.models import KEY, bundle_of, clinic_bundle
from tests.support.processes import eventually, inpp, installed, invoke
from tests.support.tables import as_records, clinic, clinic_schema, release_of, save

pytestmark = pytest.mark.usefixtures("forked")

LITERAL = ["dose [/day]", "Ward [code]", "[bold]x", ":smile:", "back\\", "{name} %s"]
SPELLED = ["5\u00a0mg", "東\u3000京", "می\u200cشود", "👩\u200d🔬"]
# A new window title, a C1 escape, a return, a bidirectional override, and an isolate.
STEERING, DEFUSED = "a\x1b]0;t\x07b\x9b2Jc\rd\u202ee\u2066f", "a�]0;t�b�2Jc�d�e�f"


def on_a_terminal(*command):
    ours, theirs = pty.openpty()
    environment, shown = os.environ | {"TERM": "xterm", "COLUMNS": "200"}, b""
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, env=environment, **streams) as process:
        os.close(theirs)
        with suppress(OSError):  # which is how Linux ends it
            while part := os.read(ours, 4_096):
                shown += part
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.parametrize("name", LITERAL + SPELLED)
def test_a_name_is_shown_as_it_is_written_in_headers_and_cells(name):
    header, _, row = table([name], [[name]]).splitlines()
    assert header == row == name


@pytest.mark.parametrize("name", LITERAL[:2])
def test_figures_by_a_column_whose_name_looks_like_markup(name, tmp_path):
    (tmp_path / "m.inpp").write_bytes(clinic_bundle("linear").seal(KEY))
    save(clinic(120).assign(**{name: [":smile:", "[/b]"] * 60}), tmp_path / "rows.csv")
    shown = invoke("evaluate", "m.inpp", "rows.csv", "--by", name, cwd=tmp_path).stdout
    first_cells = {line.strip().split("  ")[0] for line in shown.splitlines()}
    assert {name, ":smile:", "[/b]"} <= first_cells


@pytest.fixture(scope="module")
def odd_class(tmp_path_factory):
    """A model whose first class has a name that would steer a terminal, and rows for it."""
    folder, schema = tmp_path_factory.mktemp("odd"), clinic_schema()
    release = release_of(as_records(clinic(200)))
    schema = schema.model_copy(update={"classes": (STEERING, *schema.classes[1:])})
    options = Training(learner="linear", search="none", seed=0).options()
    bundle = bundle_of(*next(iter(train_jointly([release], schema, **options))))
    (folder / "m.inpp").write_bytes(bundle.seal(KEY))
    return folder / "m.inpp", save(clinic(9), folder / "rows.csv")


def test_predictions_are_defused_on_a_terminal_and_exact_in_a_pipe(odd_class):
    shown = on_a_terminal(installed(), "predict", *odd_class)
    assert f"p_{DEFUSED}" in shown
    assert not {*"\x1b\x07\x9b\u202e\u2066"} & {*shown}
    piped = subprocess.run([installed(), "predict", *odd_class], capture_output=True, check=True)
    assert f"p_{STEERING}".encode() in piped.stdout


def test_python_shows_results_and_errors_defused(odd_class):
    made = study.predict(*odd_class)
    assert f"p_{DEFUSED}" in repr(made)
    assert f"p_{STEERING}" in made.frame
    assert traceback.format_exception_only(InputError(STEERING))[0].endswith(f": {DEFUSED}\n")


def test_a_commands_error_is_defused(odd_class):
    assert DEFUSED in inpp("predict", odd_class[0], f"{STEERING}.csv", code=2).stderr


LIVE = """
import sys
from inpp.cli import live_status, output
from inpp.rendering.figures import Grid
from inpp.study.results import Result

name = sys.argv[1]
with output.progress_bar() as progress:
    progress(f"stage {name}", 0.5)
    output.warn(f"note {name}")
    output.confirm(f"question {name}")
live_status.time.sleep = lambda _: sys.exit()
grid = Grid([f"header {name}"], [[f"cell {name}"]])
live_status.watch_status(lambda: Result({}, [f"line {name}", grid], []), as_json=False)
"""


def test_progress_prompts_and_a_watched_status_show_names_as_text():
    name = "[/day] [code] :smile: "
    shown = on_a_terminal(sys.executable, "-c", LIVE, name + STEERING)
    for place in ("stage", "note", "question", "header", "cell", "line"):
        assert f"{place} {name}{DEFUSED}" in shown


def test_a_name_cannot_steer_the_log_or_forge_an_entry(capsys, monkeypatch):
    logger = logging.getLogger("inpp")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "setLevel", lambda _: None)
    start_log()
    logger.error("%s\n2027-01-01 00:00:00 INFO Released.", STEERING)
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith(f"ERROR {DEFUSED}")
    assert second.startswith("  2027")


def test_without_a_terminal_progress_is_a_few_lines_and_any_long_wait(capsys, monkeypatch):
    with progress_bar() as progress:
        for step in range(100):
            progress(f"round {step}", step / 200)
        monkeypatch.setattr("inpp.cli.output._LONG_STAGE_SECONDS", 0)
        progress("waiting for north", 0.5)
        said = []
        eventually(lambda: said.extend(capsys.readouterr().err.splitlines()) or len(said) > 3)
    assert said == [
        "[  0%] round 0",
        "[ 20%] round 40",
        "[ 40%] round 80",
        "[ 50%] waiting for north",
    ]
