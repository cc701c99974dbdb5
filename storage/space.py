"""Whether a disk has room."""

import shutil
from pathlib import Path

_RESERVE_BYTES = 4_000_000  # for a database, so that a withdrawal still works


def lacks_room(folder: Path, wanted: int = 0) -> bool:
    """Whether the folder's disk cannot take `wanted` bytes, and keep its reserve."""
    usage = shutil.disk_usage(folder)
    return usage.total > 0 and usage.free < wanted + _RESERVE_BYTES  # some mounts tell no size
