"""Private runs and regressions, through the real apps on a `LocalGrid`."""

from functools import partial

import numpy as np

from inpp.disclosures.runs.owner.consent import accept
from inpp.federated.client.handler import summing_app
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.noising import NoisySums
from inpp.federated.private.run import PrivateRun
from inpp.federated.private.sums import PrivateRows
from inpp.federated.regression.run import RegressionRun
from inpp.federated.regression.sums import RegressionSums
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.offers import Answer, Answers, RunOffer
from inpp.federated.server.participants import Participants
from inpp.federated.server.sums import Sums
from inpp.models.bundle.federation import Federation
from inpp.parties.input.daemon.node import app_at_home
from inpp.protocol.channel import connect
from inpp.tables import Records
from tests.federated.local import LocalFederation, LocalGrid
from tests.support.tables import clinic_schema


class PlannedFederation:
    """`clients` are rows, or homes of a `study`. Client i is the node 10 + i.

    `totals` has each sum that the server opened, with its kind. A `seed` is a trial's.
    """

    lose = LocalFederation.lose

    def __init__(
        self, folder, clients, *, study=None, schema=None, learner="linear", seed=None, **settings
    ):
        self.folder, self.study, self.seed, self.totals = folder, study, seed, []
        self.schema = study.schema if study else schema or clinic_schema()
        usual = {"wait_seconds": 0.01, "site_terms": "record_epsilon" not in settings}
        self.settings = Federation(**usual | settings)
        self.clients = dict(enumerate(clients, 10))
        self.names = {
            node: each.membership.name if study else f"node {node}"
            for node, each in self.clients.items()
        }
        self.model = PrivateModel.new(self.schema, learner, np.random.default_rng(0))
        self.restart_server()
        self.saved.save(cohort=tuple(sorted(self.names.values())))
        self.plan = self.server.plan(1)
        self.grid = LocalGrid({node: self.new_app(node) for node in self.clients})

    def restart_server(self):
        is_private = self.settings.guarantee
        start = self.model.parameters if is_private else np.empty(0)
        self.saved = Checkpoint.open(self.folder / "checkpoint", start)
        if is_private:
            self.server = PrivateRun(self.settings, self.schema, self.model, self.saved)
        else:
            self.server = RegressionRun(self.settings, self.schema, self.saved)

    def new_app(self, node):
        client, folder = self.clients[node], self.folder / str(node)
        seed = None if self.seed is None else self.seed + node
        if not isinstance(client, Records):
            accept(client, client.study, self.plan, seed)
            channel = self.study.enter_context(connect(client.membership))
            return app_at_home(client, channel, self.schema, self.plan, seed)
        if self.plan.private:
            rows = partial(PrivateRows.of, self.schema, client)
            sums = NoisySums(self.plan, self.schema, folder, rows, seed)
        else:
            sums = RegressionSums(self.schema, lambda: client)
        return summing_app(self.plan, folder, sums)

    def sums(self):
        owners = {self.names[node]: Answer(node_key=str(node)) for node in self.grid.apps}
        Answers(session="s", owners=owners).post(self.folder)
        offer = RunOffer(session="s", port=1, plan=self.plan, invited=self.saved.state.cohort)
        participants = Participants(self.grid, self.folder, offer, owners)
        sums = Sums(self.plan, self.settings, self.saved, self.grid, participants, lambda *_: None)
        add = sums.add

        def watch(kind, *arguments, **keywords):
            if added := add(kind, *arguments, **keywords):
                self.totals.append((kind, added.total))
            return added

        sums.add = watch
        return sums

    def run(self):
        self.sums().carry_out(self.server, ())
        _, model, self.report = self.server.result()
        return model
