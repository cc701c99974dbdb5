"""A living process's memory, as Linux reports it."""

import re
from pathlib import Path


def megabytes(pid: int, field: str) -> float:
    """Read `VmRSS`, which is what it holds, or `VmHWM`, the most that it has held."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1_024 / 1e6 if found else 0


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
