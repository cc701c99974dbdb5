"""Where networks train."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from inpp.models.nn.gpu import try_gpu
from inpp.storage.errors import InputError

log = logging.getLogger(__name__)

_WORK_FOR_A_THREAD = 2**26


def resolve_device(name: str) -> torch.device:
    """Choose the device. `auto` is the GPU if one works, and `cuda` is refused if none does."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {name!r}. Use auto, cpu or cuda.")
    if name == "cpu":
        return torch.device("cpu")
    gpu = try_gpu()
    if name == "cuda":
        gpu.require("here")
    if gpu.fault:
        log.warning(
            "Training on the CPU, since the GPU cannot be used: %s. %s.", gpu.fault, gpu.fix
        )
    return torch.device("cuda" if gpu.name else "cpu")


@contextmanager
def threads_for(work: int) -> Iterator[None]:
    """Use as many CPU threads as a layer of `work` multiply-adds can keep busy.

    More would gain nothing, and spin against the other processes of a busy machine.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(min(max(work // _WORK_FOR_A_THREAD, 1), before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def generator_from(rng: np.random.Generator, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(int(rng.integers(2**62)))


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seed torch's own generators, which a user's module draws from, and restore them after."""
    seed = int(rng.integers(2**62))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield
