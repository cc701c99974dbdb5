"""The SuperLink's process. It belongs to a job's worker, and ends with it."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inpp.federated.link import HOST, issue_certificates
from inpp.parties.lifetime import when_stdin_closes
from inpp.parties.loading import long_imports


@contextmanager
def superlink(folder: Path) -> Iterator[int]:
    """Start it, and yield its port. That is bound here, so calls queue until it has started."""
    issue_certificates(folder)
    # Flower's own settings could open further ports.
    environment = {n: value for n, value in os.environ.items() if not n.startswith("FLWR_")}
    with socket.create_server((HOST, 0), backlog=1_024) as listener:
        port = listener.getsockname()[1]
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, folder, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=environment | {"FLWR_HOME": str(folder)},
        )
    with child:
        try:
            yield port
        finally:
            child.kill()


def main() -> None:
    when_stdin_closes(lambda: os._exit(1))
    with long_imports():
        from inpp.federated.flower.superlink import run_superlink

    run_superlink(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))


if __name__ == "__main__":
    main()
