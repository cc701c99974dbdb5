"""Calling the computation party. Mutual TLS is the only mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import grpc

from inpp.protocol import certificates, versions
from inpp.protocol.address import Address
from inpp.protocol.failures import why_unreachable, why_untimely
from inpp.protocol.identity import Credentials, Role
from inpp.protocol.proxies import Proxy, proxy_for
from inpp.storage.errors import InppError, InputError

CALL_SECONDS = 60
MAX_MESSAGE_BYTES = 64 << 20  # bulk data is chunked; the largest whole message is a schema

# Both ends set these. An acknowledgement waits behind all that is on its way, some 6 MiB, which
# takes over three minutes at 32 kB/s. gRPC would give it one. So a dead link is found later.
PATIENCE = {
    "grpc.http2.ping_timeout_ms": 300_000,
    "grpc.http2.settings_timeout": 300_000,
    "grpc.keepalive_timeout_ms": 120_000,
}


class Denied(InputError):
    """The caller's certificate does not allow the call. Trying again will not help."""


class Expired(Denied):
    """By this machine's clock, the caller's certificate has expired. The clock may be wrong."""


class Unreachable(InppError):
    """The call did not get through. Trying again may help."""


class Throttled(InppError):
    """The caller makes too many calls. Trying again later will help."""


# Our errors on the wire, the most particular first.
ERRORS: dict[grpc.StatusCode, type[InppError]] = {
    grpc.StatusCode.PERMISSION_DENIED: Denied,
    grpc.StatusCode.RESOURCE_EXHAUSTED: Throttled,
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.FAILED_PRECONDITION: InppError,
}
NO_ROOM = grpc.StatusCode.ABORTED  # the server's disk is full; gRPC itself never gives this code


def proxy_of(credentials: Credentials) -> Proxy | None:
    """Find the proxy to call through. The operator, in the server's own home, needs none."""
    if credentials.role == Role.OPERATOR and credentials.server_name:
        return None
    return proxy_for(Address.parse(credentials.address))


@contextmanager
def connect(credentials: Credentials) -> Iterator[grpc.Channel]:
    """A channel whose failures are raised as our own errors."""
    if certificates.expiry(credentials.certificate) < datetime.now(UTC):
        raise Expired(why_untimely(credentials))
    address, proxy = Address.parse(credentials.address), proxy_of(credentials)
    options: dict[str, int | str] = {
        "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
        "grpc.primary_user_agent": versions.USER_AGENT,
        "grpc.keepalive_time_ms": 30_000,
        "grpc.http2.max_pings_without_data": 0,
        **PATIENCE,
        "grpc.enable_http_proxy": int(bool(proxy)),
        **(proxy.channel_options if proxy else {}),
        # Without this, a new channel inherits the back-off of one that has just failed.
        "grpc.use_local_subchannel_pool": 1,
    }
    if credentials.server_name:
        options["grpc.ssl_target_name_override"] = credentials.server_name
    authority = certificates.latest(credentials.authority)
    tls = grpc.ssl_channel_credentials(
        authority.encode(), credentials.key.encode(), credentials.certificate.encode()
    )
    with grpc.secure_channel(f"dns:///{address}", tls, list(options.items())) as channel:
        try:
            yield channel
        except grpc.RpcError as error:
            raise _explain(error, credentials, proxy) from None


def is_server_full(error: Exception) -> bool:
    """Whether a call failed because the computation party's disk is full."""
    return isinstance(error, grpc.RpcError) and error.code() == NO_ROOM


def _explain(error: grpc.RpcError, credentials: Credentials, proxy: Proxy | None) -> InppError:
    code, details = error.code(), error.details() or ""
    if code in ERRORS:
        return ERRORS[code](details)
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return InppError("The computation party lacks this call. Its operator must upgrade inpp.")
    if code == NO_ROOM:
        return InppError(details, code="server-disk-full")
    if code == grpc.StatusCode.INTERNAL:
        return InppError(f"The call to the computation party failed: {details}")
    address = Address.parse(credentials.address)
    why = why_unreachable(details, address, proxy, why_untimely(credentials))
    return Unreachable(f"Cannot reach the computation party at {address}. {why}")
