"""See proto/inpp/v1/jobs.proto."""

from collections.abc import Iterator

import grpc

from inpp.parties.computation.jobs import queue
from inpp.parties.computation.server.services.base import Service
from inpp.protocol.messages import as_dict
from inpp.protocol.v1.jobs_pb2 import Job, JobReference, JobRequest
from inpp.protocol.v1.jobs_pb2_grpc import JobServiceServicer


class JobService(Service, JobServiceServicer):
    def Submit(self, request: JobRequest, context: grpc.ServicerContext) -> Job:
        job = queue.submit(self._home, as_dict(request.training), self._caller(context).name)
        return queue.get(self._home, job)

    def Watch(self, request: JobReference, context: grpc.ServicerContext) -> Iterator[Job]:
        for job in self._changes(context, lambda: queue.get(self._home, request.id), seconds=0.2):
            yield job
            if job.state in queue.ENDED:
                return

    def Cancel(self, request: JobReference, context: grpc.ServicerContext) -> Job:
        queue.cancel(self._home, request.id, self._caller(context).name)
        return queue.get(self._home, request.id)
