"""Who may call what. Every call passes here, and a method that is not listed is refused."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from inpp.parties.computation.server.disks import FullDisks
from inpp.parties.computation.store import audit
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.limits import RateLimiter
from inpp.parties.computation.store.members import Caller, identify, note_protocol
from inpp.protocol.channel import ERRORS, NO_ROOM, Denied
from inpp.protocol.failures import SERVER_DISK_FULL
from inpp.protocol.identity import Role
from inpp.protocol.v1 import federation_pb2
from inpp.protocol.versions import check_protocol, protocol_in
from inpp.storage.errors import (
    InppError,
    InputError,
    describe,
    is_damaged_database,
    is_disk_full,
    is_out_of_memory,
)

log = logging.getLogger(__name__)

# Hears each call's method, status code and seconds.
Observer = Callable[[str, str, float], None]

_FEDERATION = [
    f"/inpp.v1.FederationService/{method.name}"
    for method in federation_pb2.DESCRIPTOR.services_by_name["FederationService"].methods
]
_WITHDRAW = "/inpp.v1.ReleaseService/Withdraw"
# So that an owner can always take its data back. Attend checks after its first assignment, which
# is how `erase` learns what the study holds.
_FOR_ANY_PROTOCOL = (
    _WITHDRAW,
    "/inpp.v1.ReleaseService/Erase",
    "/inpp.v1.ReleaseService/Attend",
    "/inpp.v1.EnrolmentService/Renew",
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
)
_MODEL_USERS = (Role.OPERATOR, Role.RESULTS, Role.INPUT)

# None stands for an invite.
ALLOWED: dict[str, tuple[Role | None, ...]] = {
    "/inpp.v1.EnrolmentService/Enrol": (None,),
    "/inpp.v1.EnrolmentService/Renew": tuple(Role),
    "/inpp.v1.StudyService/GetStudy": tuple(Role),
    "/inpp.v1.StudyService/SetEncoding": (Role.OPERATOR,),
    "/inpp.v1.StudyService/GetStatus": (Role.OPERATOR,),
    "/inpp.v1.ReleaseService/Attend": (Role.INPUT,),
    "/inpp.v1.ReleaseService/ReportState": (Role.INPUT,),
    "/inpp.v1.ReleaseService/Upload": (Role.INPUT,),
    _WITHDRAW: (Role.INPUT,),
    "/inpp.v1.ReleaseService/Erase": (Role.INPUT,),
    "/inpp.v1.ReleaseService/Resume": (Role.INPUT,),
    "/inpp.v1.LabelService/Submit": (Role.LABELLER,),
    "/inpp.v1.LabelService/Retract": (Role.LABELLER,),
    "/inpp.v1.JobService/Submit": (Role.OPERATOR,),
    "/inpp.v1.JobService/Watch": (Role.OPERATOR,),
    "/inpp.v1.JobService/Cancel": (Role.OPERATOR,),
    "/inpp.v1.ModelService/List": _MODEL_USERS,
    "/inpp.v1.ModelService/Fetch": _MODEL_USERS,
    "/inpp.v1.ModelService/Choose": (Role.OPERATOR,),
    "/inpp.v1.ModelService/Predict": (Role.RESULTS,),
    "/inpp.v1.ModelService/ReportScore": (Role.INPUT,),
    "/inpp.v1.EvidenceService/Ask": (Role.OPERATOR,),
    "/inpp.v1.EvidenceService/Validate": (Role.OPERATOR,),
    "/inpp.v1.EvidenceService/GetInquiry": (Role.OPERATOR,),
    "/inpp.v1.EvidenceService/FetchFold": (Role.INPUT,),
    "/inpp.v1.EvidenceService/SendAnswer": (Role.INPUT,),
    "/grpc.health.v1.Health/Check": tuple(Role),
    "/grpc.health.v1.Health/Watch": tuple(Role),
    **dict.fromkeys(_FEDERATION, (Role.INPUT,)),
}


def certificate_of(context: grpc.ServicerContext) -> bytes:
    properties: Any = context.auth_context()  # its stub says bytes, but each is a list of them
    return properties["x509_pem_cert"][0]


def protocol_of(context: grpc.ServicerContext) -> int:
    return protocol_in(str(dict(context.invocation_metadata()).get("user-agent")))


def caller_of(
    home: ComputeHome, context: grpc.ServicerContext, *, even_revoked: bool = False
) -> Caller:
    """Identify the caller, or raise `Denied`. A long stream asks again, to notice revocation."""
    return identify(home, certificate_of(context), even_revoked=even_revoked)


class AccessInterceptor(grpc.ServerInterceptor):
    """Checks the caller's role and limits, and turns our errors into status codes."""

    def __init__(
        self, home: ComputeHome, disks: FullDisks, observe: Observer | None = None
    ) -> None:
        self._home, self._disks, self._observe = home, disks, observe
        self._rate_limiter = RateLimiter(home.settings.limits)
        self._quiet_until: dict[str, float] = {}

    def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Any],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        if (handler := continuation(details)) is None:
            return None
        arity = ("unary", "stream")
        behaviour = getattr(
            handler, f"{arity[handler.request_streaming]}_{arity[handler.response_streaming]}"
        )

        # Every request is taken as a stream, which is the same on the wire. gRPC would wait for a
        # single one before calling us, so a caller that never sent it could hold threads uncounted.
        def call(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            if handler.request_streaming:
                return behaviour(requests, context)
            if (request := next(requests, None)) is None:
                raise InputError("The call has no request. Send one.")
            return behaviour(request, context)

        def reply(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            with self._guard(details.method, context):
                return call(requests, context)

        def stream(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
            with self._guard(details.method, context):
                yield from call(requests, context)

        codecs = handler.request_deserializer, handler.response_serializer
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(stream, *codecs)
        return grpc.stream_unary_rpc_method_handler(reply, *codecs)

    @contextmanager
    def _guard(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        call, name, started = method.rpartition("/")[2], "a caller", time.monotonic()
        code, details, caller = grpc.StatusCode.OK, "", None
        try:
            caller = caller_of(self._home, context, even_revoked=method == _WITHDRAW)
            name = caller.name
            with self._rate_limiter.admit(caller.party, federation=method in _FEDERATION):
                allowed = ALLOWED.get(method, ())
                if caller.role not in allowed:
                    audit.note(self._home.database, name, "was refused", call)
                    raise Denied(
                        f"{call} is for {' or '.join(role or 'an invite' for role in allowed)}, "
                        f"and the role of {name!r} is {caller.role or 'an invite'}. "
                        "Use the right home."
                    )
                note_protocol(self._home, caller, protocol_of(context))
                if method not in _FOR_ANY_PROTOCOL:
                    check_protocol(caller=protocol_of(context))
                yield
        except Exception as error:
            code, details = _status(error)
            if caller and is_disk_full(error):
                self._disks.note_turned_away(caller.party)
            self._log_failure(call, name, code, error)
        finally:
            if self._observe:
                self._observe(method, code.name, time.monotonic() - started)
        if code != grpc.StatusCode.OK:
            context.abort(code, details)

    def _log_failure(self, call: str, name: str, code: grpc.StatusCode, error: Exception) -> None:
        fields = {"party": name, "call": call, "code": code.name}
        if isinstance(error, grpc.RpcError):
            log.warning("The connection of %r broke during %s.", name, call, extra=fields)
        elif isinstance(error, OSError | sqlite3.Error):
            log.error("%s from %r failed: %s", call, name, describe(error), extra=fields)
        elif not isinstance(error, InppError):
            log.exception("%s from %r failed.", call, name, extra=fields)
        elif (now := time.monotonic()) >= self._quiet_until.get(name, 0):
            self._quiet_until[name] = now + 1  # so that a noisy party cannot flood the log
            log.warning("Refused %s from %r: %s", call, name, error, extra=fields)


def _status(error: Exception) -> tuple[grpc.StatusCode, str]:
    for code, kind in ERRORS.items():
        if isinstance(error, kind):
            return code, str(error)[:2_000]
    if isinstance(error, grpc.RpcError):
        return grpc.StatusCode.CANCELLED, "The stream broke, and nothing was changed."
    if is_disk_full(error):
        return NO_ROOM, SERVER_DISK_FULL
    if is_damaged_database(error):
        return grpc.StatusCode.INTERNAL, "Its state.db is damaged. The operator must restore it."
    if is_out_of_memory(error):
        return grpc.StatusCode.INTERNAL, "It ran out of memory. Tell the operator."
    return grpc.StatusCode.INTERNAL, "The operator will find the cause in its log."
