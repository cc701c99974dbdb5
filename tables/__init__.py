"""Schemas, the two set types that all of inpp speaks, and the reader of users' files."""

from inpp.tables.columns import CategoryColumn, NumericColumn
from inpp.tables.mechanisms import Preset
from inpp.tables.records import Records
from inpp.tables.release import Encoding, Groups, RecordSets, Release
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes, LabelSets

__all__ = [
    "Boxes",
    "CategoryColumn",
    "Encoding",
    "Groups",
    "LabelSets",
    "NumericColumn",
    "Preset",
    "RecordSets",
    "Records",
    "Release",
    "Schema",
]
