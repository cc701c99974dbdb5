"""Flower's SuperLink, behind client certificates, with pulls that wait for their answer."""

import asyncio
import socket
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio.to_thread
import uvicorn
from flwr.common.constant import ISOLATION_MODE_PROCESS, TRANSPORT_TYPE_GRPC_RERE
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree
from flwr.supercore.object_store import NoObjectInStoreError
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan
from flwr.superlink.config_loader import SuperLinkLifespanConfig, load_control_authn_plugin
from flwr.superlink.main import create_app
from flwr.superlink.servicer.fleet import fleet_handlers
from flwr.superlink.servicer.runtime import runtime_handlers

from inpp.federated.flower import quieten, replace
from inpp.federated.link import AUTHORITY_FILE, SERVER_FILE

Handler = Callable[..., Any]

_NODE_WAIT_SECONDS = 5
_SERVER_WAIT_SECONDS = 0.3  # between its pulls, the ServerApp looks for nodes that came or went
_REGISTRATION_SECONDS = 60
_THREADS = 2_048  # each waiting node holds one


def run_superlink(folder: Path, listener: socket.socket) -> None:
    """Serve until killed. Its state is in memory, since a run resumes from our own checkpoint."""
    quieten()
    _answer_promptly()
    replace(fleet_handlers, "activate_node", _once_registered(fleet_handlers.activate_node))
    host, port = listener.getsockname()
    config = SuperLinkLifespanConfig(
        control_address="",
        health_server_address=None,
        host=host,
        port=port,
        insecure=False,
        certificates=None,
        superexec_auth_secret=None,
        authn_plugin=load_control_authn_plugin(),
        event_log_plugin=None,
        fleet_event_log_plugin=None,
        enable_event_log=False,
        artifact_provider=None,
        enable_supernode_auth=True,
        fleet_api_type=TRANSPORT_TYPE_GRPC_RERE,
        fleet_api_address=None,
        simulation=False,
        ssl_ca_certfile=None,
        ssl_certfile=None,
        ssl_keyfile=None,
        database=FLWR_IN_MEMORY_DB_NAME,
        isolation=ISOLATION_MODE_PROCESS,  # so it starts nothing that a bundle holds
        runtime_dependency_install=False,
    )
    # The Control API has no authentication of its own, so TLS keeps other local users out.
    settings = uvicorn.Config(
        create_app(config, SuperLinkLifespan),
        ssl_certfile=folder / SERVER_FILE,
        ssl_ca_certs=str(folder / AUTHORITY_FILE),
        ssl_cert_reqs=ssl.CERT_REQUIRED,
        log_level="error",
        access_log=False,
        timeout_keep_alive=600,
    )

    async def serve() -> None:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        await uvicorn.Server(settings).serve([listener])

    asyncio.run(serve())


def _answer_promptly() -> None:
    """Stock pulls return at once, and their callers then sleep for seconds."""
    down, up = threading.Condition(), threading.Condition()
    for module, name, condition in (
        (runtime_handlers, "push_messages", down),
        (runtime_handlers, "push_object", down),
        (fleet_handlers, "push_messages", up),
        (fleet_handlers, "push_object", up),
    ):
        replace(module, name, _announcing(getattr(module, name), condition))

    def has_message(response: Any) -> bool:
        return bool(response.messages_list)

    def is_settled(response: Any) -> bool:
        return response.object_available or not response.object_found

    for name, is_ready in (("pull_messages", has_message), ("pull_object", is_settled)):
        handler = getattr(fleet_handlers, name)
        replace(fleet_handlers, name, _waiting(handler, down, is_ready, _NODE_WAIT_SECONDS))
    pull = _whole_replies(runtime_handlers.pull_messages)
    replace(
        runtime_handlers, "pull_messages", _waiting(pull, up, has_message, _SERVER_WAIT_SECONDS)
    )


def _once_registered(activate: Handler) -> Handler:
    """A node calls as soon as it has sent its key, which the ServerApp registers a moment later."""

    def wait(request: Any, state: Any) -> Any:
        deadline = time.monotonic() + _REGISTRATION_SECONDS
        while not state.get_node_id_by_public_key(request.public_key):
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        return activate(request=request, state=state)

    return wait


def _announcing(push: Handler, pushed: threading.Condition) -> Handler:
    def announce(*arguments: Any, **named: Any) -> Any:
        with pushed:
            pushed.notify_all()
            return push(*arguments, **named)

    return announce


def _waiting(
    pull: Handler, pushed: threading.Condition, is_ready: Callable[[Any], bool], seconds: float
) -> Handler:
    def wait(*arguments: Any, **named: Any) -> Any:
        deadline = time.monotonic() + seconds
        with pushed:
            while not is_ready(response := pull(*arguments, **named)):
                if not pushed.wait(deadline - time.monotonic()):
                    break
        return response

    return wait


def _whole_replies(pull: Handler) -> Handler:
    """Hold back a reply that is still uploading: the server would wait on it, even for hours."""

    def is_uploading(state: Any, message: str) -> bool:
        if (reply := state.message_ins_id_to_message_res_id.get(message)) is None:
            return False
        try:
            objects = iterate_object_tree(state.object_store.get_object_tree(reply))
        except NoObjectInStoreError:
            return True
        return not all(state.object_store.get(each.object_id) for each in objects)

    def pull_whole(request: Any, state: Any, task: Any) -> Any:
        wanted = [message for message in request.message_ids if not is_uploading(state, message)]
        return pull(type(request)(message_ids=wanted), state, task)

    return pull_whole
