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
_INDENTS = 4  # room for a table to stand within two sections


def literal_console(**options: Any) -> Console:
    """Make a Rich console that reads no markup, such as `[bold]`, and no `:emoji:` codes."""
    return Console(markup=False, emoji=False, highlight=False, **options)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a table for a terminal."""
    grid = Table(box=box.SIMPLE_HEAD, show_header=bool(headers), show_edge=False, pad_edge=False)
    for header in headers:
        grid.add_column(Text(plain(str(header))), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row))
    console = literal_console(color_system=None, force_jupyter=False)
    console.width = console.width - _INDENTS if sys.stdout.isatty() else 160
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _grid_lines(grid: "Grid") -> list[str]:
    """Lay out a table between blank lines, with its footnotes."""
    shown = slice(grid.terminal_columns)
    return ["", table(grid.headers[shown], [row[shown] for row in grid.rows]), *grid.footnotes, ""]


def lines_of(parts: Iterable[Part]) -> list[str]:
    """Render blocks for a terminal, with no blank line at either end, and never two in a row."""
    from inpp.rendering.blocks import Summary  # loads numpy, which `inpp --help` must not wait for

    ordered = sorted(parts, key=lambda part: isinstance(part, Summary))
    lines = (line for part in ordered for line in _lines(part))
    return re.sub(r"\n{3,}", "\n\n", plain("\n".join(lines))).strip("\n").splitlines()


def _lines(block: Part) -> list[str]:
    from inpp.rendering import blocks, figures

    if isinstance(block, str):
        return [block]
    shown = blocks.pruned([block], for_page=False)
    match shown:
        case [blocks.Summary(title, inner)]:
            return _under(title, [line for each in lines_of(inner) for line in _wrapped(each)])
        case [blocks.Section(title, inner)]:
            return _under(title, lines_of(inner))
        case [blocks.Finding(question, answer, detail, remedy)]:
            return _under(question, _wrapped(" ".join(filter(None, [str(answer), detail, remedy]))))
        case [blocks.Group(inner)]:
            return [line for each in inner for line in _lines(each)]
        case [blocks.Items(items)]:
            return list(items)
        case [figures.Grid() as grid]:
            return _grid_lines(grid)
    return []


def _under(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *(textwrap.indent(line, "  ") for line in lines), ""]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH - 2, break_on_hyphens=False)
