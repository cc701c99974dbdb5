"""Who may call what. Every call passes here, and a method that is not listed is refused."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from inpp.parties.computation.home import ComputeHome
from inpp.parties.computation.members import Caller, identify
from inpp.protocol.channel import Denied
from inpp.protocol.identity import Role
from inpp.tables import InppError, InputError

log = logging.getLogger(__name__)

_MODEL_USERS = (Role.OPERATOR, Role.RESULTS, Role.INPUT)

# None stands for an invite.
ALLOWED: dict[str, tuple[Role | None, ...]] = {
    "/inpp.v1.EnrolmentService/Enrol": (None,),
    "/inpp.v1.StudyService/GetStudy": tuple(Role),
    "/inpp.v1.StudyService/SetEncoding": (Role.OPERATOR,),
    "/inpp.v1.StudyService/GetStatus": (Role.OPERATOR,),
    "/inpp.v1.ReleaseService/Attend": (Role.INPUT,),
    "/inpp.v1.ReleaseService/ReportState": (Role.INPUT,),
    "/inpp.v1.ReleaseService/Upload": (Role.INPUT,),
    "/inpp.v1.ReleaseService/Withdraw": (Role.INPUT,),
    "/inpp.v1.JobService/Submit": (Role.OPERATOR,),
    "/inpp.v1.JobService/Watch": (Role.OPERATOR,),
    "/inpp.v1.JobService/Cancel": (Role.OPERATOR,),
    "/inpp.v1.ModelService/List": _MODEL_USERS,
    "/inpp.v1.ModelService/Fetch": _MODEL_USERS,
    "/inpp.v1.ModelService/Predict": (Role.RESULTS,),
    "/inpp.v1.ModelService/ReportScore": (Role.INPUT,),
}


def caller_of(home: ComputeHome, context: grpc.ServicerContext) -> Caller:
    """Raises `Denied` once the caller is revoked, so a long stream calls it again and again."""
    properties: Any = context.auth_context()  # its stub says bytes, but each is a list of them
    return identify(home, properties["x509_pem_cert"][0])


class Gate(grpc.ServerInterceptor):
    """Checks the caller's role, and turns our errors into status codes."""

    def __init__(self, home: ComputeHome) -> None:
        self._home = home

    def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Any],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        if (handler := continuation(details)) is None:
            return None
        arity = ("unary", "stream")
        kind = f"{arity[handler.request_streaming]}_{arity[handler.response_streaming]}"
        behaviour = getattr(handler, kind)

        def reply(request: Any, context: grpc.ServicerContext) -> Any:
            with self._guard(details.method, context):
                return behaviour(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._guard(details.method, context):
                yield from behaviour(request, context)

        return getattr(grpc, f"{kind}_rpc_method_handler")(
            stream if handler.response_streaming else reply,
            handler.request_deserializer,
            handler.response_serializer,
        )

    @contextmanager
    def _guard(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        call, name = method.rpartition("/")[2], "a caller"
        try:
            caller = caller_of(self._home, context)
            name = repr(caller.name)
            if caller.role not in (allowed := ALLOWED.get(method, ())):
                raise Denied(
                    f"{call} is for {' or '.join(role or 'an invite' for role in allowed)}, and "
                    f"the role of {name} is {caller.role or 'an invite'}. Use the right home."
                )
            yield
        except InppError as error:
            log.warning("Refused %s from %s: %s", call, name, error)
            context.abort(_code(error), str(error)[:2_000])
        except grpc.RpcError:
            log.warning("The connection of %s broke during %s.", name, call)
            context.abort(grpc.StatusCode.CANCELLED, "The stream broke, and nothing was stored.")
        except (OSError, sqlite3.Error):
            log.exception("%s from %s could not use the home folder.", call, name)
            context.abort(grpc.StatusCode.INTERNAL, "Its disk may be full. Tell the operator.")
        except Exception:
            log.exception("%s from %s failed.", call, name)
            context.abort(grpc.StatusCode.INTERNAL, "The operator will find the cause in its log.")


def _code(error: InppError) -> grpc.StatusCode:
    if isinstance(error, Denied):
        return grpc.StatusCode.PERMISSION_DENIED
    if isinstance(error, InputError):
        return grpc.StatusCode.INVALID_ARGUMENT
    return grpc.StatusCode.FAILED_PRECONDITION
