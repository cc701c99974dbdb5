"""Running jobs in a worker process, so that the server keeps answering."""

import json
import logging
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from inpp.parties.computation import jobs
from inpp.parties.computation.home import ComputeHome

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class Runner(threading.Thread):
    def __init__(self, home: ComputeHome, stop: threading.Event) -> None:
        super().__init__(name="job runner")
        self._home = home
        self._stopping = stop

    def run(self) -> None:
        shutil.rmtree(self._home.jobs, ignore_errors=True)
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                if claimed := jobs.claim(self._home):
                    self._run(*claimed)
            except Exception:
                log.exception("The job runner failed, and will try again.")
                self._stopping.wait(5)

    def _run(self, job: int, folder: Path) -> None:
        log.info("Job %d started.", job)
        command = [sys.executable, "-P", "-m", "inpp.parties.computation.worker"]
        latest: dict[str, Any] = {}
        try:
            # The worker exits when its standard input closes, so it cannot outlive the server.
            with subprocess.Popen(
                [*command, self._home.folder, folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            ) as worker:
                reader = threading.Thread(target=_follow, args=(worker.stdout, latest))
                reader.start()
                try:
                    self._supervise(job, reader, latest)
                finally:
                    worker.kill()
                    reader.join()

            if "contains_boxes" in latest:
                jobs.finish(self._home, job, folder, contains_boxes=latest["contains_boxes"])
            elif "error" in latest:
                jobs.end(self._home, job, "failed", latest["error"])
            elif self._stopping.is_set():
                jobs.requeue(self._home, job)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        state = jobs.get(self._home, job).state
        log.info("Job %d %s.", job, "lost its worker" if state == "running" else f"is {state}")

    def _supervise(self, job: int, reader: threading.Thread, latest: dict[str, Any]) -> None:
        """Pass progress on until the worker ends, the job is cancelled or the server stops."""
        noted = None
        while reader.is_alive() and not self._stopping.is_set():
            if jobs.get(self._home, job).state != "running":
                return
            if (progress := latest.get("progress")) != noted:
                jobs.note_progress(self._home, job, *progress or ())
                noted = progress
            reader.join(_POLL_SECONDS)


def _follow(lines: IO[bytes], latest: dict[str, Any]) -> None:
    for line in lines:
        if line.endswith(b"\n"):
            latest.update(json.loads(line))
