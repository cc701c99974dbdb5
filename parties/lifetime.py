"""How a daemon starts and ends."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from inpp.storage.errors import InppError


@contextmanager
def sole_daemon(home: Path) -> Iterator[None]:
    """Hold a home's daemon lock. The kernel drops it when its holder dies."""
    if home.stat().st_mode & 0o077:  # as after a copy, or on a volume that someone else made
        home.chmod(0o700)
    try:
        held = _daemon_lock(home).acquire(timeout=0.5)  # `has_daemon` holds it for an instant
    except Timeout:
        raise InppError(
            f"Another daemon is using {home}. Stop it, or use another --home."
        ) from None
    with held:
        yield


def has_daemon(home: Path) -> bool:
    return _is_held(_daemon_lock(home))


@contextmanager
def connected(study_folder: Path) -> Iterator[None]:
    """Let `is_connected` tell other processes that a daemon hears this study."""
    with ExitStack() as held:
        with suppress(OSError):  # a full disk must not end the connection
            held.enter_context(_connection_lock(study_folder).acquire(timeout=0.5))
        yield


def is_connected(study_folder: Path) -> bool:
    return _is_held(_connection_lock(study_folder))


def _is_held(lock: FileLock) -> bool:
    if not Path(lock.lock_file).exists():
        return False
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True


def _daemon_lock(home: Path) -> FileLock:
    return FileLock(home / "daemon.lock", mode=0o600)


def _connection_lock(study_folder: Path) -> FileLock:
    return FileLock(study_folder / "connected.lock", mode=0o600)


def kill_group(leader: int) -> None:
    """Kill what is left of a child's process group. macOS gives EPERM if all of it has ended."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def when_stdin_closes(action: Callable[[], object]) -> None:
    """Act once the parent's pipe closes, as it does however the parent ends."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        action()

    threading.Thread(target=watch, name="lifeline", daemon=True).start()


@contextmanager
def until_stopped(*, with_parent: bool = False) -> Iterator[None]:
    """End the block quietly on Ctrl-C or SIGTERM, or when the parent's pipe closes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.umask(0o077)  # all that a daemon and its children write is private
    if with_parent:
        main = threading.get_ident()
        when_stdin_closes(lambda: signal.pthread_kill(main, signal.SIGTERM))
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
