"""The daemon that a console runs, so that a steward needs no terminal."""

import logging
import subprocess
import sys
import threading
import time
from pathlib import Path

from inpp.parties.lifetime import has_daemon, is_connected

_PATIENCE_SECONDS = 10

_log = logging.getLogger("inpp.console")


class Daemon:
    """Starts `inpp input serve` if none holds the home. It ends when the console does."""

    def __init__(self, home: Path, *, may_start: bool = True) -> None:
        self._home, self.may_start = home, may_start
        self._child: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    @property
    def is_own(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def is_running(self) -> bool:
        return self.is_own or has_daemon(self._home)

    def start(self) -> None:
        with self._turn:
            if self.is_running or not self.may_start:
                return
            _log.info("No daemon holds this home, so the console runs one until it stops.")
            words = ["input", "serve", f"--home={self._home}", "--with-parent"]
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "inpp.cli", *words], stdin=subprocess.PIPE
            )

    def wait_until_connected(self) -> None:
        """Give it a little time, so that the next page has what the study asks for."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.is_own and not is_connected(self._home) and time.monotonic() < deadline:
            time.sleep(0.1)

    def stop(self) -> None:
        if self._child:
            self._child.communicate()  # which closes its input, and waits
