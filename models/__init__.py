"""Mv-IIIE, and the signed bundles in which its models travel.

A trained model predicts with numpy alone, so only training imports torch and scikit-learn.
"""

from typing import TYPE_CHECKING

from inpp.models.bundle import Bundle

if TYPE_CHECKING:
    from inpp.models.classifier import MvIIIEClassifier

__all__ = ["Bundle", "MvIIIEClassifier"]


def __getattr__(name: str) -> object:
    if name == "MvIIIEClassifier":
        from inpp.models.classifier import MvIIIEClassifier

        return MvIIIEClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
