"""The installed command, run as a user would run it."""

import json
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

from typer.testing import CliRunner

from inpp.cli.main import app


def installed():
    """The command. Under the fixture `forked` it is the one that starts by a fork."""
    return str(Path(sys.executable).with_name("inpp"))


PYTHON, INPP = sys.executable, installed()


def inpp(*arguments, cwd=None, code=0, answer="", command=None):
    done = subprocess.run(
        [command or installed(), *map(str, arguments)],
        cwd=cwd,
        input=answer,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr
    assert done.returncode == code, done.stderr
    return done


def invoke(*arguments, cwd=".", answer=""):
    """In this process, which saves seconds of imports. A failure is raised, and not printed."""
    with chdir(cwd):
        done = CliRunner().invoke(app, list(map(str, arguments)), answer, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def inpp_json(*arguments, **options):
    return json.loads(inpp(*arguments, "--json", **options).stdout)


def invoke_json(*arguments, **options):
    return json.loads(invoke(*arguments, "--json", **options).stdout)


def eventually(condition, seconds=120):
    """The condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        assert asked < deadline, "the condition never came true"
        # A costly question, such as a call over TLS, is asked less often.
        time.sleep(min(0.1 + 8 * (time.monotonic() - asked), 0.5))


class Daemons:
    def __init__(self, folder):
        self.folder = folder
        self.running = {}

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for process in self.running.values():
            process.kill()
            process.wait()

    def start(self, name, *arguments, command=None):
        words = [command or installed(), *map(str, arguments)]
        return self.start_any(name, args=words, cwd=self.folder)

    def start_any(self, name, **process):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                **process, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self.running[name]

    def stop(self, name):
        self.running[name].terminate()
        return self.running[name].wait(60)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()
