from dataclasses import replace

import numpy as np
import pytest

from inpp.protocol.arrays import describe, to_chunks
from inpp.protocol.messages import upload_messages
from inpp.protocol.v1.releases_pb2 import UploadRequest
from inpp.tables import Groups, InppError, InputError, Release
from tests.support.study import LocalStudy
from tests.support.tables import clinic_records, clinic_schema, release_of

RELEASE = release_of(clinic_records(200))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with LocalStudy(tmp_path_factory.mktemp("uploads")) as study:
        north = study.join("north")
        study.upload(north, RELEASE)
        yield study, north


def messages(change=lambda header, arrays: None):
    first = next(upload_messages(RELEASE, clinic_schema()))
    arrays = {name: array.copy() for name, array in RELEASE.to_arrays().items()}
    change(first.header, arrays)
    del first.header.arrays[:]
    first.header.arrays.extend(describe(arrays))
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
    "not one class": with_cell("en.ruled_out", -1, False),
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
        yield from list(upload_messages(release_of(clinic_records(99)), study.schema))[:3]
        raise ConnectionError

    before = study.stored()
    with pytest.raises(InppError):
        study.send(north, broken())
    assert study.stored() == before


def test_repeating_an_upload_changes_nothing_and_classes_match_by_name(running):
    def reverse_classes(header, arrays):
        header.classes.reverse()
        for name in ("en.ruled_out", "in.ruled_out"):
            arrays[name] = arrays[name][:, ::-1].copy()

    study, north = running
    before = study.stored()
    assert study.send(north, messages(reverse_classes)).digest == RELEASE.digest()
    assert study.stored() == before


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
