"""Private runs and regressions, through the real apps on a `LocalGrid`."""

from functools import partial

import numpy as np

from inpp.federated.client.handler import summing_app
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.noise import NoisySums
from inpp.federated.private.run import PrivateRun
from inpp.federated.private.sums import PrivateRows
from inpp.federated.regression.run import RegressionRun
from inpp.federated.regression.sums import RegressionSums
from inpp.federated.server.checkpoint import Checkpoint
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.input.daemon.node import app_at_home
from inpp.protocol.channel import connect
from inpp.tables import Records
from tests.federated.local import Harness, LocalGrid
from tests.support.gate import accept
from tests.support.tables import clinic_schema


class PlannedFederation(Harness):
    """`clients` are rows, or homes of a `study`. A `seed` is a simulation's.

    `within` is a `Training` with a scope, or with columns to leave out.
    """

    def __init__(
        self,
        folder,
        clients,
        *,
        study=None,
        schema=None,
        learner="linear",
        seed=None,
        within=None,
        **settings,
    ):
        self.folder, self.study, self.seed = folder, study, seed
        self.schema = study.schema if study else schema or clinic_schema()
        self.within = within or Training()
        self.whole, self.schema = self.schema, self.within.schema_in(self.schema)
        usual = {"wait_seconds": 0.01, "site_terms": "record_epsilon" not in settings}
        self.settings = Federation(**usual | settings)
        self.clients = dict(enumerate(clients, 10))
        self.model = PrivateModel.new(self.schema, learner, np.random.default_rng(0))
        self.restart_server()
        self.saved.save(cohort=tuple(sorted(map(self.name, self.clients))))
        self.plan = self.server.plan
        self.grid = LocalGrid({node: self.new_app(node) for node in self.clients})

    def restart_server(self):
        is_private = self.settings.guarantee
        start = self.model.parameters if is_private else np.empty(0)
        self.saved = Checkpoint.open(self.folder / "checkpoint", start)
        if is_private:
            self.server = PrivateRun(1, self.settings, self.schema, self.saved, self.model)
        else:
            self.server = RegressionRun(1, self.settings, self.schema, self.saved)
        self.server.set_within(self.whole, self.within)

    def new_app(self, node):
        client, folder = self.clients[node], self.folder / str(node)
        seed = None if self.seed is None else self.seed + node
        if not isinstance(client, Records):
            accept(client, self.plan, seed)
            channel = self.study.enter_context(connect(client.membership))
            return app_at_home(client, channel, self.schema, self.plan, seed)
        if self.plan.private:
            rows = partial(PrivateRows.of, self.schema, client)
            sums = NoisySums(self.plan, self.schema, folder, rows, seed)
        else:
            sums = RegressionSums(self.schema, self.plan, lambda: client)
        return summing_app(self.plan, folder, sums)

    def name(self, node):
        return self.clients[node].membership.name if self.study else f"node {node}"
