"""Reaching a SuperLink on loopback. Its throwaway certificates lie in a private folder."""

import ssl
from pathlib import Path
from typing import TYPE_CHECKING

from inpp.protocol import certificates
from inpp.protocol.certificates import Authority
from inpp.storage.files import write_atomically

if TYPE_CHECKING:
    import httpx

HOST = "127.0.0.1"
AUTHORITY_FILE, SERVER_FILE, _CALLER_FILE = "authority.pem", "superlink.pem", "caller.pem"

_CALL_SECONDS = 120  # the first call waits for the SuperLink to start


def issue_certificates(folder: Path) -> None:
    """Issue them under a new authority, so that no party's certificate opens the SuperLink."""
    authority, server, caller = Authority.create(), certificates.new_key(), certificates.new_key()
    files = {
        AUTHORITY_FILE: authority.certificate,
        SERVER_FILE: server + authority.issue_server(certificates.signing_request(server), [HOST]),
        _CALLER_FILE: caller + authority.issue_client(certificates.signing_request(caller), "inpp"),
    }
    for name, content in files.items():
        write_atomically(folder / name, content, private=True)


def dial(folder: Path, port: int) -> "httpx.Client":
    import httpx  # slow to load, and most studies never federate

    tls = ssl.create_default_context(cafile=folder / AUTHORITY_FILE)
    tls.load_cert_chain(folder / _CALLER_FILE)
    return httpx.Client(
        base_url=f"https://{HOST}:{port}",
        verify=tls,
        trust_env=False,
        timeout=_CALL_SECONDS,
        limits=httpx.Limits(max_connections=None, keepalive_expiry=60),
    )
