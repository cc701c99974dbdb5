"""The ways of releasing, one to a file, and the presets that name them.

To add one, write a file here that defines `MECHANISM`, and give it a line in `Preset`.
tests/privacy/test_mechanisms.py then holds it to all that it declares.
"""

from enum import StrEnum
from importlib import import_module
from typing import Self

from inpp.tables.mechanisms.base import Mechanism

__all__ = ["Mechanism", "Preset"]


class Preset(StrEnum):
    """Each has its name, its mechanism's file, and its usual k and q."""

    BALANCED = "balanced", "groups", 5, 0.5
    STRICT = "strict", "groups", 11, 0.5
    PAPER = "paper", "paper", 5, 0.3
    AS_IS = "as-is", "as_is", 5, 0.5
    PRIVATE = "private", "private", 5, 1.0

    _file: str
    usual_k: int
    usual_q: float

    def __new__(cls, name: str, file: str = "", k: int = 0, q: float = 0) -> Self:
        preset = str.__new__(cls, name)
        preset._value_, preset._file, preset.usual_k, preset.usual_q = name, file, k, q
        return preset

    @property
    def mechanism(self) -> Mechanism:
        return import_module(f"{__name__}.{self._file}").MECHANISM

    @property
    def is_grouped(self) -> bool:
        """Whether it promises k records to every box."""
        return self.mechanism.is_k_anonymous
