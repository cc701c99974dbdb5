"""Prometheus metrics, on loopback only. They count calls, parties and jobs, and never records."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from inpp.parties.computation.server.access import Observer
from inpp.protocol.v1.study_pb2 import Status
from inpp.storage.errors import InppError

log = logging.getLogger(__name__)


class _StudyCollector(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self._status()
        for name, labels, found in (
            ("parties", ["role", "state"], [(p.role, p.state) for p in status.parties]),
            ("jobs", ["state"], [(job.state,) for job in status.jobs]),
        ):
            family = GaugeMetricFamily(f"inpp_{name}", f"The study's {name}.", labels=labels)
            for values, count in Counter(found).items():
                family.add_metric(values, count)
            yield family
        connected = sum(party.connected for party in status.parties)
        models = sum(not model.deleted for model in status.models)
        yield GaugeMetricFamily("inpp_owners_connected", "Daemons that are connected.", connected)
        yield GaugeMetricFamily("inpp_models", "Models that can be fetched.", models)


@contextmanager
def exposing(port: int, status: Callable[[], Status]) -> Iterator[Observer]:
    """Serve /metrics until the block ends. Port 0 picks a free one."""
    registry = prometheus.CollectorRegistry()
    registry.register(_StudyCollector(status))
    prometheus.ProcessCollector(registry=registry)
    calls = prometheus.Counter("inpp_calls", "Calls ended.", ["method", "code"], registry=registry)
    times = prometheus.Histogram(
        "inpp_call_seconds", "Their length.", ["method"], registry=registry
    )

    def observe(method: str, code: str, seconds: float) -> None:
        calls.labels(method, code).inc()
        times.labels(method).observe(seconds)

    try:
        server, thread = prometheus.start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise InppError(
            f"Cannot serve metrics on port {port}: {error.strerror}. Use another --metrics-port."
        ) from None
    log.info("Metrics are at http://127.0.0.1:%d/metrics", server.server_port)
    try:
        yield observe
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
