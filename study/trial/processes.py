"""The trial's child processes. None outlives the trial, however it ends."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from inpp.parties.lifetime import kill_group
from inpp.tables import InppError

_GRACE_SECONDS = 5


class Processes:
    """Children get their own sessions, so Ctrl-C reaches only us and we end them in order.

    Should we be killed outright, each daemon sees its standard input close, and stops.
    """

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self._logs.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *failure: object) -> None:
        children = list(reversed(self._children.values()))
        try:
            for child in children:
                child.terminate()
            deadline = time.monotonic() + _GRACE_SECONDS
            for child in children:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(deadline - time.monotonic(), 0))
        finally:
            for child in children:
                if child.poll() is None:
                    kill_group(child.pid)
                child.communicate()

    def start(self, name: str, *arguments: object) -> None:
        with (self._logs / f"{name}.log").open("ab") as log:
            self._children[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "inpp.cli", *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, name: str, *arguments: object) -> None:
        """Run a command to its end."""
        self.start(name, *arguments)
        self._children[name].communicate()
        if self._children.pop(name).returncode:
            raise self._failure(name)

    def check(self) -> None:
        """Raise if a daemon has ended."""
        for name, child in self._children.items():
            if child.poll() is not None:
                raise self._failure(name)

    def messages(self, name: str, *levels: str) -> list[str]:
        """What a daemon has logged at these levels."""
        lines = (self._logs / f"{name}.log").read_text(errors="replace").splitlines()
        fields = (line.split(" ", 3) for line in lines)
        return [each[3] for each in fields if len(each) == 4 and each[2] in levels]

    def _failure(self, name: str) -> InppError:
        log = self._logs / f"{name}.log"
        last = log.read_text(errors="replace").strip().rpartition("\n")[2]
        return InppError(f"The process of {name} ended early. {last} Its log is {log}.")
