"""See proto/inpp/v1/labels.proto."""

from collections.abc import Iterator

import grpc

from inpp.parties.computation.intake import uploads
from inpp.parties.computation.intake.spool import Spool
from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.store import releases
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.arrays import open_stream
from inpp.protocol.v1 import labels_pb2 as pb
from inpp.protocol.v1.labels_pb2_grpc import LabelServiceServicer


class LabelService(Service, LabelServiceServicer):
    def __init__(self, home: ComputeHome, spool: Spool) -> None:
        super().__init__(home)
        self._spool = spool

    def Submit(
        self, request_iterator: Iterator[pb.SubmitRequest], context: grpc.ServicerContext
    ) -> pb.SubmissionReceipt:
        labeller, (header, chunks) = self._caller(context), open_stream(request_iterator)
        with self._spool.turn(labeller, context.cancel):
            return uploads.receive_submission(self._home, self._spool, labeller, header, chunks)

    def Retract(
        self, request: pb.RetractRequest, context: grpc.ServicerContext
    ) -> pb.RetractResponse:
        labeller = self._caller(context)
        with self._spool.turn(labeller):
            deleted = releases.retract(self._home, labeller.name, request.mark)
        return pb.RetractResponse(submissions_deleted=deleted)
