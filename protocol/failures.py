"""Why a connection cannot be made, or a port cannot be bound, each with its fix."""

import errno
import re
import socket

from inpp.protocol.address import Address
from inpp.protocol.proxies import Proxy

_IS_RUNNING = "Check that `inpp compute serve` is running"
_RESOLVING = ("errors resolving", "dns resolution failed", "address lookup failed")
# Not any "handshake": gRPC says that too when a forwarder, with no server behind it, hangs up.
_TLS_ITSELF = ("tls handshake", "ssl handshake", "certificate")
_NOT_CONNECTING = ("refused", "timed out", "timeout", "unreachable", "no route", "deadline")


def unresolved(host: str) -> tuple[str, str]:
    return (
        f"The name {host} does not resolve on this machine.",
        "Check its spelling, and this machine's DNS or VPN. If only a proxy leads outside, set "
        "https_proxy.",
    )


def why_unreachable(details: str, address: Address, proxy: Proxy | None) -> str:
    """From gRPC's own account, which is not for people."""
    said = details.lower()
    if any(sign in said for sign in _RESOLVING):
        if proxy:
            return f"The name of {proxy} does not resolve. Correct that variable, or check DNS."
        return " ".join(unresolved(address.host))
    if proxy and (answer := re.search(r"proxy returned response code (\d+)", said)):
        return _why_proxy_refused(int(answer[1]), address, proxy)
    if "hostname" in said or "peer name" in said:
        return f"Its certificate does not name {address.host}. Ask the operator for a new invite."
    if any(sign in said for sign in ("ping timeout", "settings timeout", "keepalive")):
        return "It stopped answering. Check the network between the two machines."
    if any(sign in said for sign in _TLS_ITSELF):
        opened = f", and that {proxy} passes TLS through without opening it" if proxy else ""
        return (
            "The TLS handshake failed, so the server there belongs to another study or a "
            f"certificate has expired. Check the clock{opened}, or ask the operator for a new "
            "invite."
        )
    if any(sign in said for sign in _NOT_CONNECTING):
        if proxy and "failed to connect" in said:
            return (
                f"There is no connection through {proxy}. Check that variable, or add "
                f"{address.host} to no_proxy if it can be reached directly."
            )
        return f"{_IS_RUNNING}, and that this machine can reach it."
    through = f", that {proxy} lets long connections through" if proxy else ""
    return (
        f"The connection was closed. {_IS_RUNNING}{through}, and that this home joined that very "
        "study."
    )


def _why_proxy_refused(code: int, address: Address, proxy: Proxy) -> str:
    if code == 407:
        wants = "refused the user name and password" if proxy.login else "wants a password"
        return (
            f"With code 407, {proxy} {wants}. Write that variable as "
            f"http://USER:PASSWORD@{proxy.address}. Only Basic authentication works, so for NTLM "
            f"or Kerberos ask its administrator to exempt {address}."
        )
    direct = f"add {address.host} to no_proxy if it can be reached directly"
    if code >= 500:
        return f"With code {code}, {proxy} cannot reach it. {_IS_RUNNING}, or {direct}."
    return (
        f"With code {code}, {proxy} forbids the connection. Ask its administrator to allow "
        f"CONNECT to {address} (many allow only port 443), or {direct}."
    )


def why_unbindable(address: Address) -> tuple[str, str] | None:
    """The cause and the fix, found by binding it for a moment, since gRPC gives no cause."""
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server(address, family=family).close()
    except OSError as error:
        change = "change `listen` in compute.toml"
        if error.errno in (errno.EACCES, errno.EPERM):
            return (
                f"This user has no right to bind port {address.port}.",
                "A port below 1024 needs CAP_NET_BIND_SERVICE, so add that to the systemd unit's "
                f"AmbientCapabilities and CapabilityBoundingSet. Or {change} to a higher port, "
                f"and forward {address.port} to that.",
            )
        if error.errno == errno.EADDRINUSE:
            return f"The port {address.port} is taken.", f"Stop what listens there, or {change}."
        return (
            f"{address.host} is not an address of this machine.",
            f"Check that its network is up, or {change}, as to 0.0.0.0:{address.port}.",
        )
    return None
