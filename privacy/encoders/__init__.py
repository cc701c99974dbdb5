"""Encoders: from raw records to the ranges that may leave."""

from inpp.privacy.encoders.batch import Batch, assemble
from inpp.privacy.encoders.presets import encode, shuffled
from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.encoders.window import encode_windows

__all__ = ["Batch", "Safeguards", "assemble", "encode", "encode_windows", "shuffled"]
