"""The one listening socket of a study."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from inpp.parties.computation.intake.spool import Spool
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.jobs.runner import Runner
from inpp.parties.computation.server.access import AccessInterceptor
from inpp.parties.computation.server.disks import FullDisks
from inpp.parties.computation.server.services.enrolment import EnrolmentService
from inpp.parties.computation.server.services.evidence import EvidenceService
from inpp.parties.computation.server.services.federation import FederationService
from inpp.parties.computation.server.services.jobs import JobService
from inpp.parties.computation.server.services.labels import LabelService
from inpp.parties.computation.server.services.models import ModelService
from inpp.parties.computation.server.services.releases import ReleaseService
from inpp.parties.computation.server.services.study import StudyService
from inpp.parties.computation.server.status import Attendance, status
from inpp.parties.computation.store import audit, files
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.integrity import faults, scrub
from inpp.parties.lifetime import sole_daemon
from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.protocol.channel import PATIENCE
from inpp.protocol.failures import why_unbindable
from inpp.protocol.v1.enrolment_pb2_grpc import add_EnrolmentServiceServicer_to_server
from inpp.protocol.v1.evidence_pb2_grpc import add_EvidenceServiceServicer_to_server
from inpp.protocol.v1.federation_pb2_grpc import add_FederationServiceServicer_to_server
from inpp.protocol.v1.jobs_pb2_grpc import add_JobServiceServicer_to_server
from inpp.protocol.v1.labels_pb2_grpc import add_LabelServiceServicer_to_server
from inpp.protocol.v1.models_pb2_grpc import add_ModelServiceServicer_to_server
from inpp.protocol.v1.releases_pb2_grpc import add_ReleaseServiceServicer_to_server
from inpp.protocol.v1.study_pb2_grpc import add_StudyServiceServicer_to_server
from inpp.storage.errors import InppError, describe

log = logging.getLogger(__name__)

_THREADS = 1_024  # each open call holds one
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.max_receive_message_length", 4 << 20),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    *PATIENCE.items(),
)


@contextmanager
def serving(
    home: ComputeHome,
    *,
    metrics_port: int | None = None,
    interceptors: Sequence[grpc.ServerInterceptor] = (),
) -> Iterator[None]:
    """Answer calls and run jobs until the block ends. A job that is running is queued again."""
    queue.check_device(home.settings.device)
    stop, attendance, observe = threading.Event(), Attendance(FullDisks(home.folder)), None
    with sole_daemon(home.folder), ThreadPoolExecutor(_THREADS) as threads, ExitStack() as extras:
        home.check()
        files.sweep(home)
        faults(home)  # so that the first `status` knows of them
        for warning in files.disagreements(home):
            log.warning("%s", warning)
        if metrics_port is not None:
            from inpp.parties.computation.server.metrics import exposing

            observe = extras.enter_context(exposing(metrics_port, lambda: status(home, attendance)))

        access = AccessInterceptor(home, attendance.disks, observe)
        server = grpc.server(threads, interceptors=[*interceptors, access], options=_OPTIONS)
        _add_services(server, home, attendance)
        vitals = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(vitals, server)
        vitals.set("", health_pb2.HealthCheckResponse.SERVING)
        _listen(server, home)

        runner = Runner(home, attendance.expects, stop)
        scrubber = threading.Thread(target=scrub, args=(home, stop), name="scrubber")
        server.start()
        runner.start()
        scrubber.start()
        try:
            audit.note(home.database, audit.SERVER, "started")
            log.info("Serving the study %r on %s.", home.study.name, home.settings.listen)
            yield
        finally:
            stop.set()
            vitals.enter_graceful_shutdown()
            server.stop(grace=0.5).wait()
            runner.join()
            scrubber.join()
            log.info("Stopped.")


def _add_services(server: grpc.Server, home: ComputeHome, attendance: Attendance) -> None:
    spool = Spool(home)
    add_EnrolmentServiceServicer_to_server(EnrolmentService(home), server)
    add_StudyServiceServicer_to_server(StudyService(home, attendance), server)
    add_ReleaseServiceServicer_to_server(ReleaseService(home, attendance, spool), server)
    add_LabelServiceServicer_to_server(LabelService(home, spool), server)
    add_JobServiceServicer_to_server(JobService(home), server)
    add_ModelServiceServicer_to_server(ModelService(home), server)
    add_EvidenceServiceServicer_to_server(EvidenceService(home, attendance), server)
    add_FederationServiceServicer_to_server(FederationService(home), server)


def _listen(server: grpc.Server, home: ComputeHome) -> None:
    key = home.read("server.key").encode()
    home.take_new_names()
    in_use = home.certificate("server"), home.authority.certificate

    def configuration() -> grpc.ServerCertificateConfiguration:
        own, authority = in_use[0].encode(), certificates.latest(in_use[1]).encode()
        return grpc.ssl_server_certificate_configuration([(key, own)], authority)

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        """Give a new certificate, if any, before a handshake, so that years need no restart."""
        nonlocal in_use
        try:
            before, in_use = in_use, (home.certificate("server"), home.authority.certificate)
        except OSError as error:
            log.error("Cannot renew the server's certificate. %s", describe(error))
            return None
        return None if in_use == before else configuration()

    fetcher: Any = renewed  # its stub forgets that None keeps the present certificate
    credentials = grpc.dynamic_ssl_server_credentials(
        configuration(), fetcher, require_client_authentication=True
    )
    try:
        server.add_secure_port(home.settings.listen, credentials)
    except RuntimeError:
        why = why_unbindable(Address.parse(home.settings.listen)) or ("It was busy.", "Try again.")
        raise InppError(f"Cannot listen on {home.settings.listen}. {' '.join(why)}") from None
