import ast
import os
import subprocess
import sys
from pathlib import Path

from tests.support.sources import FOLDERS

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = ("flwr.app", "flwr.clientapp", "flwr.serverapp")


def test_only_the_adapter_imports_flower_s_internals():
    importers = set()
    for folder in FOLDERS:
        for path in (path for path in (ROOT / folder).rglob("*.py") if "flwr" in path.read_text()):
            for node in ast.walk(ast.parse(path.read_text())):
                modules = [node.module] if isinstance(node, ast.ImportFrom) else []
                modules += (
                    [each.name for each in node.names] if isinstance(node, ast.Import) else []
                )
                if any(m.startswith("flwr") and not m.startswith(PUBLIC) for m in modules):
                    importers.add(path.parent)
    assert importers == {ROOT / "federated" / "flower"}


def test_daemons_load_no_flower_and_nothing_can_switch_its_telemetry_on():
    script = (
        "import os, sys, inpp.parties.computation.server.listener\n"
        "import inpp.parties.input.daemon.offers\n"
        "print('flwr' in sys.modules, 'torch' in sys.modules)\n"
        "from flwr.supercore import telemetry\n"
        "print(telemetry.FLWR_TELEMETRY_ENABLED, os.environ['FLWR_DISABLE_UPDATE_CHECK'])"
    )
    wishes = {"FLWR_TELEMETRY_ENABLED": "yes", "FLWR_DISABLE_UPDATE_CHECK": "no"}
    said = subprocess.check_output([sys.executable, "-c", script], env=os.environ | wishes)
    assert said.split() == [b"False", b"False", b"0", b"1"]
