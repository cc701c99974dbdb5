"""The simulation's child processes. None outlives the simulation, however it ends."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from inpp.models.progress import Progress
from inpp.parties.lifetime import kill_group
from inpp.protocol.channel import Unreachable
from inpp.storage.errors import InppError

_GRACE_SECONDS = 5
_NOTICE_SECONDS = 0.5


class Processes:
    """The child processes. Each has its own session, so Ctrl-C reaches only us, who end them.

    Should we be killed outright, each daemon sees its standard input close, and stops. Should a
    daemon end early, the others are stopped, so that whatever we are waiting for fails at once.
    """

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._ending = threading.Lock()  # taken by the first to end the simulation, and kept
        self._early: InppError | None = None

    def __enter__(self) -> Self:
        self._logs.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Unreachable):  # a server that has just died is yet to be noticed
            time.sleep(_NOTICE_SECONDS)
        self._ending.acquire(blocking=False)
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
        if isinstance(error, Exception):
            self.check()

    def start(self, name: str, *arguments: object) -> None:
        """Start a daemon."""
        self._spawn(name, *arguments)
        threading.Thread(target=self._watch, args=(name,), daemon=True).start()

    def _spawn(self, name: str, *arguments: object) -> None:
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
        self._spawn(name, *arguments)
        self._children[name].communicate()
        if code := self._children.pop(name).returncode:
            raise self._failure(name, code)

    def check(self) -> None:
        """Raise if a daemon has ended early."""
        if self._early:
            raise self._early from None

    def watching(self, progress: Progress) -> Progress:
        """Make `progress` raise once a daemon has ended, so that long work stops there."""

        def checked(stage: str, share: float) -> None:
            self.check()
            progress(stage, share)

        return checked

    def messages(self, name: str, *levels: str) -> list[str]:
        """List what a daemon has logged at these levels."""
        lines = (self._logs / f"{name}.log").read_text(errors="replace").splitlines()
        fields = (line.split(" ", 3) for line in lines)
        return [each[3] for each in fields if len(each) == 4 and each[2] in levels]

    def _watch(self, name: str) -> None:
        code = self._children[name].wait()
        if self._ending.acquire(blocking=False):
            self._early = self._failure(name, code)
            for child in list(self._children.values()):
                child.terminate()

    def _failure(self, name: str, code: int) -> InppError:
        log = self._logs / f"{name}.log"
        if code < 0:
            cause = f"It was killed by {signal.Signals(-code).name}"
            if -code == signal.SIGKILL:
                cause += ", which is what the system sends when memory runs out"
        elif code == 0:
            cause = "It was told to stop"
        else:
            said = log.read_text(errors="replace").strip()
            _, is_ours, message = f"\n{said}".rpartition("\nError: ")
            cause = message if is_ours else said.rpartition("\n")[2]
        return InppError(
            f"The process of {name} ended early. {cause.rstrip('.')}. Its log is {log}."
        )
