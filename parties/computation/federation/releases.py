"""The releases that a run from an interval model goes on learning from.

Rounds on the clients' rows alone would make the network forget what only the releases had, such
as a class that no client holds. So the server trains on them, as one more client would.
"""

from collections.abc import Collection

import numpy as np

from inpp.federated.plan import Loss
from inpp.models.bundle.card import Contribution
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.releases import open_stored
from inpp.tables import LabelSets, Records, Release


class ReleasedRows:
    """Those of `owners`. They are looked up for each round, so a withdrawal counts at once."""

    def __init__(self, home: ComputeHome, owners: Collection[str], loss: Loss) -> None:
        self._home, self._owners, self._loss = home, owners, loss
        self._files: list[str] = []
        self._rows: Records | None = None

    def besides(self, clients: Collection[str]) -> Records | None:
        """A client speaks for its own rows."""
        held = self._home.database.query(
            "SELECT * FROM releases WHERE owner IN usable "
            "AND json_extract(contribution, '$.min_group')"
        )  # tallies have no groups, and no rows to go on learning from
        wanted = set(self._owners) - set(clients)
        if (files := sorted(row["file"] for row in held if row["owner"] in wanted)) != self._files:
            parts = []
            for row in sorted((r for r in held if r["file"] in files), key=lambda r: r["file"]):
                release = Contribution.model_validate_json(row["contribution"])
                with open_stored(self._home, release, self._home.releases / row["file"]) as file:
                    parts.append(as_records(Release.read(file), self._loss))
            self._files, self._rows = files, Records.concatenate(parts) if parts else None
        return self._rows


def as_records(release: Release, loss: Loss) -> Records:
    """A row for each record, with its finest box. Boxes that overlap count once."""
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
