"""inpp from Python. Options are the commands' flags, as keywords, and the commands call these."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inpp.study.evaluating import evaluate
    from inpp.study.operator import Operator
    from inpp.study.previewing import preview
    from inpp.study.simulating import simulate

__all__ = ["Operator", "evaluate", "preview", "simulate"]

_MODULES = {
    "Operator": "operator",
    "evaluate": "evaluating",
    "preview": "previewing",
    "simulate": "simulating",
}


def __getattr__(name: str) -> Any:
    """Each name loads on first use, so that nobody waits for libraries that they do not need."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
