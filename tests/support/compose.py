"""Runs the services of deploy/compose.yaml as plain processes, with folders for their volumes."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from tests.support.processes import INPP, eventually
from tests.support.tables import clinic, clinic_schema, save

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
WORKDIR = "/var/lib/inpp/"


class Compose:
    """`enter` gives the words that put a service's commands in its own network, if it has one."""

    def __init__(self, daemons, variables, enter=lambda service: []):
        self.daemons, self.enter = daemons, enter
        self.variables = {"WHOSE_ROWS": "--one-row-per-person"} | variables
        self.services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
        self.volumes = daemons.folder / "volumes"
        for name, service in self.services.items():
            for source, target, *_ in (volume.split(":") for volume in service["volumes"]):
                (self.volumes / source).mkdir(parents=True, exist_ok=True)
                link = daemons.folder / name / target.removeprefix(WORKDIR)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(self.volumes / source)
        clinic_schema(fine=False).save(self.volumes / "data/compute/schema.toml")
        for seed, owner in enumerate(("north", "south")):
            save(clinic(400, seed), self.volumes / f"data/{owner}/{owner}.csv")

    def up(self):
        self.start("compute")
        eventually(lambda: "Serving" in self.daemons.log("compute"))
        self.run("compute", *self.services["compute"]["healthcheck"]["test"][1:])
        for owner in ("north", "south"):
            self.start(owner)
        for owner in ("north", "south"):
            eventually(lambda owner=owner: "The study asks for" in self.daemons.log(owner))
        return self.run("analyst", *self._command("analyst"))

    def start(self, name):
        return self.daemons.start_any(name, **self._process(name, self._command(name)))

    def run(self, name, *words):
        done = subprocess.run(
            **self._process(name, words), capture_output=True, text=True, input="y\n"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _command(self, name):
        return list(map(self._filled, self.services[name]["command"]))

    def _filled(self, text):
        def fill(found):
            return "$" if found[0] == "$$" else self.variables[found[1]]

        return re.sub(r"\$\$|\$\{(\w+):-.*?}", fill, text)

    def _process(self, name, words):
        image = {"INPP_HOME": "home", "PATH": f"{Path(INPP).parent}:{os.environ['PATH']}"}
        own = {key: self._filled(text) for key, text in self.services[name]["environment"].items()}
        return {
            "args": [*self.enter(name), *words],
            "cwd": self.daemons.folder / name,
            "env": os.environ | image | own,
        }
