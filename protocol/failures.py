"""Why a connection cannot be made, or a port cannot be bound, each with its fix."""

import errno
import re
from datetime import UTC, datetime

from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.protocol.identity import Credentials, Invite
from inpp.protocol.proxies import Proxy

SERVER_DISK_FULL = (
    "The computation party's disk is full, so it stored nothing new. What it held before is whole. "
    "Ask the operator to free some space."
)

_WHEN = "%Y-%m-%d at %H:%M UTC"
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


def why_untimely(credentials: Credentials) -> str:
    """Say why the caller's certificate is not valid by this machine's clock, or give ""."""
    now, certificate = datetime.now(UTC), credentials.certificate
    what = "invite" if isinstance(credentials, Invite) else "certificate"
    clock = f"This machine's clock says {now:{_WHEN}}. If that is wrong, set it."
    start, end = certificates.start(certificate), certificates.expiry(certificate)
    if now > end:
        return (
            f"The {what} of {credentials.name!r} expired on {end:{_WHEN}}. {clock} Otherwise ask "
            "the operator to check the server's clock, and for a new invite."
        )
    if now < start:
        return (
            f"The {what} of {credentials.name!r} is not valid until {start:{_WHEN}}. {clock} "
            "Otherwise the server's clock was ahead when it was made: ask the operator to set "
            "that, and for a new invite."
        )
    return ""


def why_unreachable(details: str, address: Address, proxy: Proxy | None, untimely: str = "") -> str:
    """Put gRPC's own account into words for people. `untimely` is from `why_untimely`."""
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
        return untimely or (
            "The TLS handshake failed, so the server there belongs to another study, or by one "
            f"machine's clock a certificate has expired. Check both machines' clocks{opened}. If "
            "that is not it, ask the operator for a new invite."
        )
    if any(sign in said for sign in _NOT_CONNECTING):
        if proxy and "failed to connect" in said:
            return (
                f"There is no connection through {proxy}. Check that variable, or add "
                f"{address.host} to no_proxy if it can be reached directly."
            )
        return f"{_IS_RUNNING}, and that this machine can reach it."
    through = f", that {proxy} lets long connections through" if proxy else ""
    return untimely or (
        f"The connection was closed. {_IS_RUNNING}{through}, that its machine's clock is right, "
        "and that this home joined that very study."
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
        address.probe()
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
