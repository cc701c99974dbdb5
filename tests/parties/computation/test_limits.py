import threading
from contextlib import ExitStack
from dataclasses import replace

import grpc
import numpy as np
import pytest

from inpp.parties.results.party import _ask
from inpp.protocol.channel import Throttled, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Role
from inpp.protocol.v1.releases_pb2 import AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InputError
from inpp.tables import Groups
from tests.support.models import publish
from tests.support.processes import eventually
from tests.support.study import LocalStudy, messages_of
from tests.support.tables import clinic_records, release_of

RELEASE = release_of(clinic_records(200))


def of_megabytes(megabytes):
    copies = int(megabytes * 1e6 / sum(a.nbytes for a in RELEASE.coarse.to_arrays("en").values()))
    return replace(RELEASE, coarse=Groups.concatenate([RELEASE.coarse] * copies))


def test_uploads_and_storage_are_limited_before_a_chunk_is_read(tmp_path):
    with LocalStudy(tmp_path, upload_megabytes=2, storage_megabytes=3) as study:
        north = study.join("north")
        study.upload(north, of_megabytes(1.8))
        before = study.stored()
        for megabytes, setting in ((2.1, "upload_megabytes"), (1.5, "storage_megabytes")):
            with pytest.raises(InputError, match=setting):
                study.send(north, messages_of(of_megabytes(megabytes), study.schema)[:1])
        assert study.stored() == before
        assert study.upload(study.join("south"), of_megabytes(1.5)).digest


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (2**63, "impossible shape"),
        (2**30, "more than 10,000,000 rows"),
        (10**7, "upload_megabytes"),
    ],
)
def test_a_huge_declared_shape_is_refused_and_no_room_is_made_for_it(study, rows, cause):
    (first, *_) = messages_of(RELEASE, study.schema)
    for spec in first.header.arrays:
        spec.shape[0] = rows
    with pytest.raises(InputError, match=cause):
        study.send(study.join("north"), [first])
    assert not list(study.home.incoming.glob("*"))


def test_a_query_is_limited_together_with_its_answer(tmp_path):
    with LocalStudy(tmp_path, query_megabytes=1) as study:
        publish(study, "svm")
        boxes = study.schema.domain()[np.zeros(7_000, int)]
        with (
            pytest.raises(InputError, match="query_megabytes"),
            connect(study.join("a", Role.RESULTS)) as channel,
        ):
            _ask(channel, boxes, study.schema, "")


def test_a_noisy_party_is_throttled_and_the_others_are_not(tmp_path):
    with LocalStudy(tmp_path, calls_per_second=1) as study:
        north, south = study.join("north"), study.join("south")
        with pytest.raises(Throttled, match="1 calls a second"), connect(north) as channel:
            assert all(get_study(channel) for _ in range(1_000))
        with connect(south) as channel:
            assert get_study(channel).name == "test"


@pytest.mark.parametrize("kind", ["open streams", "requests that never arrive"])
def test_a_slow_party_holds_only_its_own_few_threads(tmp_path, kind):
    never = threading.Event()

    def silence():
        never.wait()
        yield b""

    with LocalStudy(tmp_path, concurrent_calls=3) as study, ExitStack() as held:
        held.callback(never.set)
        channel, south = held.enter_context(connect(study.join("north"))), study.join("south")
        if kind == "open streams":
            calls = [ReleaseServiceStub(channel).Attend(AttendRequest()) for _ in range(20)]
        else:
            method = channel.stream_unary("/inpp.v1.StudyService/GetStudy")
            calls = [method.future(silence()) for _ in range(20)]
        eventually(lambda: sum(call.done() for call in calls) == 17)
        assert {call.code() for call in calls if call.done()} == {
            grpc.StatusCode.RESOURCE_EXHAUSTED
        }
        assert study.upload(south, RELEASE).digest == RELEASE.digest()
