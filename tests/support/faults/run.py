"""Each round gives the parties something to do, and strikes while they do it."""

import hashlib
import random
import time
from collections import Counter
from contextlib import suppress

from inpp.parties.computation.jobs import queue
from inpp.parties.computation.store import catalogue
from inpp.parties.computation.store.integrity import Damaged
from inpp.tables.guarantee import Guarantee
from tests.support.damage import flip
from tests.support.faults import promises
from tests.support.faults.cast import DAEMONS, OWNERS, Cast
from tests.support.forking import PARSED
from tests.support.processes import eventually

_PATIENCE_SECONDS = 900  # it only keeps a failure from hanging


def faults_for(kind):
    kills = (*DAEMONS, "connections", "steward", "worker", "analyst")
    own = "labeller" if kind == "sets" else "validation"
    return (*kills, own, "erasure", "withdrawal", "flipped bit", "deleted file")


class FaultRun(Cast):
    def __init__(self, folder, kind, python, seed):
        super().__init__(folder, kind, python, random.Random(seed))
        self.tally, self.damaged = Counter(), set()
        (self.folder / PARSED).touch()

    def run(self, rounds):
        """Returns counts of what happened. Raises AssertionError if a promise was broken."""
        self.convene()
        if self.kind == "sets":
            self._submit_sets()
        faults = faults_for(self.kind)
        for number in range(rounds):
            if number % len(faults) == 0:
                order = self.rng.sample(faults, len(faults))
            self._round(order[number % len(faults)])
            promises.nothing_acknowledged_is_lost(self)
        self._settle()
        return self.tally + promises.all_hold(self) + Counter({f"rounds on {self.kind}": rounds})

    def _round(self, fault):
        self.tally[f"faults: {fault}"] += 1
        if fault == "erasure":
            self._erasure(self.rng.choice(OWNERS))
        elif fault == "withdrawal":
            self._withdrawal()
        elif fault == "validation":
            self._validation()
        elif fault in ("flipped bit", "deleted file"):
            self._damage(fault)
        else:
            self._kill_at_work(fault)

    def _kill_at_work(self, victim):
        if self.rng.random() < 0.15:
            self.ask_anew()
        owner = "south" if victim in ("south", "steward") else "north"
        self.add_rows(owner, self.rng.randint(1, 30))
        if victim == "second server":
            self.approve_second()
            if self.kind == "tallies":  # for the sake of its second upload
                self.train(self.second.home)
        elif victim == "south" or (self.kind == "tallies" and victim in (*DAEMONS, "connections")):
            self.approve(owner)
        elif victim == "worker":
            self._await(lambda: self.train() or self.workers())
        elif victim in ("steward", "labeller", "analyst"):
            self.start(victim)
        self._strike(victim)

    def _strike(self, victim):
        """After a random time, or as soon as a random number of bytes has been uploaded."""
        before, enough = self.proxy.bytes_sent, self.rng.randint(2_000, 40_000)
        deadline = time.monotonic() + self.rng.uniform(0, 2.5)
        while time.monotonic() < deadline and self.proxy.bytes_sent - before < enough:
            time.sleep(0.01)
        self.tally["strikes during an upload"] += any(self.home.incoming.glob("*"))
        self.kill(victim)

    def _erasure(self, owner):
        table = self.tables[owner]
        self.put(owner, table.drop(self.rng.choice(list(table.index[:-1]))))
        eraser = self.start("eraser", f"--home={owner}")
        self._strike(self.rng.choice(("eraser", "server", owner, "connections")))
        eraser.wait()
        self.erase(owner)  # as its steward would, had the command been cut short

    def _withdrawal(self):
        """From the second study, while the first goes on."""
        withdrawer = self.start("withdrawer")
        self._strike(self.rng.choice(("withdrawer", "second server", "north", "connections")))
        withdrawer.wait()
        self.approve_second()

    def _validation(self):
        self._await(lambda: self._has_model() or self.train())
        self.operator.evidence.submit("", 0, "flu", Guarantee.of(1))
        self._strike(self.rng.choice(("worker", "server", "north", "connections")))

    def _has_model(self):
        return self.query("SELECT 1 FROM models WHERE NOT deleted")

    def _damage(self, fault):
        """The file is chosen and struck under the write lock, so that it is not replaced first."""
        self._await(lambda: self.query("SELECT 1 FROM releases") or self.approve("south"))
        with self.home.database.transaction() as connection:
            stored = connection.execute("SELECT name, kind, whose FROM stored").fetchall()
            if not (stored := [row for row in stored if (self.home.folder / row[0]).exists()]):
                self.tally["rounds that found no file to strike"] += 1
                return
            shares = Counter(row["kind"] for row in stored)
            weights = [(4 if r["kind"] == "release" else 1) / shares[r["kind"]] for r in stored]
            name, kind, whose = self.rng.choices(stored, weights)[0]
            whole = (path := self.home.folder / name).read_bytes()
            if fault == "deleted file":
                path.unlink()
            else:
                flip(path, self.rng.randrange(len(whole)))
                self.damaged.add(hashlib.sha256(path.read_bytes()).hexdigest())
        self.tally[f"struck: a {kind}"] += 1

        def is_over():
            with suppress(FileNotFoundError):
                return path.read_bytes() == whole
            return not self.query("SELECT 1 FROM stored WHERE name = ?", name)

        if kind == "model":
            self._refuse_model(whose)
            path.write_bytes(whole)
        elif kind == "submission":
            self.approve("south")  # without its release, no job would read the sets
            self._await(lambda: self._is_noticed(name) or is_over() or self.train())
            self._submit_sets()
        else:
            if fault == "flipped bit":  # which only a job, or a restart, brings to light
                self.train()
            if self.rng.random() < 0.5:
                self._strike(self.rng.choice(("server", whose, "connections")))
            self._await(lambda: is_over() or (fault == "flipped bit" and self.train()))

    def _is_noticed(self, name):
        return self.query("SELECT 1 FROM checks WHERE name = ? AND fault != ''", name)

    def _refuse_model(self, model):
        with suppress(Damaged):
            catalogue.find_model(self.home, model)
            raise AssertionError(f"{model} would have been served while damaged")

    def _submit_sets(self):
        self._await(lambda: self.start("labeller").wait() == 0 or self.approve("south"))

    def _await(self, condition):
        eventually(condition, _PATIENCE_SECONDS)

    def _settle(self):
        for name in OWNERS:
            self.approve(name)
        self.approve_second()
        self._await(lambda: not queue.unfinished(self.second.home))
        self._await(lambda: promises.is_up_to_date(self) and not self.open_jobs())
        if self.kind == "sets":
            self._submit_sets()
        self._await(
            lambda: not self.query("SELECT 1 FROM questions WHERE is_open AND answer ISNULL")
        )
        self._await(lambda: promises.is_up_to_date(self))
