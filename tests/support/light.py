"""An environment that has only what an owner's light install would, linked from this one."""

import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

import inpp.cli
from tests.support.sources import ROOT

HEAVY = {"torch", "flwr", "onnx", "onnxruntime", "scikit-learn", "pandas"}


def light_install(folder):
    """Make the environment, and give its `inpp` command."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "inpp").symlink_to(Path(inpp.cli.__file__).parents[1])
    found = _with_dependencies(owners_requirements())
    assert not HEAVY & found.keys()
    for each in found.values():
        for top in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(each.locate_file(top))
    (packages / "inpp-0.dist-info").mkdir()
    (packages / "inpp-0.dist-info/METADATA").write_text("Name: inpp\nVersion: 0+owner\n")
    command = folder / "bin" / "inpp"
    command.write_text(f"#!{folder}/bin/python -E\nfrom inpp.cli.main import main\nmain()\n")
    command.chmod(0o700)
    return str(command)


def owners_requirements():
    whole, owner = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())
        for folder in (".", "deploy/owner")
    )
    wanted = map(Requirement, whole["project"]["dependencies"])
    return [each for each in wanted if each.name not in owner["tool"]["inpp"]["leave-out"]]


def _with_dependencies(requirements):
    found = {}
    for requirement in requirements:
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            each = distribution(requirement.name)
            if found.setdefault(each.name, each) is each:
                requirements += map(Requirement, each.requires or ())
    return found
