"""See proto/inpp/v1/study.proto."""

import time

import grpc

from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.server.status import Attendance, status
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import read_encoding
from inpp.protocol.v1.study_pb2 import Encoding, GetStatusRequest, GetStudyRequest, Status, Study
from inpp.protocol.v1.study_pb2_grpc import StudyServiceServicer


class StudyService(Service, StudyServiceServicer):
    def __init__(self, home: ComputeHome, attendance: Attendance) -> None:
        super().__init__(home)
        self._attendance = attendance

    def GetStudy(self, request: GetStudyRequest, context: grpc.ServicerContext) -> Study:
        study = self._home.study.to_message()
        study.now = time.time()
        return study

    def SetEncoding(self, request: Encoding, context: grpc.ServicerContext) -> Study:
        self._home.set_encoding(read_encoding(request), self._caller(context).name)
        return self._home.study.to_message()

    def GetStatus(self, request: GetStatusRequest, context: grpc.ServicerContext) -> Status:
        return status(self._home, self._attendance)
