"""The apps' messages. Each is one record, as Flower makes a call for each."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from inpp.federated.plan import Refused, RunPlan, SumTask
from inpp.federated.vectors import check_contribution
from inpp.storage.arrays import Arrays

if TYPE_CHECKING:
    from flwr.serverapp import Grid

    from inpp.federated.flower.grid import LongPollingGrid

_RECORD = "inpp"


def task_content(task: SumTask, arrays: Arrays) -> RecordDict:
    return RecordDict({_RECORD: ConfigRecord({"task": task.pack(arrays)})})


def read_task(message: Message) -> tuple[SumTask, Arrays]:
    return SumTask.unpack(_field(message, "task"))


def vector_content(vector: np.ndarray) -> RecordDict:
    return RecordDict({_RECORD: ConfigRecord({"vector": vector.astype("<f8").tobytes()})})


def read_vector(message: Message) -> np.ndarray:
    content = _field(message, "vector")
    return np.frombuffer(content, "<f8", len(content) // 8)


def to_all(grid: "Grid", task: SumTask, arrays: Arrays) -> list[Message]:
    content = task_content(task, arrays)
    return [
        Message(content, node, MessageType.TRAIN, group_id=str(task.number))
        for node in grid.get_node_ids()
    ]


def plain_total(
    grid: "LongPollingGrid",
    messages: Sequence[Message],
    size: int,
    timeout: float,
    plan: RunPlan,
    on_asking: Callable[[], None],
    may_open: Callable[[set[int]], bool],
) -> tuple[np.ndarray | None, set[int]]:
    """Add up the sound replies as `secure_total` does, but without masks."""
    on_asking()
    vectors = {}
    for reply in grid.send_and_receive(messages, timeout=timeout):
        try:
            vector = read_vector(reply)
            check_contribution(vector, size, plan.ranges)
            vectors[reply.metadata.src_node_id] = vector
        except Refused as fault:
            grid.faults[reply.metadata.src_node_id] = str(fault)
    if not may_open(set(vectors)):
        return None, set()
    return np.sum([*vectors.values()], axis=0), set(vectors)


def _field(message: Message, name: str) -> bytes:
    content = message.content.config_records.get(_RECORD, ConfigRecord()).get(name)
    if not isinstance(content, bytes):
        raise Refused(f"The message holds no {name}.")
    return content
