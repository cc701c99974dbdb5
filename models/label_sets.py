"""The labels that `MCULClassifier` takes. A lazy export must lie within its own package."""

from inpp.tables import LabelSets

__all__ = ["LabelSets"]
