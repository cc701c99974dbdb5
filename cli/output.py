"""The terminal. Results go to standard output, and all else to standard error."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from inpp.rendering.text import Part, lines_of, literal_console
from inpp.storage.printable import plain

if TYPE_CHECKING:
    from inpp.study.results import Result

_SHARE_A_LINE = 0.2
_LONG_STAGE_SECONDS = 10


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line))


def warn(*lines: str) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr)


def write_data(text: str) -> None:
    """Write text such as CSV: exactly to a pipe or a file, and made safe to a terminal."""
    sys.stdout.write(plain(text) if sys.stdout.isatty() else text)


def report(as_json: bool, fields: dict[str, Any], *parts: Part) -> None:
    """Print one JSON object, or else lines and tables for people."""
    if as_json:
        print(json.dumps(fields, indent=2))
    else:
        say(*lines_of(parts))


def show(as_json: bool, result: "Result") -> None:
    """Print a result, after its notes."""
    warn(*result.notes)
    report(as_json, result.summary, *result.parts)


class _ProgressLines:
    """Prints a line for each fifth of the work, and for any stage that lasts, as a wait does."""

    def __init__(self) -> None:
        self._stage, self._next_share = "", 0.0
        self._later: threading.Timer | None = None

    def hear(self, stage: str, share: float) -> None:
        if stage in ("", self._stage):
            return
        self.close()
        self._stage, line = stage, f"[{share:4.0%}] {stage}"
        if share >= self._next_share:
            self._next_share = share + _SHARE_A_LINE
            warn(line)
        else:
            self._later = threading.Timer(_LONG_STAGE_SECONDS, warn, [line])
            self._later.start()

    def close(self) -> None:
        if self._later:
            self._later.cancel()


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Show a live bar on a terminal, and elsewhere a few lines."""
    console = literal_console(stderr=True)
    if not console.is_terminal:
        with closing(_ProgressLines()) as lines:
            yield lines.hear
        return
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    description = TextColumn("{task.description}", markup=False)
    with Progress(*columns, description, console=console, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, share: bar.update(task, description=plain(stage), completed=share)


def ask(question: str) -> str:
    """Read one line from the user. The end of input aborts the command."""
    print(f"{plain(question)} ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise click.Abort
    return answer


def confirm(question: str) -> bool | None:
    """Ask for a yes or a no. Returns None if nobody answers, as in a script, which is a no."""
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        warn("", "No answer came, which is a no. To say yes without being asked, add --yes.")
        return None
    if not sys.stdin.isatty():
        warn("")
    return answer.strip().lower() in ("y", "yes")
