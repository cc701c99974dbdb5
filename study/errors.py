"""The errors that the calls raise. A lazy export must lie within its own package."""

from inpp.storage.errors import InppError, InputError

__all__ = ["InppError", "InputError"]
