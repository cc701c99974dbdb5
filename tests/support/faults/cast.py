"""The parties of a fault run, as processes behind a slow proxy, and what their people do.

North releases by itself, and south needs its steward. In a study of `sets`, south hides its labels
and sends pseudonyms, for which a labeller submits. North is in a second study too, which asks for
the same kind of release on fewer columns.
"""

from contextlib import ExitStack, suppress

import numpy as np
import pandas as pd
import psutil
from filelock import FileLock

from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, read_population
from inpp.models.bundle.card import Training
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store import members
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.steward import erasure
from inpp.parties.input.steward.steward import Steward
from inpp.parties.input.steward.upkeep import share_key
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import Study
from inpp.storage.files import write_atomically
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from tests.support import gate
from tests.support.processes import Daemons, eventually
from tests.support.proxy import Proxy
from tests.support.study import ALLOWS_GROUPS, set_policy
from tests.support.tables import clinic, clinic_schema

KINDS = ("boxes", "tallies", "sets")
OWNERS = ("north", "south")
DAEMONS = ("server", "second server", *OWNERS)
COMMANDS = {
    "server": ("compute", "serve", "--home=compute"),
    "second server": ("compute", "serve", "--home=second"),
    "withdrawer": ("input", "withdraw", "--yes", "--study=second", "--home=north"),
    "north": ("input", "serve", "--home=north"),
    "south": ("input", "serve", "--home=south"),
    "steward": ("input", "approve", "--yes", "--home=south"),
    "eraser": ("input", "erase", "--yes"),
    "labeller": ("labels", "submit", "sets.csv", "--key=south.labelkey", "--home=labeller"),
    "analyst": ("results", "fetch", "--home=analyst"),
}


class SecondStudy:
    def __init__(self, folder, first):
        self.proxy, self.owners = Proxy(), {}
        schema = first.schema.model_copy(update={"columns": first.schema.columns[1:]})
        self.home = ComputeHome.create(
            folder / "second",
            Study("second", schema, first.encoding),
            listen="127.0.0.1:0",
            address=self.proxy.address,
        )
        self.proxy.target_port = int(self.home.settings.listen.rpartition(":")[2])

    def take_in(self, owner):
        join(members.invite(self.home, "north", Role.INPUT), owner.folder)
        self.owners["north"] = view = owner.studies()[1]
        eventually(lambda: view.has_heard_of_study, seconds=600)


class Cast(ExitStack):
    def __init__(self, folder, kind, python, rng):
        super().__init__()
        self.folder, self.kind, self.python, self.rng = folder, kind, python, rng
        self.proxy, self.tables, self.owners = Proxy(), {}, {}
        self.callback(self.proxy.close)
        self.daemons = self.enter_context(Daemons(folder))
        self.asked = Encoding.of("private") if kind == "tallies" else Encoding.of("balanced")
        study = Study("faults", clinic_schema(fine=kind != "tallies"), self.asked)
        self.home = ComputeHome.create(
            folder / "compute", study, listen="127.0.0.1:0", address=self.proxy.address
        )
        self.proxy.target_port = int(self.home.settings.listen.rpartition(":")[2])
        self.operator = OperatorClient(self.home.operator())
        self.second = SecondStudy(folder, study)
        self.callback(self.second.proxy.close)

    def convene(self):
        self.revive("server")
        self.revive("second server")
        roles = dict.fromkeys(OWNERS, Role.INPUT) | {"labeller": Role.LABELLER}
        for name, role in (roles | {"analyst": Role.RESULTS}).items():
            join(members.invite(self.home, name, role), self.folder / name)
        for name in OWNERS:
            self.owners[name] = home = OwnerHome(self.folder / name)
            set_policy(home, approval="auto" if name == "north" else "manual", max_validations=999)
            if self.kind == "tallies":
                set_policy(home, record_epsilon=999.0)
            else:
                set_policy(home, **ALLOWS_GROUPS)
            if (self.kind, name) == ("sets", "south"):
                set_policy(home, labels="hidden", pseudonyms=True)
            self.add_rows(name, 200)
            home.use_table(
                self.folder / f"{name}.csv", ReadOptions(id_column="id"), one_row_per_person=True
            )
            home.set_study(self.home.study)
            self.approve(name)
            self.revive(name)
        self.second.take_in(self.owners["north"])
        self.approve_second()
        if self.kind == "sets":
            share_key(self.owners["south"], self.folder / "south.labelkey")
            known = self.tables["south"]
            wrong = np.where(known["diagnosis"] == "flu", "well", "flu")
            known[["id"]].assign(not_label=wrong).to_csv(self.folder / "sets.csv", index=False)
        eventually(lambda: len(self.query("SELECT 1 FROM releases")) == len(OWNERS))

    def query(self, sql, *parameters):
        return self.home.database.query(sql, *parameters)

    def start(self, name, *more):
        words = "-P", "-m", "inpp.cli", *COMMANDS[name], *more
        return self.daemons.start(name, *words, command=self.python)

    def revive(self, name):
        said = "Serving" if name.endswith("server") else "Connected to"
        log = self.folder / f"{name}.log"
        before = log.read_text().count(said) if log.exists() else 0
        self.start(name)
        eventually(lambda: log.read_text().count(said) > before, seconds=600)

    def kill(self, name):
        if name == "connections":
            self.proxy.cut()
            self.second.proxy.cut()
        elif name == "worker":
            for worker in self.workers():
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
        else:
            self.daemons.running[name].kill()
            self.daemons.running[name].wait()
        if name in DAEMONS:
            home = self.folder / COMMANDS[name][-1].removeprefix("--home=")
            with FileLock(home / "daemon.lock"):  # it is free once the fork has gone too
                pass
            self.revive(name)

    def workers(self):
        """Known by this very home's path among their arguments."""
        found = psutil.process_iter(["cmdline"])
        wanted = {self.python, "inpp.parties.computation.jobs.worker", "compute"}
        mine = [each for each in found if wanted <= {*(each.info["cmdline"] or ())}]
        with suppress(psutil.NoSuchProcess):
            return [each for each in mine if each.cwd() == str(self.folder.resolve())]
        return []

    def ask_anew(self):
        if self.kind == "tallies":
            self.asked = Encoding.of("private", record_epsilon=self.rng.choice([2, 3]))
        else:
            self.asked = Encoding.of("balanced", q=self.rng.choice([0.2, 0.5, 0.8, 1.0]))
        self.operator.request(self.asked)

    def add_rows(self, name, count):
        earlier = self.tables.get(name)
        first = 1 if earlier is None else earlier["id"].max() + 1
        new = clinic(count, self.rng.getrandbits(32)).assign(id=first + np.arange(count))
        self.put(name, pd.concat([earlier, new], ignore_index=True))

    def put(self, name, table):
        self.tables[name] = table
        write_atomically(self.folder / f"{name}.csv", table.to_csv(index=False))

    def approve(self, name):
        home = self.owners[name]
        eventually(lambda: home.study.encoding == self.asked, seconds=600)
        self._approve(home)

    def approve_second(self):
        self._approve(self.second.owners["north"])

    def _approve(self, home):
        with home.lock:
            if self.kind != "tallies":
                gate.approve(home)
                return
            people, adding = read_population(home, home.study.schema), None
            if people.batches and people.uncounted:
                adding = Adding.NEW_PEOPLE if people.can_grow else Adding.EVERYONE
            if (case := Steward(home).review("release", adding)).is_open:
                Steward(home).approve("release", case.request.digest, adding=adding)

    def erase(self, name):
        with (home := self.owners[name]).lock:
            if not (plan := erasure.plan_erasure(home)).is_empty:
                erasure.record_erasure(home, plan)

    def open_jobs(self):
        return queue.unfinished(self.home)

    def train(self, home=None):
        """A new job, unless one is open, or an erasure has left nothing to train on for now."""
        home = home or self.home
        if not queue.unfinished(home) and home.database.query("SELECT 1 FROM releases"):
            cheap = {"learner": "linear"} if self.kind == "boxes" else {}
            queue.add(home, Training(search="none", seed=0, wait_seconds=60, **cheap), "operator")
