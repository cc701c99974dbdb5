"""The terminal. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from inpp.reports.scores.figures import Grid


def plain(text: str) -> str:
    """Text from a file or a peer, without the control characters that would steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line))


def warn(*lines: str) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr)


def report(as_json: bool, fields: dict[str, Any], *lines: str) -> None:
    """One JSON object, or else lines for people."""
    if as_json:
        print(json.dumps(fields, indent=2))
    else:
        say(*lines)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    grid = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row))
    for column in grid.columns:
        column.overflow = "fold"
    console = Console(color_system=None, width=None if sys.stdout.isatty() else 160)
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def grid_lines(grid: "Grid") -> list[str]:
    """A table between blank lines, with its footnotes. One without rows is left out."""
    return ["", table(grid.headers, grid.rows), *grid.footnotes, ""] if grid.rows else []


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A live bar on a terminal, and elsewhere a line for each stage."""
    console = Console(stderr=True)
    if not console.is_terminal:
        stages = [""]

        def announce(stage: str, share: float) -> None:
            if stage not in ("", stages[-1]):
                stages.append(stage)
                warn(f"[{share:4.0%}] {stage}")

        yield announce
        return
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    description = TextColumn("{task.description}", markup=False)
    with Progress(*columns, description, console=console, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, share: bar.update(task, description=plain(stage), completed=share)


def confirm(question: str) -> bool | None:
    """Yes or no, or None if nobody answers, as in a script. That counts as no."""
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        warn("", "No answer came, which is a no. To say yes without being asked, add --yes.")
        return None
    if not sys.stdin.isatty():
        warn("")
    return answer.strip().lower() in ("y", "yes")
