"""Starting a process that has torch or Flower to import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_imports() -> Iterator[None]:
    """Imports leave no garbage, yet looking for some takes a good part of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
