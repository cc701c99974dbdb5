"""Running jobs in a worker process, so that the server keeps answering."""

import json
import logging
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from inpp.parties.computation.jobs import queue
from inpp.parties.computation.jobs.mending import await_releases
from inpp.parties.computation.jobs.orders import Outcome
from inpp.parties.computation.store import integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.lifetime import kill_group
from inpp.storage.errors import describe

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class Runner(threading.Thread):
    def __init__(
        self, home: ComputeHome, is_expected: Callable[[str], bool], stop: threading.Event
    ) -> None:
        super().__init__(name="job runner")
        self._home, self._is_expected = home, is_expected
        self._stopping = stop

    def run(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                for job in self._tidy()[:1]:
                    await_releases(self._home, job, self._is_expected, self._stopping)
                    if not self._stopping.is_set() and (folder := queue.claim(self._home, job)):
                        self._run(job, folder)
                        self._tidy()
            except Exception as error:
                log.error("The job runner will try again. %s", describe(error))
                self._stopping.wait(5)

    def _tidy(self) -> list[int]:
        """Delete the folders of jobs that have ended, and list the jobs that have not."""
        waiting = queue.unfinished(self._home)
        for folder in self._home.jobs.glob("*"):
            if folder.name.isdecimal() and folder.name not in map(str, waiting):
                shutil.rmtree(folder, ignore_errors=True)
        return waiting

    def _run(self, job: int, folder: Path) -> None:
        log.info("Job %d started.", job, extra={"job": job})
        command = [sys.executable, "-P", "-m", "inpp.parties.computation.jobs.worker"]
        latest: dict[str, Any] = {}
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
                kill_group(worker.pid)
                reader.join()

        if "outcome" in latest:
            queue.finish(self._home, job, folder, Outcome.model_validate(latest["outcome"]))
        elif "damaged" in latest:
            log.error("Job %d stopped. %s", job, latest["damaged"], extra={"job": job})
            integrity.faults(self._home, thorough=True)
            queue.start_over(self._home, job, latest["damaged"])
        elif "error" in latest:
            queue.fail(self._home, job, latest["error"])
        elif self._stopping.is_set():
            queue.requeue(self._home, job)
        elif queue.get(self._home, job).state == "running":
            log.warning("Job %d lost its worker.", job, extra={"job": job})

    def _supervise(self, job: int, reader: threading.Thread, latest: dict[str, Any]) -> None:
        """Pass progress on until the worker ends, the job is cancelled or the server stops."""
        noted = None
        while reader.is_alive() and not self._stopping.is_set():
            if queue.get(self._home, job).state != "running":
                return
            progress = latest.get("progress")
            if progress != noted:
                queue.note_progress(self._home, job, *progress or ())
                noted = progress
            reader.join(_POLL_SECONDS)


def _follow(lines: IO[bytes], latest: dict[str, Any]) -> None:
    for line in lines:
        if line.endswith(b"\n"):
            latest.update(json.loads(line))
