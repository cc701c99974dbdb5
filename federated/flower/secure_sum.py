"""The server's side of SecAgg+: Flower's workflow, run a stage at a time."""

import io
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, RecordDict
from flwr.common import Code, FitIns, FitRes, Parameters, Status, parameters_to_ndarrays
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key
from flwr.compat.common.recorddict_compat import fitres_to_recorddict
from flwr.server.workflow import constant
from flwr.server.workflow.secure_aggregation import secaggplus_workflow
from flwr.serverapp import Grid

from inpp.federated.client.guard import threshold_for
from inpp.federated.flower import masks, replace
from inpp.federated.plan import RunPlan
from inpp.federated.vectors import from_steps

replace(secaggplus_workflow, "pseudo_rand_gen", masks.expand_mask)

_NOTHING = Parameters([], "")
_MALFORMED = (LookupError, TypeError, ValueError)


def secure_total(
    grid: Grid,
    messages: Sequence[Message],
    size: int,
    timeout: float,
    plan: RunPlan,
    on_asking: Callable[[], None],
    may_open: Callable[[set[int]], bool],
) -> tuple[np.ndarray | None, set[int]]:
    """Give the sum of the survivors' vectors, or None if it was lost; and who they are.

    `on_asking` is called before anyone is asked for a vector. `may_open` hears who the survivors
    are, before anyone is asked for a share of a key.
    """
    asked, lost = {message.metadata.dst_node_id: message for message in messages}, set[int]()
    workflow = secaggplus_workflow.SecAggPlusWorkflow(
        num_shares=1.0,
        reconstruction_threshold=threshold_for(len(asked), plan) / len(asked),
        max_weight=masks.MAX_WEIGHT,
        # One step of Flower's quantiser is then 1, so whole numbers pass through it exactly.
        clipping_range=float(plan.ranges.most_steps),
        quantization_range=2 * plan.ranges.most_steps,
        modulus_range=plan.ranges.modulus,
        timeout=timeout,
    )
    state = secaggplus_workflow.WorkflowState()
    legacy: Any = _Legacy(grid, list(asked), int(messages[0].metadata.group_id), size + 1)
    try:
        if not (
            workflow.setup_stage(legacy, legacy, state)
            and workflow.share_keys_stage(legacy, legacy, state)
        ):
            return None, lost
        # Flower would ask for the keys of nodes that never shared any, and so lose the round.
        group = state.sampled_node_ids = set(state.active_node_ids)
        state.nid_to_neighbours = {node: set(group) for node in group}
        state.nid_to_fitins = {node: RecordDict(dict(asked[node].content)) for node in group}
        on_asking()
        if not workflow.collect_masked_vectors_stage(legacy, legacy, state):
            return None, lost
        survivors = set(state.active_node_ids)
        if not (may_open(survivors) and workflow.unmask_stage(legacy, legacy, state)):
            return None, lost
    except _MALFORMED:  # a node sent keys or shares that are none
        return None, lost
    return from_steps(legacy.mean * len(survivors), len(survivors), plan.ranges), survivors


class _Legacy:
    """The grid, context and strategy of Flower's older API, as far as the workflow uses them."""

    def __init__(self, grid: Grid, nodes: list[int], number: int, size: int) -> None:
        self._grid, self._nodes, self._size = grid, nodes, size
        self.strategy = self.client_manager = self
        self.state = RecordDict(
            {
                constant.MAIN_CONFIGS_RECORD: ConfigRecord({constant.Key.CURRENT_ROUND: number}),
                constant.MAIN_PARAMS_RECORD: ArrayRecord(),
            }
        )

    def num_available(self) -> int:
        return len(self._nodes)

    def configure_fit(self, *unused: object) -> list[tuple[object, FitIns]]:
        return [(SimpleNamespace(node_id=node), FitIns(_NOTHING, {})) for node in self._nodes]

    def aggregate_fit(
        self, number: int, results: list[tuple[object, FitRes]], failures: object
    ) -> tuple[None, dict[str, float]]:
        (self.mean,) = parameters_to_ndarrays(results[0][1].parameters)
        return None, {}

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float) -> list[Message]:
        """Send the messages, and count a node whose reply is out of shape as lost."""
        replies = self._grid.send_and_receive(messages, timeout=timeout)
        usable = [reply for reply in replies if reply.has_content() and self._fits(reply)]
        for reply in usable:
            result = FitRes(Status(Code.OK, ""), _NOTHING, 1, {})
            reply.content.update(fitres_to_recorddict(result, keep_input=True))
        return usable

    def _fits(self, reply: Message) -> bool:
        try:
            record: Any = reply.content.config_records[RECORD_KEY_CONFIGS]
            if Key.MASKED_PARAMETERS not in record:
                return True
            declared = [_declared(content) for content in record[Key.MASKED_PARAMETERS]]
        except _MALFORMED:
            return False
        return declared == [((size,), np.dtype("<i8"), 8 * size) for size in (1, self._size)]


def _declared(content: bytes) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """Return the shape and type that an array's header gives, and how many bytes follow it."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, kind = np.lib.format.read_array_header_1_0(stream)
    return shape, kind, len(content) - stream.tell()
