"""Running a step, and measuring it together with the server and daemons that it sets to work.

This process loads no large library, since Linux counts a parent's memory into a child's peak.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.wide.memory import megabytes, reset_peak
from benchmarks.wide.steps import Call, Command, Floor, Script, Work

_INPP = str(Path(sys.executable).with_name("inpp"))
_PAUSE, _BUSY = 0.3, 0.025  # a process is busy if it uses so many CPU seconds in one pause
_TAKES_PART = 0.1  # CPU seconds, for a daemon's memory to count


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


class Notebook(subprocess.Popen[str]):
    def __init__(self) -> None:
        words = [sys.executable, "-m", "benchmarks.wide.notebook"]
        super().__init__(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, code: str, folder: Path) -> Cost:
        assert self.stdin
        assert self.stdout
        print(json.dumps([str(folder), code]), file=self.stdin, flush=True)
        if not (answer := self.stdout.readline()):
            raise RuntimeError(f"This call failed: {code}")
        return Cost(*json.loads(answer))


class Stage(ExitStack):
    """A folder, and the processes that serve in it. They stop when it is closed."""

    def __init__(self, folder: Path, notebook: Notebook) -> None:
        super().__init__()
        self._folder, self._notebook = folder, notebook
        self._serving: list[psutil.Popen] = []

    def measure(self, work: Work) -> Cost:
        if isinstance(work, Floor):
            return Cost(work.seconds)
        before = self._spent()
        for pid in before:
            reset_peak(pid)
        own = self._run(work)
        while self._serving and self._is_busy():
            pass
        spent = {pid: seconds - before.get(pid, 0) for pid, seconds in self._spent().items()}
        peaks = [megabytes(pid, "VmHWM") for pid in spent if spent[pid] >= _TAKES_PART]
        busy = sum(seconds for seconds in spent.values() if seconds >= _BUSY)
        return Cost(own.seconds + busy, max([own.megabytes or 0, *peaks]))

    def _run(self, work: Command | Script | Call) -> Cost:
        if isinstance(work, Call):
            return self._notebook.run(work.code, self._folder)
        if isinstance(work, Script):
            return self._finish([sys.executable, "-c", work.code], "")
        words = [_INPP, *shlex.split(work.words)]
        return self._serve(words, work.serves) if work.serves else self._finish(words, work.answer)

    def _start(self, words: list[str], log: Path, answer: str) -> psutil.Popen:
        with log.open("w") as out:
            process = psutil.Popen(
                words, cwd=self._folder, stdin=subprocess.PIPE, stdout=out, stderr=out, text=True
            )
        with process.stdin as keyboard:
            keyboard.write(answer)
        return process

    def _finish(self, words: list[str], answer: str) -> Cost:
        process = self._start(words, log := self._folder / "command.log", answer)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{shlex.join(words)} failed:\n{log.read_text()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1_024 / 1e6)

    def _serve(self, words: list[str], sign: str) -> Cost:
        log = self._folder / f"{words[2]}-{Path(words[-1]).name}.log"
        self._serving.append(process := self._start(words, log, ""))
        self.callback(process.wait)
        self.callback(process.terminate)
        while sign not in log.read_text():
            if process.poll() is not None:
                raise RuntimeError(f"{shlex.join(words)} ended:\n{log.read_text()}")
            time.sleep(_PAUSE)
        return Cost(0)

    def _spent(self) -> dict[int, float]:
        """Give each serving process's CPU seconds, with those of its workers."""
        spent = dict.fromkeys((process.pid for process in self._serving), 0.0)
        for process in self._serving:
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    spent[process.pid] += sum(each.cpu_times()[:4])
        return spent

    def _is_busy(self) -> bool:
        before = self._spent()
        time.sleep(_PAUSE)
        return any(
            now - before[pid] >= _BUSY or _wants_to_run(pid) for pid, now in self._spent().items()
        )


def _wants_to_run(pid: int) -> bool:
    """Whether a thread waits for the processor or the disk, as one does on a busy machine."""
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with suppress(OSError):
            if stat.read_text().rpartition(") ")[2][0] in "RD":
                return True
    return False
