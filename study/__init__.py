"""inpp from Python. Options are the commands' flags, as keywords, and the commands call these."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from inpp.storage.platform import refuse_windows

if TYPE_CHECKING:
    from inpp.storage.errors import InppError, InputError
    from inpp.study.analyst import Analyst
    from inpp.study.classifier import Classifier, load_model
    from inpp.study.evaluation import evaluate
    from inpp.study.homes import join
    from inpp.study.operator import Operator
    from inpp.study.predictions import predict
    from inpp.study.previews import preview
    from inpp.study.results import Result
    from inpp.study.schemas import infer_schema
    from inpp.study.simulation import simulate

__all__ = [
    "Analyst",
    "Classifier",
    "InppError",
    "InputError",
    "Operator",
    "Result",
    "evaluate",
    "infer_schema",
    "join",
    "load_model",
    "predict",
    "preview",
    "simulate",
]

_MODULES = {
    "Analyst": "study.analyst",
    "Classifier": "study.classifier",
    "InppError": "storage.errors",
    "InputError": "storage.errors",
    "Operator": "study.operator",
    "Result": "study.results",
    "evaluate": "study.evaluation",
    "infer_schema": "study.schemas",
    "join": "study.homes",
    "load_model": "study.classifier",
    "predict": "study.predictions",
    "preview": "study.previews",
    "simulate": "study.simulation",
}

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we explain failed calls ourselves


def __getattr__(name: str) -> Any:
    """Each name loads on first use, so that nobody waits for libraries that they do not need."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name].startswith("study."):
        refuse_windows()
    return getattr(import_module(f"inpp.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
