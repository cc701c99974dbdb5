"""Regenerate the typed stubs in protocol/v1. Run it with `make stubs`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = HERE.parent / "protocol" / "v1"


def main() -> None:
    tools = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(
            [
                *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={HERE}"),
                *(f"--plugin={tools}/protoc-gen-{name}" for name in ("mypy", "mypy_grpc")),
                *(f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")),
                *sorted(HERE.glob("inpp/v1/*.proto")),
            ],
            check=True,
        )
        for stale in TARGET.glob("*_pb2*"):
            stale.unlink()
        for stub in Path(out).glob("inpp/v1/*"):
            if not stub.name.startswith(("arrays_pb2_grpc", "questions_pb2_grpc")):  # no service
                # The wire's package is inpp.v1, and Python's is inpp.protocol.v1.
                text = re.sub(
                    r"inpp\.v1(?= import|\.\w+_pb2)", "inpp.protocol.v1", stub.read_text()
                )
                (TARGET / stub.name).write_text(text)


if __name__ == "__main__":
    main()
