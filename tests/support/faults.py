"""A study under seeded faults: every kind of process is killed, and connections are cut.

North releases exact labels by itself. South hides them, sends pseudonyms, and needs its steward's
approval. Every round gives them new rows or a new q, and strikes while they act on that.
"""

import random
import time
from collections import Counter
from contextlib import ExitStack, suppress

import numpy as np
import pandas as pd
import psutil

from inpp.models import Bundle
from inpp.models.bundle.card import Training
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store import audit, members, releases
from inpp.parties.computation.store.files import named as named_files
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.approval import proposals
from inpp.parties.input.disclosing import share_key
from inpp.parties.input.home import OwnerHome
from inpp.privacy.drafting import released_keys
from inpp.privacy.ledger.entries import ReceiptEntry, ReleaseEntry
from inpp.protocol.channel import Unreachable
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import Study, read_encoding
from inpp.storage.files import write_atomically
from inpp.tables import Encoding, Groups, Release
from inpp.tables.reading import ReadOptions
from inpp.tables.sets import row_bytes
from tests.support.processes import Daemons, eventually, inpp
from tests.support.proxy import Proxy
from tests.support.study import set_policy
from tests.support.tables import clinic, clinic_schema

FAULTS = ("server", "north", "south", "steward", "worker", "labeller", "analyst", "connections")
COMMANDS = {
    "server": ("compute", "serve", "--home=compute"),
    "north": ("input", "serve", "--home=north"),
    "south": ("input", "serve", "--home=south"),
    "steward": ("input", "approve", "--yes", "--home=south"),
    "labeller": ("labels", "submit", "sets.csv", "--key=south.labelkey", "--home=labeller"),
    "analyst": ("results", "fetch", "--home=analyst"),
}


class FaultRun(ExitStack):
    def __init__(self, folder, seed):
        super().__init__()
        self.folder, self.rng, self.tally = folder, random.Random(seed), Counter()
        self.proxy, self.tables, self.owners = Proxy(), {}, {}
        self.callback(self.proxy.close)
        self.daemons = self.enter_context(Daemons(folder))
        self.asked = Encoding.of()
        study = Study("faults", clinic_schema(), self.asked)
        self.home = ComputeHome.create(
            folder / "compute", study, listen="127.0.0.1:0", address=self.proxy.address
        )
        self.proxy.target_port = int(self.home.settings.listen.rpartition(":")[2])
        self.operator = OperatorClient(self.home.operator())

    def run(self, rounds):
        """Returns counts of what happened. Raises AssertionError if a promise was broken."""
        self._convene()
        for number in range(rounds):
            if number % len(FAULTS) == 0:
                order = self.rng.sample(FAULTS, len(FAULTS))
            self._round(order[number % len(FAULTS)])
            self._check_nothing_acknowledged_is_lost()
        self._settle()
        for name in self.owners:
            self._check_released_once(name)
        self._check_the_rest()
        return self.tally

    def _convene(self):
        self._revive("server")
        roles = {"north": Role.INPUT, "south": Role.INPUT, "labeller": Role.LABELLER}
        for name, role in (roles | {"analyst": Role.RESULTS}).items():
            join(members.invite(self.home, name, role), self.folder / name)
        policies = {
            "north": {"approval": "auto"},
            "south": {"labels": "hidden", "pseudonyms": True},
        }
        for name, policy in policies.items():
            self.owners[name] = home = OwnerHome(self.folder / name)
            set_policy(home, **policy)
            self._add_rows(name, 400)
            home.use_table(self.folder / f"{name}.csv", ReadOptions(id_column="id"))
            self._revive(name)
        share_key(self.owners["south"], self.folder / "south.labelkey")
        known = self.tables["south"]
        wrong = np.where(known["diagnosis"] == "flu", "well", "flu")
        known[["id"]].assign(not_label=wrong).to_csv(self.folder / "sets.csv", index=False)
        eventually(lambda: len(self._states() & {"released", "awaiting-approval"}) == 2)

    def _round(self, fault):
        if self.rng.random() < 0.25:
            self.asked = Encoding.of(q=self.rng.choice([0.2, 0.5, 0.8, 1.0]))
            self.operator.request(self.asked)
        self._add_rows(
            "south" if fault in ("south", "steward") else "north", self.rng.randint(1, 40)
        )
        if fault == "south":
            self._approve()
        elif fault == "worker":
            eventually(self._working)
        elif fault in ("steward", "labeller", "analyst"):
            self.daemons.start(fault, *COMMANDS[fault])

        # Strike after a random time, or as soon as a random number of bytes has been uploaded.
        before, enough = self.proxy.bytes_sent, self.rng.randint(2_000, 60_000)
        deadline = time.monotonic() + self.rng.uniform(0, 4)
        while time.monotonic() < deadline and self.proxy.bytes_sent - before < enough:
            time.sleep(0.002)
        self.tally["faults during an upload"] += any(self.home.incoming.glob("*"))
        self.tally[f"faults: {fault}"] += 1
        if fault == "connections":
            self.proxy.cut()
        elif fault == "worker":
            for worker in self._workers():
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
        else:
            self.daemons.running[fault].kill()
            self.daemons.running[fault].wait()
        if fault in ("server", "north", "south"):
            self._revive(fault)

    def _revive(self, name):
        said = "Serving" if name == "server" else "Connected to"
        log = self.folder / f"{name}.log"
        before = log.read_text().count(said) if log.exists() else 0
        self.daemons.start(name, *COMMANDS[name])
        eventually(lambda: log.read_text().count(said) > before)

    def _add_rows(self, name, count):
        earlier = self.tables.get(name, clinic(0).assign(id=0))
        new = clinic(count, self.rng.getrandbits(32)).assign(id=len(earlier) + 1 + np.arange(count))
        self.tables[name] = pd.concat([earlier, new]) if len(earlier) else new
        write_atomically(self.folder / f"{name}.csv", self.tables[name].to_csv(index=False))

    def _approve(self):
        south = self.owners["south"]
        eventually(lambda: south.study.encoding == self.asked)
        with south.lock:
            proposals.approve(south, proposals.propose(south, south.study))

    def _workers(self):
        return psutil.Process(self.daemons.running["server"].pid).children()

    def _working(self):
        """A worker, for a new job if none is open."""
        jobs = self.operator.status().jobs
        assert all(job.state != "failed" or "died three times" in job.reason for job in jobs), jobs
        if not any(job.state in ("queued", "running") for job in jobs):
            self.operator.submit(Training(search="none", seed=0))
        return self._workers()

    def _states(self):
        with suppress(Unreachable):
            return {party.state for party in self.operator.status().parties}
        return set()

    def _check_nothing_acknowledged_is_lost(self):
        for name, home in self.owners.items():
            acknowledged = max((entry.of for entry in home.sent(ReceiptEntry)), default=0)
            held = releases.held_digest(self.home, name)
            since = [e.digest for e in home.sent(ReleaseEntry) if e.number >= acknowledged]
            assert held in since if acknowledged else held in ("", *since)
            assert self.daemons.running[name].poll() is None, self.daemons.log(name)

    def _settle(self):
        self._approve()
        inpp(*COMMANDS["labeller"], cwd=self.folder)

        def is_settled():
            status = self.operator.status()
            held = {party.name: party.release for party in status.parties}
            return all(
                held[name].digest == proposals.propose(home, home.study).digest
                and read_encoding(held[name].encoding) == self.asked
                and home.sent(ReceiptEntry)[-1].of == home.decision.number
                for name, home in self.owners.items()
            ) and not any(job.state in ("queued", "running") for job in status.jobs)

        eventually(lambda: time.sleep(0.5) or is_settled(), seconds=600)

    def _check_released_once(self, name):
        home = self.owners[name]
        home.ledger.verify()
        sent = [Release.from_bytes(home.ledger.attachment(e)) for e in home.sent(ReleaseEntry)]
        events = audit.events(self.home.database, who=name)
        stored = [event.detail for event in events if event.action == "released"]
        in_order = iter(release.digest() for release in sent)
        assert all(digest in in_order for digest in stored), "stored twice, or never approved"

        cohorts = home.cohorts()
        ids = released_keys(cohorts).ids
        census = proposals.propose(home, home.study).draft.census
        assert len(set(ids)) == len(ids) == sent[-1].coarse.counts.sum() == census.released
        assert census.rows == len(self.tables[name])
        assert census.withheld < 3 * self.asked.k

        def lines(*parts):
            groups = Groups.concatenate(parts)
            return set(row_bytes(groups.boxes.lo, groups.boxes.hi, groups.counts).tolist())

        final = lines(*(part for c in cohorts for part in (c.batch.coarse, c.batch.fine)))
        drawn = {}
        for release in sent:
            assert lines(release.coarse, release.fine) <= final, "a record left in two boxes"
            for key, ruled_out in zip(
                release.sets.pseudonyms, release.sets.labels.ruled_out, strict=True
            ):
                assert drawn.setdefault(bytes(key), bytes(ruled_out)) == bytes(ruled_out)
        self.tally.update({"releases approved": len(sent), "releases stored": len(stored)})
        self.tally["records released"] += len(ids)

    def _check_the_rest(self):
        with self.home.database.transaction() as connection:
            named = named_files(connection)
            assert connection.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            assert connection.execute("SELECT count(*) FROM submissions").fetchone()[0] == 1
        files = self.home.folder.glob("[rm]*s/*")
        assert {str(path.relative_to(self.home.folder)) for path in files} == named
        for name, (contribution, _) in releases.held(self.home).items():
            approved = self.owners[name].ledger.attachment(self.owners[name].decision)
            assert approved in [path.read_bytes() for path in self.home.releases.iterdir()]
            assert contribution.min_group >= self.asked.k

        for job in self.operator.status().jobs:
            assert job.state == "done" or "died three times" in job.reason, job.reason
            self.tally[f"jobs {job.state}"] += 1
        for path in (*self.home.models.glob("*"), *self.folder.glob("model.inpp")):
            assert Bundle.load(path, self.home.signer).card.study == "faults"
        for name in ("server", "north", "south"):
            assert "Traceback" not in self.daemons.log(name), self.daemons.log(name)
