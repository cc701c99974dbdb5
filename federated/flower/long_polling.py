"""Direct, long-polling answers to the calls that carry messages through the SuperLink.

A stock call passes eight middlewares and several threads, at ten times the cost of its handler,
and a stock pull returns at once, after which its caller sleeps for seconds. Here Flower's own
authentication and handlers are called directly, and a pull waits until it has an answer.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastapi import FastAPI, Request, Response
from flwr.supercore.constant import TASK_TOKEN_HEADER
from flwr.supercore.dependencies.task import authenticate_task
from flwr.supercore.error import http_error_translator
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree
from flwr.supercore.object_store import NoObjectInStoreError
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES
from flwr.superlink.routers.fleet import router as fleet
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from flwr.superlink.servicer.runtime import runtime_handlers as runtime

from inpp.federated.flower import housekeeping

_NODE_WAIT_SECONDS = 5
_SERVER_WAIT_SECONDS = 0.3  # between its pulls, the ServerApp looks for nodes that came or went
_REGISTRATION_SECONDS = 60

_CALLS = (
    "pull-messages",
    "pull-object",
    "push-messages",
    "push-object",
    "confirm-message-received",
)
_PATHS = {f"/v1/{api}/{call}" for api in ("fleet", "runtime") for call in _CALLS}
_ACTIVATION = "/v1/fleet/activate-node"


class LongPolling:
    """An ASGI app in front of Flower's. Its handlers run one at a time, on the event loop."""

    def __init__(self, app: FastAPI) -> None:
        self._app, self._state = app, app.state.linkstate_factory.state()
        self._pushed = {"fleet": asyncio.Event(), "runtime": asyncio.Event()}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope.get("method") != "POST" or scope["path"] not in {*_PATHS, _ACTIVATION}:
            await self._app(scope, receive, send)
            return
        request = Request(scope | {"app": self._app}, receive)
        response = await http_error_translator(request, self._answer)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        path = request.scope["path"]
        api, name = path.replace("-", "_").split("/")[2:]
        asked: Any = PROTOBUF_REQUEST_TYPES["POST", path].FromString(await request.body())
        request.state.protobuf_request = asked
        if api == "fleet":
            authenticate_node(request)
            answer = await self._for_node(name, asked)
        else:
            task = authenticate_task(request, request.headers.get(TASK_TOKEN_HEADER), self._state)
            answer = await self._for_server(name, asked, task)
        if name.startswith("push"):
            self._pushed[api].set()
            self._pushed[api] = asyncio.Event()
        return Response(answer.SerializeToString(), media_type=PROTOBUF_MEDIA_TYPE)

    async def _for_node(self, name: str, asked: Any) -> Any:
        def call() -> Any:
            return getattr(fleet, f"fleet_{name}")(asked, self._state)

        if name == "activate_node":  # it calls as soon as it has sent its key for registration
            for _ in range(20 * _REGISTRATION_SECONDS):
                if self._state.get_node_id_by_public_key(asked.public_key):
                    break
                await asyncio.sleep(1 / 20)
        if name == "push_messages":
            housekeeping.check_reply(self._state, asked)
        if name.startswith("pull"):
            return await self._long_poll(call, "runtime", _NODE_WAIT_SECONDS)
        return call()

    async def _for_server(self, name: str, asked: Any, task: Any) -> Any:
        def pull_whole() -> Any:
            """Pull only whole replies, as one whose sender died would be awaited for hours."""
            wanted = [each for each in asked.message_ids if not self._is_uploading(each)]
            return runtime.pull_messages(type(asked)(message_ids=wanted), self._state, task)

        if name == "pull_messages":  # the grid asks for all that it still waits for
            housekeeping.keep_only(self._state, asked.message_ids)
            return await self._long_poll(pull_whole, "fleet", _SERVER_WAIT_SECONDS)
        return getattr(runtime, name)(asked, self._state, task)

    async def _long_poll(self, pull: Callable[[], Any], source: str, seconds: float) -> Any:
        """Pull again after each push from `source`, until there is an answer or time is up."""
        answer = pull()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while _is_pending(answer):
                    await self._pushed[source].wait()
                    answer = pull()
        return answer

    def _is_uploading(self, message: str) -> bool:
        if (reply := self._state.message_ins_id_to_message_res_id.get(message)) is None:
            return False
        store = self._state.object_store
        try:
            objects = iterate_object_tree(store.get_object_tree(reply))
        except NoObjectInStoreError:
            return True
        return not all(store.get(each.object_id) for each in objects)


def _is_pending(answer: Any) -> bool:
    if hasattr(answer, "messages_list"):
        return not answer.messages_list
    return answer.object_found and not answer.object_available
