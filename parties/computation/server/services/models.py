"""See proto/inpp/v1/models.proto."""

import os
from collections.abc import Iterator

import grpc

from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.intake.headers import receive_query
from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.store import audit, catalogue
from inpp.protocol.arrays import CHUNK_BYTES, describe, open_stream, to_chunks
from inpp.protocol.v1 import models_pb2 as pb
from inpp.protocol.v1.models_pb2_grpc import ModelServiceServicer


class ModelService(Service, ModelServiceServicer):
    def List(self, request: pb.ListRequest, context: grpc.ServicerContext) -> pb.ListResponse:
        return pb.ListResponse(models=catalogue.list_models(self._home))

    def Choose(self, request: pb.ModelReference, context: grpc.ServicerContext) -> pb.Model:
        return catalogue.choose(self._home, request.id, self._caller(context).name)

    def Fetch(
        self, request: pb.ModelReference, context: grpc.ServicerContext
    ) -> Iterator[pb.FetchResponse]:
        model = catalogue.find_model(self._home, request.id)
        audit.note(self._home.database, self._caller(context).name, "fetched", model.id)
        with catalogue.bundle_path(self._home, model.id).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            yield pb.FetchResponse(header=pb.BundleHeader(model=model, size=size))
            for chunk in to_chunks(iter(lambda: file.read(CHUNK_BYTES), b"")):
                yield pb.FetchResponse(chunk=chunk)

    def Predict(
        self, request_iterator: Iterator[pb.PredictRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.PredictResponse]:
        header, chunks = open_stream(request_iterator)
        model = catalogue.find_model(self._home, header.model)
        boxes = receive_query(header, chunks, self._home.schema, self._home.settings.limits)
        audit.note(self._home.database, self._caller(context).name, "predicted with", model.id)
        bundle = Bundle.load(catalogue.bundle_path(self._home, model.id), self._home.signer)
        answer = {
            "probabilities": bundle.predict_proba(self._home.schema.select(boxes, bundle.schema))
        }
        yield pb.PredictResponse(header=pb.AnswerHeader(model=model.id, arrays=describe(answer)))
        yield from (pb.PredictResponse(chunk=chunk) for chunk in to_chunks(answer.values()))

    def ReportScore(
        self, request: pb.Score, context: grpc.ServicerContext
    ) -> pb.ReportScoreResponse:
        catalogue.record_score(self._home, self._caller(context).name, request)
        return pb.ReportScoreResponse()
