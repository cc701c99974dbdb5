"""The one listening socket of a study."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from inpp.parties.computation import jobs, releases
from inpp.parties.computation.access import Gate
from inpp.parties.computation.home import ComputeHome
from inpp.parties.computation.runner import Runner
from inpp.parties.computation.services.enrolment import EnrolmentService
from inpp.parties.computation.services.jobs import JobService
from inpp.parties.computation.services.models import ModelService
from inpp.parties.computation.services.releases import ReleaseService
from inpp.parties.computation.services.study import StudyService
from inpp.parties.computation.status import Attendance
from inpp.parties.lifetime import sole_daemon
from inpp.protocol.v1 import (
    enrolment_pb2_grpc,
    jobs_pb2_grpc,
    models_pb2_grpc,
    releases_pb2_grpc,
    study_pb2_grpc,
)
from inpp.tables import InppError

log = logging.getLogger(__name__)

_THREADS = 512  # each connected owner holds one
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
)


@contextmanager
def serving(
    home: ComputeHome, *, interceptors: Sequence[grpc.ServerInterceptor] = ()
) -> Iterator[None]:
    """Answer calls and run jobs until the block ends. A job that is running is queued again."""
    jobs.check_device(home.settings.device)
    stop, attendance = threading.Event(), Attendance()
    with sole_daemon(home.folder), ThreadPoolExecutor(_THREADS) as threads:
        for unfinished in home.releases.glob(".*"):
            unfinished.unlink()
        releases.sweep(home)

        server = grpc.server(threads, interceptors=[*interceptors, Gate(home)], options=_OPTIONS)
        enrolment_pb2_grpc.add_EnrolmentServiceServicer_to_server(EnrolmentService(home), server)
        study_pb2_grpc.add_StudyServiceServicer_to_server(StudyService(home, attendance), server)
        releases_pb2_grpc.add_ReleaseServiceServicer_to_server(
            ReleaseService(home, attendance), server
        )
        jobs_pb2_grpc.add_JobServiceServicer_to_server(JobService(home), server)
        models_pb2_grpc.add_ModelServiceServicer_to_server(ModelService(home), server)
        _listen(server, home)

        runner = Runner(home, stop)
        server.start()
        runner.start()
        log.info("Serving the study %r on %s.", home.study.name, home.settings.listen)
        try:
            yield
        finally:
            stop.set()
            server.stop(grace=0.5).wait()
            runner.join()
            log.info("Stopped.")


def _listen(server: grpc.Server, home: ComputeHome) -> None:
    credentials = grpc.ssl_server_credentials(
        [(home.read("server.key").encode(), home.read("server.crt").encode())],
        root_certificates=home.read("ca.crt").encode(),
        require_client_auth=True,
    )
    try:
        server.add_secure_port(home.settings.listen, credentials)
    except RuntimeError:
        raise InppError(
            f"Cannot listen on {home.settings.listen}: the port is taken, or the address is not "
            "this machine's. Free the port, or change `listen` in compute.toml."
        ) from None
