"""See proto/inpp/v1/releases.proto."""

import logging
from collections.abc import Iterator

import grpc

from inpp.parties.computation import catalogue, members, releases
from inpp.parties.computation.home import ComputeHome
from inpp.parties.computation.intake import receive_release
from inpp.parties.computation.services.base import Service
from inpp.parties.computation.status import Attendance
from inpp.protocol.arrays import open_stream
from inpp.protocol.messages import Study
from inpp.protocol.v1 import releases_pb2 as pb
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceServicer

log = logging.getLogger(__name__)


class ReleaseService(Service, ReleaseServiceServicer):
    def __init__(self, home: ComputeHome, attendance: Attendance) -> None:
        super().__init__(home)
        self._attendance = attendance

    def Attend(
        self, request: pb.AttendRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.Assignment]:
        home, owner = self._home, self._caller(context).name

        def look() -> tuple[Study, str, list[str]]:
            return home.study, releases.held_digest(home, owner), catalogue.unscored(home, owner)

        with self._attendance.of(owner):
            for study, digest, models in self._changes(context, look, seconds=0.5):
                yield pb.Assignment(
                    study=study.to_message(), held_digest=digest, models_to_score=models
                )

    def ReportState(
        self, request: pb.ReportStateRequest, context: grpc.ServicerContext
    ) -> pb.ReportStateResponse:
        members.report_state(self._home, self._caller(context), request.state, request.reason)
        return pb.ReportStateResponse()

    def Upload(
        self, request_iterator: Iterator[pb.UploadRequest], context: grpc.ServicerContext
    ) -> pb.Receipt:
        owner = self._caller(context)
        header, chunks = open_stream(request_iterator)
        release = receive_release(header, chunks, self._home.study)
        digest = releases.store(self._home, owner.party, owner.name, release)
        log.info("Stored the release %s of %r.", digest[:12], owner.name)
        return pb.Receipt(digest=digest)

    def Withdraw(
        self, request: pb.WithdrawRequest, context: grpc.ServicerContext
    ) -> pb.WithdrawResponse:
        owner = self._caller(context).name
        reply = releases.withdraw(self._home, owner)
        log.info("%r withdrew its release.", owner)
        return reply
