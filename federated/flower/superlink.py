"""Flower's SuperLink, on loopback and behind client certificates."""

import socket
import ssl
from pathlib import Path

import uvicorn
from flwr.common.constant import ISOLATION_MODE_PROCESS, TRANSPORT_TYPE_GRPC_RERE
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan
from flwr.superlink.config_loader import SuperLinkLifespanConfig, load_control_authn_plugin
from flwr.superlink.main import create_app

from inpp.federated.flower import quieten
from inpp.federated.flower.long_polling import LongPolling
from inpp.federated.link import AUTHORITY_FILE, SERVER_FILE


def run_superlink(folder: Path, listener: socket.socket) -> None:
    """Serve until killed. Its state is in memory, since a run resumes from our own checkpoint."""
    quieten()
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
        LongPolling(create_app(config, SuperLinkLifespan)),
        ssl_certfile=folder / SERVER_FILE,
        ssl_ca_certs=str(folder / AUTHORITY_FILE),
        ssl_cert_reqs=ssl.CERT_REQUIRED,
        log_level="error",
        access_log=False,
        timeout_keep_alive=600,
    )

    uvicorn.Server(settings).run([listener])
