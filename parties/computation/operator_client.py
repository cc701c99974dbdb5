"""The operator's side of the wire."""

import math
import time

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.models.progress import Progress
from inpp.parties.computation.evidence.client import EvidenceClient
from inpp.parties.computation.jobs.queue import ENDED
from inpp.protocol.channel import CALL_SECONDS, Unreachable, connect
from inpp.protocol.client import download_bundle, get_study
from inpp.protocol.identity import Membership
from inpp.protocol.messages import encoding_message
from inpp.protocol.v1.jobs_pb2 import Job, JobReference, JobRequest
from inpp.protocol.v1.jobs_pb2_grpc import JobServiceStub
from inpp.protocol.v1.models_pb2 import Model, ModelReference
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.protocol.v1.study_pb2 import GetStatusRequest, Status
from inpp.protocol.v1.study_pb2_grpc import StudyServiceStub
from inpp.protocol.versions import check_protocol
from inpp.storage.errors import InppError
from inpp.tables import Encoding, Schema

_PATIENCE_SECONDS = 120


class OperatorClient:
    def __init__(self, membership: Membership) -> None:
        self._membership = membership
        self.evidence = EvidenceClient(membership)

    def status(self) -> Status:
        with connect(self._membership) as channel:
            status = StudyServiceStub(channel).GetStatus(GetStatusRequest(), timeout=CALL_SECONDS)
        check_protocol(server=status.protocol)
        return status

    def schema(self) -> Schema:
        with connect(self._membership) as channel:
            return get_study(channel).schema

    def request(self, encoding: Encoding) -> None:
        with connect(self._membership) as channel:
            StudyServiceStub(channel).SetEncoding(encoding_message(encoding), timeout=CALL_SECONDS)

    def submit(self, training: Training) -> Job:
        """Queue a job. What was not set explicitly is left to the server."""
        request = JobRequest()
        request.training.update(training.model_dump(mode="json", exclude_unset=True))
        with connect(self._membership) as channel:
            return JobServiceStub(channel).Submit(request, timeout=CALL_SECONDS)

    def choose(self, model: str) -> Model:
        with connect(self._membership) as channel:
            return ModelServiceStub(channel).Choose(ModelReference(id=model), timeout=CALL_SECONDS)

    def bundle(self, model: str) -> tuple[Bundle, bytes]:
        """Fetch a model and verify it. Gives its file's content too."""
        with connect(self._membership) as channel:
            content = download_bundle(channel, model)[1]
        return Bundle.open(content, self._membership.signer), content

    def cancel(self, job: int) -> Job:
        with connect(self._membership) as channel:
            return JobServiceStub(channel).Cancel(JobReference(id=job), timeout=CALL_SECONDS)

    def follow(self, job: Job, progress: Progress) -> Job:
        """Wait for a job, through a restart of the server too. Raises unless it ends as done."""
        heard = time.monotonic()
        while job.state not in ENDED:
            try:
                with connect(self._membership) as channel:
                    for update in JobServiceStub(channel).Watch(JobReference(id=job.id)):
                        progress(update.stage, update.progress)
                        job, heard = update, math.inf
            except Unreachable:
                heard = min(heard, time.monotonic())
                if heard < time.monotonic() - _PATIENCE_SECONDS:
                    raise
                progress("waiting for the server to come back", job.progress)
                time.sleep(0.5)
        if job.state != "done":
            raise InppError(
                f"Job {job.id} ended as {job.state}. {job.reason}", code=f"job-{job.state}"
            )
        return job

    def await_scores(self, model: str, seconds: float) -> Model:
        """Return the model, once each connected contributor has answered or time is up."""
        deadline = time.monotonic() + seconds
        while True:
            status = self.status()
            record = next(each for each in status.models if each.id == model)
            present = {party.name for party in status.parties if party.connected}
            answered = {*(score.owner for score in record.scores), *record.withdrawn}
            awaited = record.learner != FROM_TALLIES and present & {*record.owners} - answered
            if not awaited or time.monotonic() > deadline:
                return record
            time.sleep(0.3)
