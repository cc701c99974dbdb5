"""Flower's SuperNode, which here runs one installed ClientApp and opens no port."""

import hashlib
import logging
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Context, Error, Message, MessageType, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import ISOLATION_MODE_PROCESS, ErrorCode, SubStatus
from flwr.supercore.inflatable.inflatable_utils import pull_and_inflate_object_from_tree
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode import fleet_http_connection
from flwr.supernode import start_client_internal as node_loop
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.nodestate import NodeState, NodeStateFactory

from inpp.federated.flower import ignore_proxies, quieten, replace
from inpp.federated.flower.bundle import app_bundle

log = logging.getLogger(__name__)

_FOREIGN = "The run's app is not the inpp that the owner has installed, so it runs nothing."


def run_supernode(
    app: ClientApp, transport: httpx.BaseTransport, announce: Callable[[bytes], None]
) -> None:
    """Serve until killed. `announce` is given the node's public key, for the server to register.

    The key is new each time, since Flower shuts a key out for a minute after its node has died.
    """
    quieten()
    key = ec.generate_private_key(ec.SECP384R1())
    ignore_proxies()
    _dial_through(transport)
    _answer_in_process(app)
    # The SuperLink holds each pull until it has a message, so there is no need to pause.
    replace(node_loop, "time", SimpleNamespace(sleep=lambda seconds: time.sleep(0.01)))
    # A bundle is never opened, and its config is never used.
    replace(node_loop, "get_fused_config_from_fab", lambda bundle, run: {})
    announce(public_key_to_bytes(key.public_key()))
    node_loop.start_client_internal(
        state_factory=NodeStateFactory(objectstore_factory=ObjectStoreFactory()),
        server_address="127.0.0.1:1",  # never dialled
        node_config={},
        insecure=False,
        authentication_keys=(key, key.public_key()),
        isolation=ISOLATION_MODE_PROCESS,  # so it starts nothing that a bundle holds
        runtime_dependency_install=False,
    )


def _dial_through(transport: httpx.BaseTransport) -> None:
    def connect(*unused: object, interceptors: Any) -> FleetHttpClient:
        client = FleetHttpClient("https://superlink", interceptors=interceptors, verify=False)
        replace(client, "_client", httpx.Client(transport=transport, trust_env=False))
        return client

    replace(fleet_http_connection, "FleetHttpClient", SimpleNamespace(from_server_address=connect))


def _answer_in_process(app: ClientApp) -> None:
    """Answer with the installed app. Stock Flower runs the bundle's code, in a new process."""
    push_replies, memory = node_loop._push_messages, RecordDict()

    def answer_and_push(state: NodeState, object_store: Any, **calls: Any) -> None:
        (task,) = state.get_tasks(statuses=["pending"])
        for header in state.get_messages_legacy(is_reply=False):
            identity, run = header.metadata.message_id, header.metadata.run_id
            state.record_message_processing_start(identity)
            if _is_installed(state, run) and header.metadata.message_type == MessageType.TRAIN:
                tree = object_store.get_object_tree(identity)
                message = pull_and_inflate_object_from_tree(
                    tree, object_store.get, object_store.delete, return_type=Message
                )
                vars(message.metadata)["_message_id"] = identity
                reply = app(message, Context(run, state.get_node_id(), {}, memory, {}))
            else:
                log.error("%s Tell the operator.", _FOREIGN)
                object_store.delete(identity)
                reply = Message(Error(ErrorCode.INVALID_FAB, _FOREIGN), reply_to=header)
            state.record_message_processing_end(identity)
            node_loop._insert_message(reply, state, object_store)
        state.finish_task(task.task_id, SubStatus.STOPPED, "")
        push_replies(state=state, object_store=object_store, **calls)

    replace(node_loop, "_push_messages", answer_and_push)


def _is_installed(state: NodeState, run_id: int) -> bool:
    run = state.get_run(run_id)
    bundle = run and state.get_fab(run.fab_hash)
    expected = hashlib.sha256(app_bundle()).digest()
    return bool(bundle and hashlib.sha256(bundle.content).digest() == expected)
