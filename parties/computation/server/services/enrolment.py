"""See proto/inpp/v1/enrolment.proto."""

import grpc

from inpp.parties.computation.server.access import certificate_of
from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.store import members
from inpp.protocol.v1 import enrolment_pb2 as pb
from inpp.protocol.v1.enrolment_pb2_grpc import EnrolmentServiceServicer


class EnrolmentService(Service, EnrolmentServiceServicer):
    def Enrol(self, request: pb.EnrolRequest, context: grpc.ServicerContext) -> pb.EnrolResponse:
        invited = self._caller(context)
        certificate, role = members.enrol(self._home, invited, request.signing_request)
        return pb.EnrolResponse(
            certificate=certificate, name=invited.name, role=role, signer=self._home.signer
        )

    def Renew(self, request: pb.RenewRequest, context: grpc.ServicerContext) -> pb.RenewResponse:
        renewed = members.renew(self._home, self._caller(context), certificate_of(context))
        return pb.RenewResponse(certificate=renewed, authority=self._home.authority.certificate)
