"""A run on a SuperLink, as its ServerApp sees it."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
from flwr.app import Context, Message
from flwr.common.serde import context_from_proto, run_from_proto
from flwr.proto import control_pb2, fab_pb2, runtime_pb2
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufClient
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid
from google.protobuf.message import DecodeError

from inpp.federated.flower import bundle, ignore_proxies, quieten, replace
from inpp.protocol.messages import reason_text

Client = TypeVar("Client", bound=ProtobufClient)

_PAUSE_SECONDS = 0.1


class LongPollingGrid(HttpGrid):
    """A grid that waits only as long as an answer can still come.

    `connected` gives the nodes whose owners are still there, which Flower would take a minute to
    notice. A node that overran its time is left out until its late reply arrives. `faults` says
    what last went wrong with each node.
    """

    def __init__(self, http: httpx.Client, token: str) -> None:
        super().__init__(token=token)
        self._control = _client(ControlHttpClient, http)
        self._client = _client(RuntimeHttpClient, http, RuntimeTokenHttpInterceptor(token))
        self._overdue: dict[str, int] = {}
        self.connected: Callable[[], Collection[int]] = tuple
        self.faults: dict[int, str] = {}

    def register(self, key: bytes) -> int | None:
        """Register a node and return its id, or None if Flower refuses its key."""
        try:
            request = control_pb2.RegisterNodeRequest(public_key=key)
            return self._control.RegisterNode(request).node_id
        except httpx.HTTPStatusError:
            return None

    def get_node_ids(self) -> list[int]:
        ready = set(self.connected()) - set(self._overdue.values())
        return sorted(ready.intersection(super().get_node_ids()))

    def pause(self) -> None:
        """Let a moment pass, in which an overdue node may come back."""
        if self._overdue:
            self._collect({})
        else:
            time.sleep(_PAUSE_SECONDS)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        messages, replies, started = list(messages), [], time.monotonic()
        sent = zip(self.push_messages(messages), messages, strict=True)
        awaited = {identity: message.metadata.dst_node_id for identity, message in sent if identity}
        while awaited:
            replies += self._collect(awaited)
            connected = self.connected()
            is_late = timeout is not None and time.monotonic() - started > timeout
            for identity, node in list(awaited.items()):
                if node not in connected:
                    del awaited[identity]
                elif is_late:
                    self._overdue[identity] = awaited.pop(identity)
                    self.faults[node] = f"It did not answer within {timeout:g} s."
        return replies

    def _collect(self, awaited: dict[str, int]) -> list[Message]:
        """Pull the replies that have come, drop them from `awaited`, and return the sound ones."""
        try:
            pulled, replies = self.pull_messages([*awaited, *self._overdue]), []
        except (ValueError, LookupError, TypeError, DecodeError):
            return []  # one was no message; the next pull gives an error for each of them
        for reply in pulled:
            self._overdue.pop(reply.metadata.reply_to_message_id, None)
            if (node := awaited.pop(reply.metadata.reply_to_message_id, None)) is None:
                continue
            if reply.has_error():
                self.faults[node] = reason_text(reply.error.reason or "")
            elif reply.metadata.src_node_id == node:
                replies.append(reply)
        return replies


@contextmanager
def open_run(http: httpx.Client) -> Iterator[tuple[LongPollingGrid, Context]]:
    """Start a run on the SuperLink that `http` reaches, and take up its ServerApp's task."""
    quieten()
    content = bundle.app_bundle()
    fab = fab_pb2.Fab(hash_str=hashlib.sha256(content).hexdigest(), content=content)
    _client(ControlHttpClient, http).StartRun(control_pb2.StartRunRequest(fab=fab))
    wanted = runtime_pb2.AcquireTaskRequest(supported_task_types=[TaskType.SERVER_APP])
    grid = LongPollingGrid(http, _client(RuntimeHttpClient, http).AcquireTask(wanted).token)

    runtime = grid._runtime_client
    task = runtime.PullTaskInput(runtime_pb2.PullTaskInputRequest())
    TaskIdentity.task_id, TaskIdentity.run_id = task.task_id, task.run.run_id
    TaskIdentity.node_id = task.context.node_id
    grid.set_run(run_from_proto(task.run))

    def beat() -> bool:
        try:
            return runtime.SendTaskHeartbeat(runtime_pb2.SendTaskHeartbeatRequest()).success
        except httpx.HTTPError:
            return False  # the ServerApp's own next call will find out

    heartbeat = HeartbeatSender(beat)
    heartbeat.start()
    try:
        yield grid, context_from_proto(task.context)
    finally:
        heartbeat.stop()


def _client(kind: type[Client], http: httpx.Client, *interceptors: Any) -> Client:
    """Make one of Flower's clients on our connection, since its own has no certificate."""
    ignore_proxies()
    client = kind(str(http.base_url), interceptors=interceptors, verify=False)
    replace(client, "_client", http)
    return client
