"""Where networks train."""

import torch

from inpp.tables import InputError


def resolve_device(name: str) -> torch.device:
    """`auto` is the GPU when there is one. `cuda` is refused when there is not."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {name!r}. Use auto, cpu or cuda.")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "The device cuda was asked for, but torch finds no GPU here. "
            "Use --device cpu or auto, or install a driver and a CUDA build of torch."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
