"""Flower's Fleet calls, carried inside the study's own mutual TLS."""

from collections.abc import Callable, Iterator, Mapping
from typing import NoReturn

import grpc
import httpx

from inpp.protocol.channel import Denied
from inpp.protocol.v1.federation_pb2 import FleetRequest, FleetResponse
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.storage.errors import InputError

FLEET_CALLS = frozenset(
    {
        "activate-node",
        "deactivate-node",
        "send-node-heartbeat",
        "pull-messages",
        "push-messages",
        "get-run",
        "get-fab",
        "push-object",
        "pull-object",
        "confirm-message-received",
    }
)
KEY_HEADER = "flwr-public-key"
CLOSED = FleetResponse(status=httpx.codes.GONE)

_PREFIX = "/v1/fleet/"
_PROTOBUF = "application/protobuf"
_PART_BYTES = 1 << 20
_CALL_SECONDS = 600


class Tunnel(httpx.BaseTransport):
    """The node's end. `give_up` is told why the node can no longer be heard.

    Nothing is retried, as a lost call may have been the delivery of a message. The node starts
    afresh instead, and so its server knows at once not to wait for it.
    """

    def __init__(
        self, channel: grpc.Channel, session: str, give_up: Callable[[str], NoReturn]
    ) -> None:
        self._stub, self._session, self._give_up = FederationServiceStub(channel), session, give_up

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        response = self._call(request.url.path.removeprefix(_PREFIX), request)
        return httpx.Response(
            response.status, headers=dict(response.headers), content=response.body
        )

    def _call(self, method: str, request: httpx.Request) -> FleetResponse:
        body, headers = request.read(), _flower_headers(request.headers)
        parts = [FleetRequest(session=self._session, method=method, headers=headers)]
        parts[0].body = body[:_PART_BYTES]
        starts = range(_PART_BYTES, len(body), _PART_BYTES)
        parts += [FleetRequest(body=body[start : start + _PART_BYTES]) for start in starts]
        try:
            response = self._stub.Fleet(iter(parts), timeout=_CALL_SECONDS)
        except grpc.RpcError as error:
            self._give_up(f"A call to the server ended with {error.code().name}.")
        if response.status == CLOSED.status:
            self._give_up("")
        if response.status == httpx.codes.UNAUTHORIZED:
            self._give_up("The server refused its signature. Set both machines' clocks right.")
        return response


def open_call(parts: Iterator[FleetRequest]) -> FleetRequest:
    """Read a call's first part. Any name but a Fleet call's is refused, so no path can be made."""
    first = next(parts, FleetRequest())
    if first.method not in FLEET_CALLS:
        raise Denied(
            "Only Flower's Fleet calls pass through here. Its Control and Runtime calls are the "
            "computation party's own."
        )
    return first


def forward(
    first: FleetRequest, rest: Iterator[FleetRequest], link: httpx.Client, most_bytes: int
) -> FleetResponse:
    """Pass a call on to the SuperLink, at the server's end."""
    body = bytearray(first.body)
    for part in rest:
        body += part.body
        if len(body) > most_bytes:
            break
    if len(body) > most_bytes:
        raise InputError("The call is larger than any update of this run. Upgrade inpp.")
    headers = _flower_headers(first.headers) | {"content-type": _PROTOBUF, "accept": _PROTOBUF}
    try:
        response = link.post(_PREFIX + first.method, content=bytes(body), headers=headers)
    except httpx.TransportError:
        return CLOSED
    return FleetResponse(
        status=response.status_code,
        headers=_flower_headers(response.headers),
        body=response.content,
    )


def _flower_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in headers.items()
        if name.startswith("flwr-") and (name + value).isascii() and (name + value).isprintable()
    }
