"""Calling the computation party. Mutual TLS is the only mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import grpc

from inpp.protocol import certificates, versions
from inpp.protocol.address import Address
from inpp.protocol.identity import Credentials
from inpp.tables import InppError, InputError

CALL_SECONDS = 60
MAX_MESSAGE_BYTES = 64 << 20  # bulk data is chunked; the largest whole message is a schema


class Denied(InputError):
    """The caller's certificate does not allow the call. Trying again will not help."""


class Unreachable(InppError):
    """The call did not get through. Trying again may help."""


class Throttled(InppError):
    """The caller makes too many calls. Trying again later will help."""


@contextmanager
def connect(credentials: Credentials) -> Iterator[grpc.Channel]:
    """A channel whose failures are raised as our own errors."""
    if (end := certificates.expiry(credentials.certificate)) < datetime.now(UTC):
        raise Denied(
            f"The certificate of {credentials.name!r} expired on {end:%Y-%m-%d at %H:%M} UTC. "
            "Ask the operator for a new invite."
        )
    address = Address.parse(credentials.address)
    options: dict[str, int | str] = {
        "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
        "grpc.primary_user_agent": versions.USER_AGENT,
        "grpc.keepalive_time_ms": 30_000,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.enable_http_proxy": int(not address.is_loopback),
        # Without this, a new channel inherits the back-off of one that has just failed.
        "grpc.use_local_subchannel_pool": 1,
    }
    if credentials.server_name:
        options["grpc.ssl_target_name_override"] = credentials.server_name
    tls = grpc.ssl_channel_credentials(
        credentials.authority.encode(), credentials.key.encode(), credentials.certificate.encode()
    )
    with grpc.secure_channel(f"dns:///{address}", tls, list(options.items())) as channel:
        try:
            yield channel
        except grpc.RpcError as error:
            raise _explain(error, address) from None


def _explain(error: grpc.RpcError, address: Address) -> InppError:
    code, details = error.code(), error.details() or ""
    if code == grpc.StatusCode.INVALID_ARGUMENT:
        return InputError(details)
    if code == grpc.StatusCode.PERMISSION_DENIED:
        return Denied(details)
    if code == grpc.StatusCode.FAILED_PRECONDITION:
        return InppError(details)
    if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return Throttled(details)
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return versions.server_lacks("a call that this command needs")
    if code == grpc.StatusCode.INTERNAL:
        return InppError(f"The call to the computation party failed: {details}")

    cause = details.lower()
    if "hostname" in cause or "peer name" in cause:
        fix = f"Its certificate does not name {address.host}. Ask the operator for a new invite."
    elif "handshake" in cause or "certificate" in cause:
        fix = (
            "The TLS handshake failed, so the server there belongs to another study or a "
            "certificate has expired. Check the clock, or ask the operator for a new invite."
        )
    elif "refused" in cause or "resolv" in cause or "timed out" in cause or "timeout" in cause:
        fix = "Check that `inpp compute serve` is running, and that this machine can reach it."
    else:
        fix = (
            "The connection was closed. Check that `inpp compute serve` is running, and that "
            "this home joined that very study."
        )
    return Unreachable(f"Cannot reach the computation party at {address}. {fix}")
