"""Network addresses, as `host:port`."""

import ipaddress
import re
import socket
from typing import NamedTuple, Self

from inpp.storage.errors import InputError

_ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _ADDRESS.fullmatch(text)
        if not found or int(found[3]) > 65_535:
            raise InputError(
                f"{text!r} is not an address. Write HOST:PORT, such as 127.0.0.1:7443 or [::]:7443."
            )
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def probe(self) -> "Address":
        """Bind it for a moment, and give it with the port that was got, as for port 0."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        with socket.create_server(self, family=family) as server:
            return Address(self.host, server.getsockname()[1])

    def from_same_machine(self) -> "Address":
        """Where to dial a server that listens here."""
        return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port)
