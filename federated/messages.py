"""The content of the apps' messages. Each is one record, as Flower makes a call for each."""

import numpy as np
from flwr.app import ConfigRecord, Message, RecordDict

from inpp.federated.plan import Refused, SumTask
from inpp.storage.arrays import Arrays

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


def _field(message: Message, name: str) -> bytes:
    record = message.content.config_records.get(_RECORD)
    if record is None or not isinstance(content := record.get(name), bytes):
        raise Refused(f"The message holds no {name}.")
    return content
