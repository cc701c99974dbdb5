"""The process that starts a simulation's parties, each as a fork of itself.

Importing inpp costs more than most parties' work, so it is done once, here. This process opens no
table, key or connection, so a fork inherits nothing of another party's.

It reads a line of JSON for each command, and writes one with the exit code of each that ends. When
its input closes it ends them all. Should it be killed, their own input closes, and they stop.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.context import ForkProcess
from pathlib import Path

from inpp.cli.main import command_tree, main
from inpp.parties.lifetime import kill_group
from inpp.parties.loading import long_imports
from inpp.privacy.noise.cost import rho_of
from inpp.tables.guarantee import USUAL_EPSILON, Guarantee

_GRACE_SECONDS = 5
_IMPORTS = (
    "inpp.parties.computation.server.listener",
    "inpp.parties.input.daemon.service",
    "inpp.parties.input.notifications.watcher",
    "inpp.parties.input.steward.steward",
    "inpp.parties.input.steward.upkeep",
    "inpp.study.ownership",
    "pandas",  # pyarrow loads it
    "psutil",
)


def _run_command(words: list[str], log: str, lifeline: tuple[int, int]) -> None:
    os.setsid()
    os.dup2(lifeline[0], 0)
    os.close(lifeline[1])
    with Path(log).open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv[1:] = words
    main()


@contextmanager
def _ended_at_last() -> Iterator[dict[int, ForkProcess]]:
    children: dict[int, ForkProcess] = {}
    try:
        yield children
    finally:
        for child in reversed(children.values()):
            child.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for child in children.values():
            child.join(max(deadline - time.monotonic(), 0))
            if child.pid and child.is_alive():
                kill_group(child.pid)


def serve() -> None:
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # no channel is open at a fork
    with long_imports():
        for module in _IMPORTS:
            import_module(module)
        command_tree()
        rho_of(Guarantee(epsilon=USUAL_EPSILON))  # a search that each owner would repeat
    requests, lifeline = os.fdopen(0, "rb", buffering=0, closefd=False), os.pipe()
    with suppress(BrokenPipeError), _ended_at_last() as children:
        while True:
            ready = wait([0, *children])
            for sentinel in children.keys() & ready:
                child = children.pop(sentinel)
                child.join()
                print(json.dumps([child.name, child.exitcode]), flush=True)
            if 0 in ready:
                if not (line := requests.readline()):
                    return
                name, words, log = json.loads(line)
                child = ForkProcess(target=_run_command, name=name, args=(words, log, lifeline))
                child.start()
                children[child.sentinel] = child


if __name__ == "__main__":
    serve()
    os._exit(0)  # tearing the imports down takes time, and nothing is left to flush
