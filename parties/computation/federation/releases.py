"""Going on from an earlier model: its network, and the releases that it has learned from.

Rounds on the clients' rows alone would make the network forget what only the releases had, such
as a class that no client holds. So the server trains on them, as one more client would.
"""

from collections.abc import Collection

import numpy as np

from inpp.federated.network import leading_network, new_model, untrained_model
from inpp.federated.plan import Loss
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Contribution
from inpp.models.ensemble import Ensemble
from inpp.parties.computation.store import catalogue
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.releases import open_stored
from inpp.parties.loading import long_imports
from inpp.storage.errors import InputError
from inpp.tables import LabelSets, Records, Release, Schema

_DRAWN = 10_000  # boxes, in which a network learns from a model of tallies


class Start:
    """The `network` that a run without noise starts from: a new one, or that of the named `model`.

    A model that is no network is the `teacher` of an untrained one. `contributors` are the owners
    whose releases it has learned.
    """

    def __init__(
        self, home: ComputeHome, schema: Schema, model: str | None, seed: int | None
    ) -> None:
        self._home, self._seed = home, seed
        self.teacher: Ensemble | None = None
        self.contributors: list[str] = []
        self._population: bytes | None = None
        rng = np.random.default_rng(seed)
        if not model:
            self.network = new_model(schema, rng)
            return
        path = catalogue.bundle_path(home, catalogue.find_model(home, model).id)
        bundle = Bundle.load(path, home.signer)
        training = bundle.card.training
        if training.leave_out or training.scope or schema.names != home.schema.names:
            raise InputError(
                "--start-from takes a model of the study's own outcome, people and columns, and "
                f"goes on with all of those. Start from another model than {model}, or do without "
                "--leave-out.",
                code="start-lacks-columns",
            )
        self.contributors = [each.owner for each in bundle.card.contributions]
        if network := leading_network(bundle.model):
            self.network = network
        else:
            self.teacher, self._population = bundle.model, bundle.population
            self.network = untrained_model(bundle.model.space, bundle.model.measured, rng)

    def distilled(self) -> Ensemble:
        """Train the network to answer as the teacher does."""
        with long_imports():
            from inpp.federated.mcul.distillation import distil
            from inpp.models.tallies.population import Population

        assert self.teacher
        rng = np.random.default_rng(self._seed)
        rows = ReleasedRows(self._home, self.contributors, "log").besides(())
        if self._population:
            population = Population.from_bytes(self._population, self._home.schema)
            lines, codes = population.draw(_DRAWN, rng)
            labels = LabelSets.exact(codes, len(self._home.schema.classes))
            rows = Records(population.layout.fine.boxes_of(lines), labels)
        return distil(self.teacher, self.network, rows, rng)


class ReleasedRows:
    """The rows that `owners` released. Each round looks them up, so a withdrawal counts at once."""

    def __init__(self, home: ComputeHome, owners: Collection[str], loss: Loss) -> None:
        self._home, self._owners, self._loss = home, owners, loss
        self._files: list[str] = []
        self._rows: Records | None = None

    def besides(self, clients: Collection[str]) -> Records | None:
        """Give the rows of the owners other than `clients`, who train on their own."""
        held = self._home.database.query(
            "SELECT * FROM releases WHERE owner IN usable "
            "AND json_extract(contribution, '$.min_group') ORDER BY file"
        )  # tallies have no groups, and no rows to go on learning from
        wanted = set(self._owners) - set(clients)
        rows = [row for row in held if row["owner"] in wanted]
        files = [row["file"] for row in rows]
        if files != self._files:
            parts = []
            for row in rows:
                release = Contribution.model_validate_json(row["contribution"])
                with open_stored(self._home, release, self._home.releases / row["file"]) as file:
                    parts.append(as_records(Release.read(file), self._loss))
            self._files, self._rows = files, Records.concatenate(parts) if parts else None
        return self._rows


def as_records(release: Release, loss: Loss) -> Records:
    """Give a row for each record, with its finest box. Boxes that overlap count once."""
    finest, sets = release.finest(), release.sets
    counts = 1 if release.encoding.mechanism.overlaps else finest.counts
    rows = np.repeat(np.arange(len(finest)), counts * (finest.labels.sizes > 0))
    labels = sets.labels
    if loss == "unbiased":  # it has no use for a set that may be wrong
        labels = LabelSets(labels.ruled_out & (labels.epsilons == 0)[:, None])
    return Records(
        finest.boxes[np.concatenate([rows, sets.boxes])],
        LabelSets.concatenate([finest.labels[rows], labels]),
    )
