"""The calls that more than one kind of party makes."""

import grpc

from inpp.protocol.arrays import open_stream, receive_bytes
from inpp.protocol.channel import CALL_SECONDS
from inpp.protocol.messages import Study
from inpp.protocol.v1.models_pb2 import ListRequest, Model, ModelReference
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.study_pb2 import GetStudyRequest
from inpp.protocol.v1.study_pb2_grpc import StudyServiceStub


def get_study(channel: grpc.Channel) -> Study:
    reply = StudyServiceStub(channel).GetStudy(GetStudyRequest(), timeout=CALL_SECONDS)
    return Study.from_message(reply)


def list_models(channel: grpc.Channel) -> list[Model]:
    return list(ModelServiceStub(channel).List(ListRequest(), timeout=CALL_SECONDS).models)


def download_bundle(channel: grpc.Channel, model: str = "") -> tuple[Model, bytes]:
    """A model's record and its bundle, not yet verified. By default, the newest Model 2."""
    header, chunks = open_stream(ModelServiceStub(channel).Fetch(ModelReference(id=model)))
    return header.model, bytes(receive_bytes(chunks, header.size))
