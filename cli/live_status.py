"""A study's status, kept up to date."""

import json
import time
from collections.abc import Callable
from contextlib import nullcontext

from rich.live import Live
from rich.text import Text

from inpp.protocol.channel import Unreachable
from inpp.rendering.text import lines_of, literal_console
from inpp.storage.printable import plain
from inpp.study.results import Result


def watch_status(ask: Callable[[], Result], as_json: bool) -> None:
    """Show the status until interrupted: redrawn on a terminal, and elsewhere on each change."""
    terminal, shown = literal_console(), None
    redraws = terminal.is_terminal and not as_json
    with Live(console=terminal, auto_refresh=False) if redraws else nullcontext() as live:
        while True:
            try:
                status = ask()
                fields, lines = status.summary, lines_of(status.parts)
            except Unreachable as error:
                fields, lines = {"error": str(error), "code": error.code}, [str(error)]
            text = json.dumps(fields) if as_json else plain("\n".join([*lines, ""]))
            if live:
                live.update(Text(text), refresh=True)
            elif text != shown:
                print(text, flush=True)
                shown = text
            time.sleep(1)
