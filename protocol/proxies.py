"""Which HTTP proxy the environment names for an address.

gRPC reads only lower-case variables with a scheme, and does not know `no_proxy=*`.
"""

import base64
import ipaddress
import os
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from inpp.protocol.address import Address
from inpp.storage.errors import InppError

# Of each list, the first that is set counts, even if it is empty.
_PROXIES = ("grpc_proxy", "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
_EXCEPTIONS = ("no_grpc_proxy", "no_proxy", "NO_PROXY")
_URL = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:(?P<login>.*)@)?"
    r"(?P<host>\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::(?P<port>\d{1,5}))?/?",
    re.ASCII,
)


class Proxy(NamedTuple):
    """An HTTP proxy. `login` is `user:password`, as in a URL, and is never shown."""

    address: Address
    variable: str
    login: str = ""

    def __repr__(self) -> str:
        return f"the proxy {self.address} (from {self.variable})"

    @property
    def channel_options(self) -> dict[str, str]:
        options = {"grpc.http_proxy": f"http://{self.address}"}
        if self.login:
            token = base64.b64encode(unquote_to_bytes(self.login)).decode()
            options["grpc.http_connect_headers"] = f"Proxy-Authorization:Basic {token}"
        return options


def proxy_for(address: Address) -> Proxy | None:
    (variable, url), (_, exceptions) = _first_set(_PROXIES), _first_set(_EXCEPTIONS)
    entries = exceptions.lower().replace(",", " ").split()
    if not url or address.is_loopback or any(_covers(entry, address) for entry in entries):
        return None
    parts = _URL.fullmatch(url)
    port = int(parts["port"] or 80) if parts else 0
    if not parts or not 0 < port <= 65_535 or (parts["scheme"] or "http").lower() != "http":
        raise InppError(
            f"The variable {variable} does not name a plain HTTP proxy, the one kind that inpp "
            "can use. Write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, or add "
            f"{address.host} to no_proxy."
        )
    return Proxy(Address(parts["host"].strip("[]"), port), variable, parts["login"] or "")


def _first_set(names: tuple[str, ...]) -> tuple[str, str]:
    return next(((n, os.environ[n].strip()) for n in names if n in os.environ), ("", ""))


def _covers(entry: str, address: Address) -> bool:
    """Whether `*`, a network, or an address or a domain with any port, covers an address."""
    if entry == "*":
        return True
    if entry.startswith("[") or entry.count(":") == 1:
        entry = entry.removesuffix(f":{address.port}")
    try:
        network = ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
        return ipaddress.ip_address(address.host) in network
    except ValueError:
        return f".{address.host.lower().rstrip('.')}".endswith(f".{entry.strip('*.')}")
