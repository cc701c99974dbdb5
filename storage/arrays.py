"""Named arrays as safetensors bytes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from inpp.storage.errors import InputError
from inpp.storage.values import canonical_json

Arrays = dict[str, np.ndarray]


def pack_arrays(arrays: Mapping[str, np.ndarray], header: Any = None) -> bytes:
    """Pack named arrays and a JSON header as safetensors bytes."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    contiguous["header.json"] = np.frombuffer(canonical_json(header), np.uint8)
    return safetensors.numpy.save(contiguous)


def unpack_arrays(content: bytes, what: str) -> tuple[Arrays, Any]:
    try:
        arrays = safetensors.numpy.load(content)
        return arrays, json.loads(arrays.pop("header.json").tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise InputError(
            f"{what} is damaged. Restore it from a backup or fetch it again."
        ) from None
