"""Parties of the first release beside today's, as real processes.

Each study is slow to start, so its tests share it, and those that change it for good come last.
"""

import json
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest
import tomlkit

from inpp.parties.computation.operator_client import OperatorClient
from inpp.protocol.channel import connect
from inpp.protocol.identity import Invite, Membership
from inpp.protocol.joining import join
from inpp.protocol.versions import MustUpgrade
from tests.support.first_release import TODAY
from tests.support.processes import Daemons, eventually, inpp, invoke
from tests.support.tables import clinic, clinic_schema, save

QUICK = ("--search", "none", "--seed", "0")
TABLES = {"north": clinic(200, 1), "twin": clinic(200, 1), "south": clinic(200, 2)}
ROLES = dict.fromkeys(TABLES, "input") | {
    "analyst": "results",
    "ann": "labeller",
    "remote": "operator",
}
UNSEEN = clinic(60, 3)


class MixedStudy:
    """The server and the owner `twin` run one version, and all the other parties the other."""

    def __init__(self, daemons, server, others):
        self.folder, self.daemons = daemons.folder, daemons
        self.versions = dict.fromkeys(ROLES, others) | {"compute": server, "twin": server}

        clinic_schema().save(self.folder / "schema.toml")
        save(UNSEEN, self.folder / "unseen.csv")
        init = "compute init --schema schema.toml --listen 127.0.0.1:0"
        roles = ROLES | {"test": "operator"}
        invites = [f"compute invite {name} --role {role}" for name, role in roles.items()]
        server.run_all([f"{line} --home compute" for line in (init, *invites)], self.folder)
        self.start("compute", "compute serve")
        eventually(lambda: "Serving" in daemons.log("compute"))
        for version in (server, others):
            names = [name for name in ROLES if self.versions[name] is version]
            version.run_all([f"join {name}.invite --home {name}" for name in names], self.folder)
        self.operator = OperatorClient(
            join(Invite.load(self.folder / "test.invite"), self.folder / "test")
        )
        for name, frame in TABLES.items():
            self.write_table(name, frame)
            policy = tomlkit.parse((path := self.folder / name / "policy.toml").read_text())
            policy.update(approval="auto", federated=True, plain_updates=True, pseudonyms=True)
            path.write_text(tomlkit.dumps(policy))
            self.start(name, f"input serve {name}.csv --id-column id --seed 5")
        eventually(lambda: all(self.party(name).state == "released" for name in TABLES))

    def run(self, home, line, *more, code=0):
        version, arguments = self.versions[home], (*line.split(), *more, "--home", home, "--json")
        if version is TODAY and not code:
            done = invoke(*arguments, cwd=self.folder)
        else:
            done = inpp(*arguments, cwd=self.folder, code=code, command=version.inpp)
        return done.stderr if code else json.loads(done.stdout)

    def start(self, home, line):
        self.daemons.start(home, *line.split(), "--home", home, command=self.versions[home].inpp)

    def upgrade(self, home, line):
        self.daemons.stop(home)
        self.versions[home] = TODAY
        self.start(home, line)

    def write_table(self, name, frame):
        written = save(frame.reset_index(drop=True).reset_index(names="id"), self.folder / "table")
        shutil.move(written, self.folder / f"{name}.csv")

    def party(self, name):
        return next(party for party in self.operator.status().parties if party.name == name)

    def federate(self, *clients, aggregation):
        line = f"compute train --mode federated --aggregation {aggregation} --rounds 3 --seed 0"
        trained = self.run("remote", line, *(f"--client={name}" for name in clients))
        return {score["owner"] for score in trained["scores"] if score["rows"]}

    def accuracy(self, *options):
        self.run("analyst", "results predict unseen.csv --out answers.csv", *options)
        answers = pd.read_csv(self.folder / "answers.csv")
        (self.folder / "answers.csv").unlink()
        return (answers["prediction"] == UNSEEN["diagnosis"]).mean()


@contextmanager
def running(folders, server, others):
    with Daemons(folders.mktemp("mixed")) as daemons:
        yield MixedStudy(daemons, server, others)


class BothWays:
    """What both versions know."""

    def test_owners_of_both_versions_release_the_same_bytes(self, mixed):
        north, twin, south = (mixed.party(name).release.digest for name in TABLES)
        assert north == twin != south

    def test_a_model_is_trained_scored_fetched_and_used(self, mixed):
        trained = mixed.run("remote", "compute train", *QUICK)  # with its own version's default
        assert {score["owner"] for score in trained["scores"] if score["rows"]} == set(TABLES)
        assert mixed.accuracy() > 0.8
        assert not any(party.reason for party in mixed.operator.status().parties)

    def check_a_labellers_sets_meet_new_rows(self, mixed):
        mixed.write_table("south", pd.concat([TABLES["south"], UNSEEN.assign(diagnosis=None)]))
        eventually(lambda: mixed.party("south").release.label_sets == len(UNSEEN))
        mixed.run("south", "input share-key --out south.labelkey")
        save(pd.DataFrame({"id": [200, 201, 999], "not_label": "flu"}), mixed.folder / "ann.csv")
        receipt = mixed.run("ann", "labels submit ann.csv --key south.labelkey --id-column id")
        assert (receipt["records"], receipt["unmatched"]) == (3, 1)


class TestOldPartiesWithANewServer(BothWays):
    @pytest.fixture(scope="class")
    @classmethod
    def mixed(cls, old, tmp_path_factory):
        with running(tmp_path_factory, TODAY, old) as study:
            yield study

    def test_owners_of_both_versions_share_a_secure_federated_run(self, mixed):
        assert mixed.federate(*TABLES, aggregation="secure") == set(TABLES)
        assert mixed.accuracy() > 0.7

    def test_a_newer_kind_of_model_names_who_must_upgrade_and_is_scored_once_they_do(self, mixed):
        trained = mixed.run("compute", "compute train --learner linear", *QUICK)
        scores = {score["owner"]: score for score in trained["scores"]}
        assert scores["twin"]["rows"]
        assert all("must upgrade" in scores[name]["declined"] for name in ("north", "south"))
        for operator in ("compute", "remote"):
            parties = mixed.run(operator, "compute status")["parties"]
            told = {party["name"] for party in parties if "must upgrade" in party["reason"]}
            assert told == {"north", "south", "analyst", "remote"}
        assert "Upgrade inpp" in mixed.run("analyst", "results fetch --out new.inpp", code=2)
        eventually(lambda: "Upgrade inpp" in mixed.daemons.log("north"))
        assert mixed.accuracy("--remote") > 0.7
        described = mixed.run("compute", "compute describe")
        assert [site["name"] for site in described["sites"]] == ["twin"]
        assert all("must upgrade" in described["absent"][name] for name in ("north", "south"))

        mixed.upgrade("north", "input serve")
        eventually(lambda: sum(bool(s.rows) for s in mixed.operator.status().models[-1].scores) > 1)
        assert not mixed.party("north").reason

    def test_a_labellers_sets_meet_new_rows(self, mixed):
        self.check_a_labellers_sets_meet_new_rows(mixed)


class TestNewPartiesWithAnOldServer(BothWays):
    @pytest.fixture(scope="class")
    @classmethod
    def mixed(cls, old, tmp_path_factory):
        with running(tmp_path_factory, old, TODAY) as study:
            yield study

    def test_a_new_owner_trains_in_an_old_servers_federated_run(self, mixed):
        assert mixed.federate("north", aggregation="plain") == {"north"}
        assert mixed.accuracy() > 0.7

    def test_what_the_server_lacks_is_refused_with_who_must_upgrade(self, mixed):
        jobs = len(mixed.operator.status().jobs)
        refusal = mixed.run("remote", "compute train --learner boosting", code=1)
        assert "lacks --learner boosting. Its operator must upgrade" in refusal
        with pytest.raises(MustUpgrade, match="Its operator must upgrade"):
            mixed.run("remote", "compute validate")
        assert len(mixed.operator.status().jobs) == jobs
        with pytest.raises(MustUpgrade, match="Its operator must upgrade"):  # noqa: SIM117
            with connect(Membership.of(mixed.folder / "remote")) as channel:
                channel.unary_unary("/inpp.v1.StudyService/AddedLater")(b"")

    def test_a_labellers_sets_meet_new_rows(self, mixed):
        self.check_a_labellers_sets_meet_new_rows(mixed)

    def test_an_erasure_replaces_the_release_and_is_finished_after_the_upgrade(self, mixed):
        before = mixed.party("north").release
        mixed.write_table("north", TABLES["north"][:-10])
        done = mixed.run("north", "input erase --yes")
        assert (done["gone"], done["delivered"]) == (10, False)
        assert mixed.party("north").release.en_boxes < before.en_boxes
        eventually(lambda: "cannot erase" in mixed.daemons.log("north"))

    def test_homes_of_the_first_release_open_whole_and_release_the_same_bytes(self, mixed):
        before = mixed.run("compute", "compute status")
        digest, entries = mixed.party("twin").release.digest, mixed.run("twin", "input ledger")
        mixed.upgrade("compute", "compute serve")
        mixed.upgrade("twin", "input serve")
        eventually(lambda: mixed.daemons.log("compute").count("Serving") == 2)

        after = mixed.run("compute", "compute status")
        assert [(m["id"], m["owners"]) for m in after["models"]] == [
            (m["id"], m["owners"]) for m in before["models"]
        ]
        kept = mixed.run("twin", "input ledger")["entries"]
        assert kept[: len(entries["entries"])] == entries["entries"]
        assert mixed.run("twin", "input withdraw --yes")["release_deleted"]
        assert mixed.run("twin", "input approve --yes")["digest"] == digest
        eventually(lambda: mixed.party("twin").release.digest == digest)
        eventually(lambda: mixed.operator.status().models[0].erased == ["north"])
