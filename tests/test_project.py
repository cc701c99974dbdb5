import doctest
import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.contract import commands
from tests.support.light import HEAVY
from tests.support.processes import inpp, invoke
from tests.support.sources import FOLDERS, ROOT


def wheel_of(project, folder):
    """Build it from only those files that a container's build is given."""
    for name in re.findall("^!(.*)", (ROOT / "deploy/Dockerfile.dockerignore").read_text(), re.M):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, folder / name)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(command, cwd=folder / project, check=True, capture_output=True)
    return zipfile.ZipFile(next((folder / project).glob("dist/*.whl")))


@pytest.mark.parametrize(("project", "is_light"), [(".", False), ("deploy/owner", True)])
def test_each_wheel_holds_every_source_file_and_template(tmp_path, project, is_light):
    files = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file())
    expected = {f"inpp/{p.relative_to(ROOT)}" for p in files if "__pycache__" not in p.parts}
    wheel = wheel_of(project, tmp_path)
    assert {name for name in wheel.namelist() if name.startswith("inpp/")} == expected
    assert {f"inpp/{folder}/py.typed" for folder in FOLDERS} <= expected
    about = next(each for each in zipfile.Path(wheel).iterdir() if each.name != "inpp")
    assert "inpp = inpp.cli.main:main" in (about / "entry_points.txt").read_text()
    needed = {*re.findall(r"Requires-Dist: ([\w-]+)", (about / "METADATA").read_text())}
    assert needed >= {"opendp", "pyarrow"}
    assert HEAVY & needed == (set() if is_light else HEAVY)


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("inpp.cli.main", {"torch", "numpy", "grpc"}),
        ("inpp.study", {"numpy", "pandas", "grpc"}),
        ("inpp.parties.computation.server.listener", {"torch", "pyarrow", "scipy"}),
        ("inpp.parties.input.daemon.service", {"torch", "scipy"}),
        (
            "inpp.console.server, inpp.disclosures.tallies.wording",
            {"torch", "flwr", "onnx", "sklearn", "scipy", "pandas", "matplotlib"},
        ),
        ("inpp.parties.results.party", {"torch", "sklearn"}),
    ],
)
def test_only_training_loads_the_heavy_libraries(module, absent):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert not absent & set(loaded.stdout.split())


def test_no_commands_help_loads_numpy():
    script = """
import sys, click, typer
from inpp.cli.main import app
found = [typer.main.get_command(app)]
for command in found:
    command.get_help(click.Context(command))
    found += getattr(command, "commands", {}).values()
assert len(found) > 40 and "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_help_is_plain_text():
    shown = inpp("simulate", "--help").stdout
    assert "[required]" in shown
    assert "\\" not in shown


def test_the_help_of_simulate_starts_with_six_options_and_lists_each_once():
    shown = invoke("simulate", "--help").stdout
    flags = re.compile(r"^  (?:-h, )?(--[\w-]+)", re.MULTILINE)
    six = ["--label", "--out", "--owner-column", "--person-column", "--validate", "--plan"]
    assert flags.findall(shown)[:6] == six
    parameters = dict(commands())["inpp simulate"].params
    every = [each.opts[0] for each in parameters if each.param_type_name == "option"]
    assert sorted(flags.findall(shown)) == sorted(["--help", *every])


def test_no_summary_is_cut_short_in_a_list_of_commands():
    assert not [path for path, command in commands() if "..." in command.get_short_help_str(58)]


def test_the_examples_in_docstrings_run():
    attempted = 0
    for folder in FOLDERS:
        package = importlib.import_module(f"inpp.{folder}")
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.endswith("__main__"):
                result = doctest.testmod(importlib.import_module(found.name))
                assert not result.failed, found.name
                attempted += result.attempted
    assert attempted
