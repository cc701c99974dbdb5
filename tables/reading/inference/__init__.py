"""Drafting a schema from an owner's tables."""

from inpp.tables.reading.inference.draft import infer_schema
from inpp.tables.reading.inference.options import InferOptions

__all__ = ["InferOptions", "infer_schema"]
