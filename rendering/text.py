"""Sentences and tables as plain text."""

import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inpp.storage.printable import plain

if TYPE_CHECKING:
    from inpp.rendering.blocks import Block
    from inpp.rendering.figures import Grid

Part: TypeAlias = "Block"

_WIDTH = 96


def literal_console(**options: Any) -> Console:
    """Make a Rich console that reads no markup, such as `[bold]`, and no `:emoji:` codes."""
    return Console(markup=False, emoji=False, highlight=False, **options)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        grid.add_column(Text(plain(str(header))), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row))
    width = None if sys.stdout.isatty() else 160
    console = literal_console(color_system=None, width=width, force_jupyter=False)
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def grid_lines(grid: "Grid") -> list[str]:
    """A table between blank lines, with its footnotes. One without rows is left out."""
    return ["", table(grid.headers, grid.rows), *grid.footnotes, ""] if grid.rows else []


def lines_of(parts: Iterable[Part]) -> list[str]:
    """With no blank line at either end, and never two in a row."""
    lines = (line for part in parts for line in _lines(part))
    return re.sub(r"\n{3,}", "\n\n", plain("\n".join(lines))).strip("\n").splitlines()


def _lines(block: Part) -> list[str]:
    if isinstance(block, str):
        return [block]
    from inpp.rendering import blocks  # loads numpy, which `inpp --help` must not wait for

    match block:
        case blocks.Section(title, inner):
            found = lines_of(inner)
            return ["", title, *(textwrap.indent(line, "  ") for line in found)] if found else []
        case blocks.Finding(question, answer, detail):
            text = textwrap.wrap(f"{answer} {detail}", _WIDTH - 2, break_on_hyphens=False)
            return ["", question, *(f"  {line}" for line in text), ""]
        case blocks.Items(items):
            return list(items)
        case blocks.Picture():
            return []
    return grid_lines(block)
