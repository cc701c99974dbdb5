"""The calls with which a party listens to its study. None of them tells it anything."""

from typing import Any

import grpc

from inpp.protocol.arrays import open_stream, receive_bytes
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import Study
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceStub
from inpp.protocol.v1.federation_pb2 import FollowRequest
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.protocol.v1.models_pb2 import ListRequest, Model, ModelReference
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.releases_pb2 import Assignment, AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.protocol.v1.study_pb2 import GetStudyRequest
from inpp.protocol.v1.study_pb2_grpc import StudyServiceStub


def get_study(channel: grpc.Channel) -> Study:
    reply = StudyServiceStub(channel).GetStudy(GetStudyRequest(), timeout=CALL_SECONDS)
    return Study.from_message(reply)


def list_models(channel: grpc.Channel) -> list[Model]:
    return list(ModelServiceStub(channel).List(ListRequest(), timeout=CALL_SECONDS).models)


def download_bundle(channel: grpc.Channel, model: str = "") -> tuple[Model, bytes]:
    """Fetch a model's record and bundle, not yet verified. By default, the study's."""
    header, chunks = open_stream(ModelServiceStub(channel).Fetch(ModelReference(id=model)))
    return header.model, bytes(receive_bytes(chunks, header.size))


def download_fold(channel: grpc.Channel, question: str) -> bytes:
    """Fetch the bundle that a question asks an owner to score, not yet verified."""
    header, chunks = open_stream(
        EvidenceServiceStub(channel).FetchFold(ModelReference(id=question))
    )
    return bytes(receive_bytes(chunks, header.size))


def assignments(channel: grpc.Channel, seconds: float | None = None) -> Any:
    """Open the stream of what the study asks of an owner, and remembers of it."""
    return ReleaseServiceStub(channel).Attend(AttendRequest(), timeout=seconds)


def ask_study(channel: grpc.Channel, seconds: float = CALL_SECONDS) -> Assignment:
    stream = assignments(channel, seconds)
    try:
        return next(stream)
    finally:
        stream.cancel()


def offers(channel: grpc.Channel) -> Any:
    """Open the stream of the federated runs that an owner is offered."""
    return FederationServiceStub(channel).Follow(FollowRequest())
