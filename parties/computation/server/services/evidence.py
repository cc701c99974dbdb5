"""See proto/inpp/v1/evidence.proto."""

from collections.abc import Iterator

import grpc

from inpp.parties.computation.evidence import inquiries, requests
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.server.status import Attendance
from inpp.parties.computation.store import questions, spending
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.arrays import to_chunks
from inpp.protocol.v1 import evidence_pb2 as pb
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceServicer
from inpp.protocol.v1.jobs_pb2 import Job, Validation
from inpp.protocol.v1.models_pb2 import BundleHeader, FetchResponse, ModelReference


class EvidenceService(Service, EvidenceServiceServicer):
    def __init__(self, home: ComputeHome, attendance: Attendance) -> None:
        super().__init__(home)
        self._attendance = attendance

    def Ask(self, request: pb.AskRequest, context: grpc.ServicerContext) -> pb.Inquiry:
        terms = inquiries.ask(self._home, request, self._caller(context).name, self._attendance)
        return self.GetInquiry(pb.InquiryReference(kind=request.kind, terms=terms), context)

    def Validate(self, request: Validation, context: grpc.ServicerContext) -> Job:
        training, wanted = requests.check(self._home, request)
        inquiries.make_way(self._home, wanted, self._attendance)
        job = queue.add(self._home, training, self._caller(context).name, wanted)
        return queue.get(self._home, job)

    def GetInquiry(self, request: pb.InquiryReference, context: grpc.ServicerContext) -> pb.Inquiry:
        return inquiries.inquiry(self._home, request, self._attendance)

    def FetchFold(
        self, request: ModelReference, context: grpc.ServicerContext
    ) -> Iterator[FetchResponse]:
        bundle = questions.fold_for(self._home, self._caller(context).name, request.id)
        yield FetchResponse(header=BundleHeader(size=len(bundle)))
        yield from (FetchResponse(chunk=chunk) for chunk in to_chunks([bundle]))

    def SendAnswer(
        self, request: pb.SendAnswerRequest, context: grpc.ServicerContext
    ) -> pb.SendAnswerResponse:
        owner = self._caller(context)
        spending.note(self._home, owner, request.spending)
        questions.take_answer(self._home, owner.name, request)
        return pb.SendAnswerResponse()
