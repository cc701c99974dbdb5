"""See proto/inpp/v1/releases.proto."""

from collections.abc import Iterator

import grpc

from inpp.parties.computation.intake import uploads
from inpp.parties.computation.intake.headers import receive_erasure
from inpp.parties.computation.intake.spool import Spool
from inpp.parties.computation.server.access import caller_of, protocol_of
from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.server.status import Attendance
from inpp.parties.computation.store import (
    catalogue,
    erasures,
    files,
    history,
    members,
    questions,
    releases,
    spending,
)
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.arrays import open_stream
from inpp.protocol.messages import OwnerState, Study
from inpp.protocol.v1 import releases_pb2 as pb
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceServicer
from inpp.protocol.versions import check_protocol


class ReleaseService(Service, ReleaseServiceServicer):
    def __init__(self, home: ComputeHome, attendance: Attendance, spool: Spool) -> None:
        super().__init__(home)
        self._attendance, self._spool = attendance, spool

    def Attend(
        self, request: pb.AttendRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.Assignment]:
        home, owner = self._home, self._caller(context)

        def look() -> tuple[Study, int, pb.Assignment]:
            # With the count, a release that is mended and lost again between two looks is news.
            return (
                home.study,
                releases.times_mended(home, owner.name),
                pb.Assignment(
                    held_digest=releases.held_digest(home, owner.name),
                    models_to_score=catalogue.unscored(home, owner.name),
                    last_withdrawal=releases.last_withdrawal(home, owner.name),
                    once_held=history.marks(home, owner.name, "release"),
                    runs_joined=map(int, history.marks(home, owner.name, "run")),
                    erasures=history.marks(home, owner.name, "erasure"),
                    questions=questions.open_to(home, owner.name),
                    answers=history.marks(home, owner.name, "answer"),
                    highest_costs=spending.highest(home, owner.name),
                    score_question=releases.open_question(home, owner.name),
                    disk_is_full=self._attendance.disks.is_server_full(),
                ),
            )

        with self._attendance.of(owner.name):
            for study, _, standing in self._changes(context, look, seconds=0.5):
                assignment = pb.Assignment(study=study.to_message())
                assignment.MergeFrom(standing)
                yield assignment
                check_protocol(caller=protocol_of(context))

    def ReportState(
        self, request: pb.ReportStateRequest, context: grpc.ServicerContext
    ) -> pb.ReportStateResponse:
        owner, disks = self._caller(context), self._attendance.disks
        disks.note_owner(owner.party, is_full=request.disk_is_full)
        if request.disk_is_full and not request.state:
            return pb.ReportStateResponse()
        spending.note(self._home, owner, request.spending)
        members.note_svm(self._home, owner, request.refuses_svm)
        members.report_state(self._home, owner, request)
        disks.note_stored(owner.party, request.state)
        return pb.ReportStateResponse()

    def Upload(
        self, request_iterator: Iterator[pb.UploadRequest], context: grpc.ServicerContext
    ) -> pb.Receipt:
        owner, (header, chunks) = self._caller(context), open_stream(request_iterator)
        with self._spool.turn(owner, context.cancel):
            uploads.receive_release(self._home, self._spool, owner, header, chunks)
        self._attendance.disks.note_stored(owner.party, OwnerState.RELEASED)
        return pb.Receipt(digest=header.transfer.digest)

    def Resume(self, request: Transfer, context: grpc.ServicerContext) -> Transfer:
        offset = self._spool.offset(self._caller(context), request.digest)
        return Transfer(digest=request.digest, offset=offset)

    def Withdraw(
        self, request: pb.WithdrawRequest, context: grpc.ServicerContext
    ) -> pb.WithdrawResponse:
        owner = caller_of(self._home, context, even_revoked=True)
        with self._spool.turn(owner):  # or an upload that is still being checked could undo it
            files.discard_partial(self._home, owner.party)
            return releases.withdraw(self._home, owner.name, request.entry)

    def Erase(
        self, request_iterator: Iterator[pb.EraseRequest], context: grpc.ServicerContext
    ) -> pb.EraseResponse:
        owner = self._caller(context)
        mark, pseudonyms = receive_erasure(request_iterator, self._home.settings.limits)
        with self._spool.turn(owner):
            return erasures.erase(self._home, owner, mark, pseudonyms)
