"""Sentences and tables as plain text."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from inpp.reports.scores.figures import Grid

Part: TypeAlias = "str | Grid"


def plain(text: str) -> str:
    """Text from a file or a peer, without the control characters that would steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    grid = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row))
    for column in grid.columns:
        column.overflow = "fold"
    width = None if sys.stdout.isatty() else 160
    console = Console(color_system=None, width=width, force_jupyter=False)
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def grid_lines(grid: "Grid") -> list[str]:
    """A table between blank lines, with its footnotes. One without rows is left out."""
    return ["", table(grid.headers, grid.rows), *grid.footnotes, ""] if grid.rows else []


def lines_of(parts: Iterable[Part]) -> list[str]:
    """With no blank line at either end, and never two in a row."""
    lines = (line for p in parts for line in ([p] if isinstance(p, str) else grid_lines(p)))
    return re.sub(r"\n{3,}", "\n\n", plain("\n".join(lines))).strip("\n").splitlines()
