"""A node's side of SecAgg+: Flower's mod, held to the node's own rules."""

from importlib import import_module
from typing import Any

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.clientapp.typing import ClientAppCallable, Mod
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.common.secure_aggregation.secaggplus_constants import (
    RECORD_KEY_CONFIGS,
    RECORD_KEY_STATE,
    Key,
    Stage,
)
from flwr.compat.common.recorddict_compat import fitres_to_recorddict

from inpp.federated.client.guard import Guard
from inpp.federated.flower import masks, replace
from inpp.federated.messages import read_task, read_vector
from inpp.federated.plan import Refused
from inpp.federated.vectors import to_steps

replace(import_module(secaggplus_mod.__module__), "pseudo_rand_gen", masks.expand_mask)
replace(import_module(secaggplus_mod.__module__), "quantize", masks.quantise)

_MASKED = "inpp-masked"


def masking_mod(guard: Guard) -> Mod:
    def mod(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        def contribute(message: Message, context: Context) -> Message:
            steps = to_steps(read_vector(call_next(message, context)))
            context.state[_MASKED] = ConfigRecord({"number": read_task(message)[0].number})
            result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([steps]), 1, {})
            return Message(fitres_to_recorddict(result, keep_input=False), reply_to=message)

        _check(guard, message, context)
        reply = secaggplus_mod(message, context, contribute)
        # Flower would send a count and metrics beside the protocol's record, unmasked.
        protocol = reply.content[RECORD_KEY_CONFIGS]
        return Message(RecordDict({RECORD_KEY_CONFIGS: protocol}), reply_to=message)

    return mod


def _check(guard: Guard, message: Message, context: Context) -> None:
    if RECORD_KEY_CONFIGS not in message.content:
        raise Refused("The owner accepted a secure run, so it sends nothing unmasked.")
    asked: Any = message.content[RECORD_KEY_CONFIGS]
    if asked[Key.STAGE] == Stage.SETUP:
        context.state.pop(_MASKED, None)
        guard.check_group(asked[Key.SAMPLE_NUMBER], asked[Key.SHARE_NUMBER], asked[Key.THRESHOLD])
        most, modulus = guard.plan.ranges
        keys = Key.CLIPPING_RANGE, Key.TARGET_RANGE, Key.MOD_RANGE, Key.MAX_WEIGHT
        if [asked[key] for key in keys] != [most, 2 * most, modulus, masks.MAX_WEIGHT]:
            raise Refused("Secure aggregation must use the ranges that inpp fixes.")
    elif asked[Key.STAGE] == Stage.UNMASK:
        if _MASKED not in context.state:
            raise Refused("It has sent no update to unmask.")
        state: Any = context.state
        guard.allow_unmasking(
            state[_MASKED]["number"],
            asked[Key.ACTIVE_NODE_ID_LIST],
            asked[Key.DEAD_NODE_ID_LIST],
            own=message.metadata.dst_node_id,
            group=state[RECORD_KEY_STATE]["rd_seed_share_dict:K"],
            threshold=state[RECORD_KEY_STATE]["threshold"],
        )
