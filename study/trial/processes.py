"""The simulation's child processes. None outlives the simulation, however it ends."""

import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Self

from inpp.models.progress import Progress
from inpp.protocol.channel import Unreachable
from inpp.storage.errors import InppError

_NOTICE_SECONDS = 0.5


class Processes:
    """The parties' processes, which `cli/launcher.py` starts. Ctrl-C reaches only us, who end them.

    Should we be killed outright, the launcher sees its standard input close, and ends them. Should
    a daemon end early, the others are stopped, so that whatever we are waiting for fails at once.
    """

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._commands: dict[str, Future[int]] = {}
        self._ending = threading.Lock()  # taken by the first to end the simulation, and kept
        self._early: InppError | None = None
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._logs.mkdir(parents=True, exist_ok=True)
        self._launcher = subprocess.Popen(
            [sys.executable, "-P", "-m", "inpp.cli.launcher"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._watcher.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Unreachable):  # a server that has just died is yet to be noticed
            time.sleep(_NOTICE_SECONDS)
        self._end()
        self._watcher.join()
        if isinstance(error, Exception):
            self.check()

    def start(self, name: str, *arguments: object) -> None:
        """Start a daemon."""
        request = json.dumps([name, list(map(str, arguments)), str(self._log_of(name))])
        assert self._launcher.stdin
        with suppress(BrokenPipeError, ValueError):  # all has ended early, as `check` will say
            self._launcher.stdin.write(f"{request}\n".encode())

    def run(self, name: str, *arguments: object) -> None:
        """Run a command to its end."""
        ended = self._commands[name] = Future[int]()
        self.start(name, *arguments)
        while not wait([ended], _NOTICE_SECONDS).done:
            self.check()
        if code := ended.result():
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
        lines = self._log_of(name).read_text(errors="replace").splitlines()
        fields = (line.split(" ", 3) for line in lines)
        return [each[3] for each in fields if len(each) == 4 and each[2] in levels]

    def _log_of(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def _watch(self) -> None:
        assert self._launcher.stdout
        with self._launcher.stdout as endings:
            for name, code in map(json.loads, endings):
                if name in self._commands:
                    self._commands.pop(name).set_result(code)
                else:
                    self._end(self._failure(name, code))
        code = self._launcher.wait()
        self._end(InppError(f"The process that starts the parties ended early, with code {code}."))

    def _end(self, cause: InppError | None = None) -> None:
        """Have the launcher stop every party. Only the first cause counts."""
        assert self._launcher.stdin
        if self._ending.acquire(blocking=False):
            self._early = cause
            self._launcher.stdin.close()

    def _failure(self, name: str, code: int) -> InppError:
        log = self._log_of(name)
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
