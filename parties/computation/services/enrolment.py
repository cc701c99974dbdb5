"""See proto/inpp/v1/enrolment.proto."""

import logging

import grpc

from inpp.parties.computation import members
from inpp.parties.computation.services.base import Service
from inpp.protocol.v1.enrolment_pb2 import EnrolRequest, EnrolResponse
from inpp.protocol.v1.enrolment_pb2_grpc import EnrolmentServiceServicer

log = logging.getLogger(__name__)


class EnrolmentService(Service, EnrolmentServiceServicer):
    def Enrol(self, request: EnrolRequest, context: grpc.ServicerContext) -> EnrolResponse:
        invited = self._caller(context)
        certificate, role = members.enrol(self._home, invited, request.signing_request)
        log.info("%r joined with the role %s.", invited.name, role)
        return EnrolResponse(
            certificate=certificate, name=invited.name, role=role, signer=self._home.signer
        )
