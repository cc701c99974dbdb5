"""See proto/inpp/v1/jobs.proto."""

from collections.abc import Iterator

import grpc

from inpp.parties.computation import jobs
from inpp.parties.computation.services.base import Service
from inpp.protocol.v1.jobs_pb2 import Job, JobReference, Training
from inpp.protocol.v1.jobs_pb2_grpc import JobServiceServicer


class JobService(Service, JobServiceServicer):
    def Submit(self, request: Training, context: grpc.ServicerContext) -> Job:
        return jobs.get(self._home, jobs.submit(self._home, request, self._caller(context).name))

    def Watch(self, request: JobReference, context: grpc.ServicerContext) -> Iterator[Job]:
        for job in self._changes(context, lambda: jobs.get(self._home, request.id), seconds=0.2):
            yield job
            if job.state in jobs.ENDED:
                return

    def Cancel(self, request: JobReference, context: grpc.ServicerContext) -> Job:
        jobs.cancel(self._home, request.id, self._caller(context).name)
        return jobs.get(self._home, request.id)
