"""Starting a process that has Flower to import, and perhaps torch."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from inpp.federated.flower import leave_out_databases


@contextmanager
def long_imports() -> Iterator[None]:
    """Imports leave no garbage, yet looking for some takes a good part of their time."""
    leave_out_databases()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
