"""The real apps in one process, joined by a grid on which a test can watch and lose messages."""

import copy
from dataclasses import replace

import numpy as np

from inpp.federated.client.batches import LocalRows
from inpp.federated.client_app import client_app
from inpp.federated.mcul.run import MCULRun
from inpp.federated.network import flatten, new_model
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.offers import Answer, Answers, RunOffer
from inpp.federated.server.participants import Participants
from inpp.federated.server_app import Driver
from inpp.models.bundle.federation import Federation
from inpp.tables import LabelSets, Records
from tests.support.tables import clinic_records, clinic_schema

SECAGG = "secaggplus_configs"


def stage_of(message):
    return message.content[SECAGG]["stage"] if SECAGG in message.content else "plain"


def accuracy(model):
    test = clinic_records(300, seed=50)
    return np.mean(model.predict_proba(test.boxes).argmax(axis=1) == test.labels.codes)


def mislabelled(rows, seed):
    """Half the labels are drawn at random."""
    records, rng = clinic_records(rows, seed), np.random.default_rng(seed)
    codes = np.where(rng.random(rows) < 0.5, rng.integers(3, size=rows), records.labels.codes)
    return replace(records, labels=LabelSets.exact(codes, 3))


class LocalGrid:
    """`before` may change a message, or return False to lose it. `after` may change a reply."""

    def __init__(self, apps):
        from flwr.app import Context, RecordDict  # after inpp has switched its telemetry off
        from flwr.supercore.task_identity import TaskIdentity

        self.apps, self.faults, self.heard = apps, {}, []
        self.contexts = {node: Context(1, node, {}, RecordDict(), {}) for node in apps}
        self.connected = apps.keys
        self.before = self.after = lambda message: None
        TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1

    def register(self, key):
        return int(key)

    def pause(self):
        pass

    def get_node_ids(self):
        return sorted(set(self.connected()) & set(self.apps))

    def ask(self, message):
        node = message.metadata.dst_node_id
        return self.apps[node](copy.deepcopy(message), self.contexts[node])

    def send_and_receive(self, messages, *, timeout=None):
        replies = []
        for message in map(copy.deepcopy, messages):
            if self.before(message) is False:
                self.faults[message.metadata.dst_node_id] = "It did not answer."
            elif (reply := self.ask(message)).has_error():
                self.faults[message.metadata.dst_node_id] = reply.error.reason
            else:
                self.after(reply)
                self.heard.append((message, copy.deepcopy(reply)))
                replies.append(reply)
        return replies


class Harness:
    """Drives the run `server` on a `LocalGrid`. Client i is the node 10 + i."""

    def name(self, node):
        return f"node {node}"

    def driver(self):
        owners = {self.name(node): Answer(node_key=str(node)) for node in self.grid.apps}
        Answers(session="s", owners=owners).post(self.folder)
        offer = RunOffer(session="s", port=1, plan=self.plan, invited=self.saved.state.cohort)
        participants = Participants(self.grid, self.folder, offer, owners)
        return Driver(self.server, self.grid, participants, lambda *said: None)

    def run(self):
        self.driver().carry_out(())
        _, model, self.report = self.server.result()
        return model

    def lose(self, node, stage, number, *, for_good=False):
        """Lose the node's first message of that stage and sum."""
        earlier, lost = self.grid.before, []

        def before(message):
            place = message.metadata.dst_node_id, stage_of(message), int(message.metadata.group_id)
            if place == (node, stage, number) and not lost:
                lost.append(self.grid.apps.pop(node) if for_good else node)
                return False
            return earlier(message)

        self.grid.before = before


class LocalFederation(Harness):
    """A run without noise. `recipe` holds fields that replace those of each round's recipe."""

    def __init__(
        self, folder, clients, *, loss="log", model=None, recipe=None, released=None, **settings
    ):
        self.folder = folder
        self.schema = model.space.schema if model else clinic_schema()
        settings = Federation(**{"rounds": 2, "local_epochs": 1, "wait_seconds": 0.01} | settings)
        self.start = model or new_model(self.schema, np.random.default_rng(0), hidden=48)
        self.saved = Checkpoint.open(folder / "checkpoint", flatten(self.start))
        self.server = MCULRun(
            1, settings, self.start, self.saved, loss, released or (lambda _: None)
        )
        usual = self.server.next_recipe
        self.server.next_recipe = lambda: usual().model_copy(update=recipe)
        self.plan = self.server.plan
        self.local = {
            node: LocalRows(rows) if isinstance(rows, Records) else rows
            for node, rows in enumerate(clients, 10)
        }
        self.grid = LocalGrid({node: self.new_app(node) for node in self.local})

    def new_app(self, node):
        return client_app(self.plan, self.schema, self.local[node], self.folder / str(node), node)
