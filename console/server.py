"""Running a home's one console."""

import logging
from collections.abc import Callable
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from inpp.console.access import FOLDER, Links
from inpp.console.app import application
from inpp.console.daemon import Daemon
from inpp.console.site import Site
from inpp.parties.input.steward.onboarding import has_table
from inpp.storage.files import write_atomically

_PARTING_SECONDS = 5

_log = logging.getLogger("inpp.console")


def serve(home: Path, site: Site, daemon: Daemon, announce: Callable[[str], None]) -> None:
    """Announce the console's origin, and serve until interrupted unless another already does."""
    folder = home / FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "starting.lock", mode=0o600):
        try:
            sole = FileLock(folder / "serving.lock", mode=0o600).acquire(timeout=0)
        except Timeout:
            _log.info("A console already serves this home, and goes on as it is.")
            announce((folder / "origin").read_text())
            return
        Links(home).clear()
        listener, site = site.bind()
        write_atomically(folder / "origin", site.origin, private=True)
    config = uvicorn.Config(
        application(home, site, daemon),
        log_level="warning",
        access_log=False,  # a link's token is in its URL
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_PARTING_SECONDS,
        ssl_certfile=site.certificate,
        ssl_keyfile=site.key,
    )
    with sole, listener:
        try:
            if has_table(home):
                daemon.start()
            announce(site.origin)
            uvicorn.Server(config).run([listener])
        finally:
            daemon.stop()
