"""Starting inpp's processes by a fork, after one import, which costs more than most of them do.

`interpreter` gives a script that takes the place of `python`, and beside it an `inpp`. Each hands
its arguments, environment and streams to the process that has imported everything. The fork gets
the script's SIGINT and SIGTERM, and lives only as long as the script does.
"""

import fcntl
import gc
import hashlib
import importlib
import marshal
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

PARSED = "parsed.log"  # if it is beside the homes: the SHA-256 of each file that a worker parsed

_IMPORTS = (
    *(
        "privacy.encoders.groups",
        "parties.input.steward.upkeep",
        "parties.computation.evidence.job",
    ),
    *("cli.main", "study.analyst", "reports.card", "disclosures.boxes.wording.document"),
    *("parties.computation.server.listener", "parties.computation.jobs.tallying"),
    *(
        "parties.input.daemon.service",
        "parties.labeller.party",
        "models.mviiie.joint",
        "models.mcul.joint",
        "models.tallies.training",
    ),
)
_SCRIPT = """#!{python} -IS
import _signal, _socket, array, marshal, os, sys
words = ["-P", "-m", "inpp.cli"] * sys.argv[0].endswith("inpp") + sys.argv[1:]
if words[:2] != ["-P", "-m"]:
    os.execv({python!r}, [{python!r}, *words])
line = _socket.socket(_socket.AF_UNIX)
line.connect({address!r})
streams = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [0, 1, 2])
line.sendmsg([marshal.dumps((os.getcwd(), dict(os.environ), words[2:]))], [streams])
fork = int.from_bytes(line.recv(4))
for number in (_signal.SIGINT, _signal.SIGTERM):
    _signal.signal(number, lambda number, _: os.kill(fork, number))
os._exit((line.recv(1) or b"\\1")[0])
"""


@contextmanager
def interpreter():
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        script = Path(folder, "python")
        script.write_text(_SCRIPT.format(python=sys.executable, address=address))
        script.chmod(0o700)
        script.with_name("inpp").symlink_to(script)
        with subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno()), script],
            pass_fds=[listener.fileno()],
            env=os.environ | threads | {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "NONE"},
        ) as parent:
            listener.close()  # so that if an import fails, no script waits for ever
            try:
                yield str(script)
            finally:
                parent.kill()


def _reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _note_what_is_parsed(log):
    from inpp.storage.packing import PackedFile

    def parse(self, file, what, parse=PackedFile.__init__):
        file.seek(0)
        with log.open("a") as out:
            print(hashlib.sha256(file.read()).hexdigest(), file=out)
        parse(self, file, what)

    PackedFile.__init__ = parse


def _become(line):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    message, streams, *_ = socket.recv_fds(line, 1 << 16, 3)
    # The kernel kills this process as soon as the script's end of the line closes.
    fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(line, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
    with suppress(BlockingIOError):
        if not line.recv(1, socket.MSG_DONTWAIT):
            return
    line.send(os.getpid().to_bytes(4))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    for number, name in enumerate(("stdin", "stdout", "stderr")):  # the old ones may seek
        setattr(sys, name, os.fdopen(number, "w" if number else "r", 1, closefd=False))
    folder, environment, (module, *sys.argv[1:]) = marshal.loads(message)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    if module.endswith("worker") and Path(PARSED).exists():
        _note_what_is_parsed(Path(folder, PARSED))
    code = 1
    try:
        runpy.run_module(module, run_name="__main__")
        code = 0
    except SystemExit as end:
        code = end.code or 0
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    line.send(bytes([code]))


def _serve(listener, script):
    for name in _IMPORTS:
        importlib.import_module(f"inpp.{name}")
    importlib.import_module("opendp.measurements")
    gc.freeze()
    sys.executable = script  # so that a server's workers are forks too
    signal.signal(signal.SIGCHLD, _reap)
    while True:
        with listener.accept()[0] as line:
            if not os.fork():
                try:
                    listener.close()
                    _become(line)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
