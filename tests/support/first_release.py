"""The first release, installed from the repository's history beside today's code.

    old = first_release.install(folder)
    subprocess.run([old.inpp, "--help"]); subprocess.run([old.python, "script.py"])

It gets a virtual environment of its own, so every process that it starts with `sys.executable`
is the first release too. The dependencies are those of the present environment.
"""

import io
import json
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import INPP

COMMIT = "291d0ee8b97edb61d8068629b7e1bb761ef1d09d"
ROOT = Path(__file__).resolve().parents[2]

_RUN_ALL = """
import gc, json, sys
gc.disable()
from inpp.cli.main import app
for arguments in json.loads(sys.argv[1]):
    assert not app(arguments, standalone_mode=False)
"""


class NoHistory(Exception):
    pass


@dataclass(frozen=True)
class Installation:
    """The paths of an installation's Python and of its command."""

    python: str
    inpp: str

    def run_all(self, lines, cwd, prelude=""):
        """Commands in one process, which saves their imports. Returns all that they printed."""
        words = json.dumps([line.split() for line in lines])
        script = [self.python, "-P", "-c", prelude + _RUN_ALL, words]
        done = subprocess.run(script, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


TODAY = Installation(sys.executable, INPP)


def install(folder):
    folder = Path(folder).resolve()
    project = tomllib.loads(_git("show", f"{COMMIT}:pyproject.toml").decode())

    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    extract(project["tool"]["setuptools"]["package-dir"].values(), packages / "inpp")
    # As a namespace package, it would take in every module of today's that is on the path.
    (packages / "inpp/__init__.py").touch()
    version = project["project"]["version"]
    (record := packages / f"inpp-{version}.dist-info").mkdir(exist_ok=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: inpp\nVersion: {version}\n")
    dependencies = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    (packages / "dependencies.pth").write_text("\n".join(dependencies))

    python, command = folder / "bin/python", folder / "bin/inpp"
    command.write_text(f'#!/bin/sh\nexec "{python}" -P -m inpp.cli "$@"\n')
    command.chmod(0o755)
    return Installation(str(python), str(command))


def extract(paths, folder):
    with tarfile.open(fileobj=io.BytesIO(_git("archive", COMMIT, *paths))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(folder)


def _git(*arguments):
    done = subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True)
    if done.returncode:
        raise NoHistory(
            f"The first release is installed from commit {COMMIT[:7]}, which this checkout lacks. "
            f"Use a full clone, or run `git fetch --unshallow`. Git said: {done.stderr.decode()}"
        )
    return done.stdout
