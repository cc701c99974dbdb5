import threading
from dataclasses import replace

import grpc
import numpy as np
import pytest
import safetensors.numpy

from inpp.disclosures.boxes.server.edges import Edges
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.entries import (
    ReleaseEntry,
)
from inpp.protocol.arrays import CHUNK_BYTES, describe, to_chunks
from inpp.protocol.channel import connect
from inpp.protocol.v1.releases_pb2 import UploadRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError, InputError
from inpp.storage.packing import digest_of
from inpp.tables import Boxes, Groups, Release, Schema
from inpp.tables.release import file_header
from tests.support.processes import eventually
from tests.support.study import LocalStudy, messages_of
from tests.support.tables import clinic, clinic_records, clinic_schema, release_of

RELEASE, HELD = (release_of(clinic_records(rows)) for rows in (200, 150))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with LocalStudy(tmp_path_factory.mktemp("uploads")) as study:
        north = study.join("north")
        study.upload(north, HELD)
        yield study, north


def messages(change=lambda header, arrays: None):
    first = messages_of(RELEASE, clinic_schema())[0]
    arrays = {name: array.copy() for name, array in RELEASE.to_arrays().items()}
    change(first.header, arrays)
    del first.header.arrays[:]
    first.header.arrays.extend(describe(arrays))
    first.header.transfer.digest = digest_of(
        arrays, file_header(RELEASE.schema_hash, RELEASE.encoding)
    )
    return [first, *(UploadRequest(chunk=chunk) for chunk in to_chunks(arrays.values()))]


def with_cell(name, index, value):
    return messages(lambda header, arrays: arrays[name].__setitem__(index, value))


def widened(header, arrays):
    arrays["en.ruled_out"] = np.pad(arrays["en.ruled_out"], ((0, 0), (0, 1)))


BAD = {
    "schema hash": messages(lambda header, arrays: setattr(header, "schema_hash", "0" * 64)),
    "lo above hi": with_cell("en.lo", (0, 0), 500),
    "en.lo holds NaN": with_cell("en.lo", (0, 0), np.nan),
    "in.hi holds NaN or infinity": with_cell("in.hi", (0, 0), np.inf),
    "has an unknown class": messages(lambda header, arrays: header.classes.__setitem__(0, "gout")),
    "no unknown class": messages(widened),
    "rules out every class": with_cell("en.ruled_out", 0, True),
    "not one class": with_cell("en.ruled_out", -1, [True, False, False]),
    "sets do not fit the boxes": with_cell("en.ruled_out", -1, False),
    "does not match its digest": [*messages()[:1], *with_cell("en.count", -1, 4)[1:]],
    "in its order": messages(lambda header, arrays: header.classes.reverse()),
    "truncated": messages()[:-1],
    "stream is empty": [],
    "fewer than 5 records": with_cell("en.count", -1, 4),
    "not on the schema's grid": with_cell("en.hi", (-1, 0), RELEASE.coarse.boxes.hi[-1, 0] - 0.5),
    "outside the schema's domain": with_cell("en.hi", (-1, 0), 500),
    "does not nest": with_cell("in.parent", 0, 10**6),
    "the study asks for": messages(lambda header, arrays: setattr(header.encoding, "k", 2)),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_upload_is_refused_by_name_and_changes_nothing(running, cause):
    study, north = running
    before = study.stored()
    with pytest.raises(InputError, match=cause):
        study.send(north, BAD[cause])
    assert study.stored() == before


def test_a_connection_that_breaks_mid_upload_stores_nothing(running):
    study, north = running

    def broken():
        yield from messages_of(release_of(clinic_records(99)), study.schema)[:1]
        raise ConnectionError

    before = study.stored()
    with pytest.raises(InppError):
        study.send(north, broken())
    assert study.stored() == before


def test_repeating_an_upload_changes_nothing(running):
    study, north = running
    before = study.stored()
    assert study.upload(north, HELD).digest == HELD.digest()
    assert study.stored() == before


def test_an_upload_that_was_cut_off_goes_on_after_a_restart_from_where_it_ended(study):
    home = study.owner("north", clinic(100))
    large = replace(RELEASE, coarse=Groups.concatenate([RELEASE.coarse] * 4_000))
    file = home.ledger.attach(large.to_bytes())
    home.record(ReleaseEntry.of(large, file, study.schema, "auto"))
    with pytest.raises(InputError, match="truncated"):
        study.send(home.membership, messages_of(large, study.schema)[:4])
    study.restart()
    study.wiretap.received.clear()

    with connect(home.membership) as channel:
        Gate(home, channel).upload(home.sent(ReleaseEntry)[0])
    parts = [UploadRequest.FromString(part) for part in study.wiretap.of("Upload")]
    assert parts[1].chunk.offset == 3 * CHUNK_BYTES
    assert [path.read_bytes() for path in study.home.releases.iterdir()] == [large.to_bytes()]
    assert not list(study.home.incoming.iterdir())


def test_a_stalled_upload_gives_way_to_a_newer_one(study):
    north, never = study.join("north"), threading.Event()

    def stalled():
        yield messages_of(HELD, study.schema)[0]
        never.wait()

    with connect(north) as channel:
        first = ReleaseServiceStub(channel).Upload.future(stalled())
        eventually(lambda: list(study.home.incoming.glob("*")))
        assert study.upload(north, RELEASE).digest == study.party("north").release.digest
        assert first.exception().code() == grpc.StatusCode.CANCELLED
    never.set()


def test_a_stored_release_is_a_safetensors_file():
    arrays = safetensors.numpy.load(RELEASE.to_bytes())
    assert all((arrays[name] == array).all() for name, array in RELEASE.to_arrays().items())


def test_a_release_far_over_the_message_limit_replaces_the_last_and_survives_a_restart(study):
    north = study.join("north")
    study.upload(north, RELEASE)
    large = replace(RELEASE, coarse=Groups.concatenate([RELEASE.coarse] * 8_000))
    assert len(large.to_bytes()) > 16 << 20
    study.upload(north, large)
    study.restart()
    (stored,) = study.home.releases.iterdir()
    assert Release.from_bytes(stored.read_bytes()).digest() == large.digest()
    assert study.party("north").release.digest == large.digest()


def test_edges_are_told_from_near_misses_even_in_a_grid_that_overfills_the_hash_table():
    rng = np.random.default_rng(0)
    grid = np.sort(rng.normal(size=5_000))
    column = {"name": "x", "kind": "number", "grid": grid.tolist()}
    edges = Edges(Schema(label="y", classes=("a", "b"), columns=[column]))
    lo, hi = grid[:-1, None], grid[1:, None]
    is_moved = rng.random(lo.shape) < 0.5
    assert not edges.are_off_grid(Boxes(lo, hi)).any()
    moved = Boxes(lo, np.where(is_moved, np.nextafter(hi, 9), hi))
    assert (edges.are_off_grid(moved) == is_moved[:, 0]).all()
