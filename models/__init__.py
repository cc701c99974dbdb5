"""Mv-IIIE, MCUL, and the signed bundles in which their models travel.

A trained model predicts with numpy alone, so only training imports torch and scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from inpp.tables import LabelSets

if TYPE_CHECKING:
    from inpp.models.estimators.mcul import MCULClassifier
    from inpp.models.estimators.mviiie import MvIIIEClassifier
    from inpp.models.mcul.losses import log_loss, mcul_risk

__all__ = ["LabelSets", "MCULClassifier", "MvIIIEClassifier", "log_loss", "mcul_risk"]

_HOMES = {
    "MCULClassifier": "estimators.mcul",
    "MvIIIEClassifier": "estimators.mviiie",
    "log_loss": "mcul.losses",
    "mcul_risk": "mcul.losses",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
