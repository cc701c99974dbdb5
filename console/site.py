"""Where the console listens, and by which names a browser may call it."""

import re
import socket
import ssl
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from inpp.storage.errors import InppError, InputError

_ORIGIN = re.compile(r"https://[a-z0-9.-]+(:\d{1,5})?")


@dataclass(frozen=True)
class Site:
    """An address, with the `url` of a proxy or a certificate if stewards open another."""

    host: str
    port: int
    url: str | None = None
    certificate: Path | None = None
    key: Path | None = None

    @classmethod
    def of(
        cls,
        host: str,
        port: int,
        url: str | None,
        certificate: Path | None,
        key: Path | None,
        *,
        is_loopback: bool,
    ) -> Self:
        """Check the options. Nothing but loopback is served without TLS."""
        if not (is_loopback or (certificate and url)):
            raise InputError(
                f"{host} is not loopback, so the network could read a steward's sign-in. Listen on "
                "127.0.0.1, behind an SSH tunnel or an HTTPS proxy, or else give --certificate, "
                "--key and --url.",
                code="needs-tls",
            )
        url = url and url.lower().removesuffix("/").removesuffix(":443")
        if url and not _ORIGIN.fullmatch(url):
            raise InputError(
                "--url must be https:// and a host, with no path, such as https://inpp.example.org.",
                code="needs-tls",
            )
        if certificate or key:
            _check_certificate(certificate, key)
        return cls(host, port, url, certificate, key)

    @property
    def origin(self) -> str:
        """What a link begins with."""
        host = "localhost" if ":" in self.host else self.host
        return self.url or f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    @property
    def is_secure(self) -> bool:
        return self.origin.startswith("https:")

    @property
    def hosts(self) -> list[str]:
        """The names in a `Host` header that are served. A tunnel may use any port."""
        return ["127.0.0.1", "localhost", urlsplit(self.origin).hostname or ""]

    def accepts(self, origin: str, host: str) -> bool:
        """Say whether a page of `origin`, calling `host`, is one of the console's own."""
        return origin == (self.url or f"{urlsplit(self.origin).scheme}://{host}")

    def bind(self) -> tuple[socket.socket, Self]:
        """Listen, and give the site with the port that was got."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise InppError(
                f"Cannot listen on port {self.port} of {self.host}: {error.strerror}. "
                "Choose another with --listen."
            ) from None
        return listener, replace(self, port=listener.getsockname()[1])


def _check_certificate(certificate: Path | None, key: Path | None) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate or "", key, "")
    except OSError:
        raise InputError(
            "--certificate and --key must name a certificate and its key, as PEM files that this "
            "user can read without a password."
        ) from None
