"""Raising a format, or adding a field, locks nothing out and changes no digest.

The digests and spellings here were recorded from the first release.
"""

from pathlib import Path

import numpy as np
import pytest

from inpp.federated import plan
from inpp.federated.server import checkpoint
from inpp.models.bundle import archive
from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.jobs import orders
from inpp.parties.computation.store import backup
from inpp.parties.computation.store import backup as backup_archive
from inpp.privacy.ledger import history
from inpp.privacy.policy import Policy
from inpp.privacy.pseudonyms import LabellingKey
from inpp.protocol.identity import Membership
from inpp.storage.arrays import pack_arrays
from inpp.storage.errors import InputError
from inpp.storage.formats import Format, unchanged
from inpp.tables import (
    CategoryColumn,
    Encoding,
    NumericColumn,
    Release,
    Schema,
    release,
    submission,
)

STORED = Path(__file__).parents[1] / "fixtures/format-1"
SCHEMA_HASH = "307838cca5d1c317c1dc5b1419b770cd7ec1b75fbc9f86ef36dc3b7a1fffb53a"
RELEASE = STORED / "compute/releases/872dc4a008c3c85f.release"
SUBMISSION = STORED / "compute/releases/f1f1defe7fe7370d.sets"
BATCH = next((STORED / "north/ledger/files").glob("1cc7*"))
DIGEST = "5d1d3050105f07e65a2b561a24518f9d3ba992242946442bf40a1a0980ecea08"
PLAN = (
    f'{{"format":1,"run":"{"0" * 32}","job":1,"schema_hash":"{"0" * 64}","loss":"log",'
    '"secure":true,"rounds":2,"local_epochs":1,"parameters":9}'
)
ORDER = '{"format":1,"job":7,"training":{"learner":"svm"},"contributions":[],"labellers":[]}'


def test_each_version_goes_through_the_later_upgrades_in_order():
    chain = Format(
        lambda fields: {"metres": fields["centimetres"] / 100},
        lambda fields: {"heights": [fields["metres"]]},
    )
    for stored in (
        {"format": 1, "centimetres": 150},
        {"format": 2, "metres": 1.5},
        {"format": 3, "heights": [1.5]},
    ):
        before = dict(stored)
        assert chain.upgrade(stored, "It") == {"heights": [1.5]}
        assert stored == before
    with pytest.raises(InputError, match=r"It has format 4, but this inpp reads 3\. Upgrade inpp"):
        chain.upgrade({"format": 4}, "It")


@pytest.mark.parametrize("version", [None, 0, -1, True, 1.0, "1"])
def test_a_version_must_be_a_whole_number_from_1(version):
    with pytest.raises(InputError, match="no valid format version"):
        Format(unchanged).upgrade({"format": version}, "It")


def order(folder):
    (folder / "order.json").write_text(ORDER)
    return orders.Order.read(folder).job


def run(folder):
    arrays = dict.fromkeys(("parameters", "velocity", "pace", "first"), np.ones(2))
    (folder / "run").write_bytes(pack_arrays(arrays, {"format": 1, "spent": 4}))
    return checkpoint.Checkpoint.open(folder / "run", np.empty(0)).state.spent


def submitted(folder):
    with SUBMISSION.open("rb") as file:
        return submission.Submission.read(file).to_file().read()


def restored(folder):
    return backup.restore(STORED / "backup.tar", folder / "home").schema.hash


# What holds the format, how to open a file of version 1, and what that must give.
OPENINGS = {
    "schema": (Schema, lambda _: Schema.load(STORED / "schema.toml").hash, SCHEMA_HASH),
    "policy": (Policy, lambda _: Policy.load(STORED / "south/policy.toml").epsilon, 2),
    "membership": (Membership, lambda _: Membership.of(STORED / "north").name, "north"),
    "key": (LabellingKey, lambda _: LabellingKey.load(STORED / "south.labelkey").owner, "south"),
    "release": (release, lambda _: Release.from_bytes(RELEASE.read_bytes()).digest(), DIGEST),
    "submission": (submission, submitted, SUBMISSION.read_bytes()),
    "batch": (history, lambda _: history.Cohort.from_bytes(BATCH.read_bytes()).encoding.k, 5),
    "bundle": (archive, lambda _: Bundle.load(STORED / "svm.inpp").schema.hash, SCHEMA_HASH),
    "backup": (backup_archive, restored, SCHEMA_HASH),
    "order": (orders, order, 7),
    "checkpoint": (checkpoint, run, 4),
    "plan": (plan, lambda _: plan.RunPlan.from_json(PLAN).parameters, 9),
}


@pytest.mark.parametrize("name", OPENINGS)
def test_a_raised_format_opens_version_1_through_its_upgrade(name, tmp_path, monkeypatch):
    (holder, open_it, expected), upgraded = OPENINGS[name], []

    def upgrade(fields):
        upgraded.append(fields)
        return fields

    monkeypatch.setattr(holder, "FORMAT", Format(*holder.FORMAT.upgrades, upgrade))
    assert open_it(tmp_path) == expected
    assert upgraded


class LaterEncoding(Encoding):
    noise: float | None = None
    draws: int = 1


class LaterColumn(NumericColumn):
    aliases: tuple[str, ...] = ()


class LaterSchema(Schema):
    FORMAT = Format(*Schema.FORMAT.upgrades, unchanged)

    columns: tuple[LaterColumn | CategoryColumn, ...]
    remark: str = "none"


def test_a_new_field_of_a_schema_counts_only_once_it_is_used():
    text = (STORED / "schema.toml").read_text()
    schema = LaterSchema.from_toml(text, "here")
    assert isinstance(schema.columns[0], LaterColumn)
    assert schema.hash == SCHEMA_HASH

    used = LaterSchema.from_toml(text.replace('"age"', '"age"\naliases = ["years"]'), "here")
    assert used.hash != SCHEMA_HASH
    assert LaterSchema.from_toml(used.to_toml(), "here") == used
    with pytest.raises(InputError, match="Upgrade inpp"):
        Schema.from_toml(used.to_toml(), "here")


def test_a_new_field_of_an_encoding_counts_only_once_it_is_used(monkeypatch):
    monkeypatch.setattr(release, "Encoding", LaterEncoding)
    monkeypatch.setattr(release, "FORMAT", Format(unchanged))
    stored = Release.from_bytes(RELEASE.read_bytes())
    assert stored.encoding.draws == 1
    assert (stored.digest(), stored.to_bytes()) == (DIGEST, RELEASE.read_bytes())
    header = release.file_header("", stored.encoding.model_copy(update={"draws": 2}))
    assert header["encoding"] == {"preset": "balanced", "k": 5, "q": 0.5, "draws": 2}
