"""A new way of releasing is one file and one line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

TOY = """
import numpy as np

from inpp.tables.mechanisms.base import Mechanism
from inpp.tables.release import Groups

MECHANISM = Mechanism(
    encoder=f"{__name__}:encode",
    least_counts=lambda k: (1, 1),
    promise="Each box is one record's grid cells, so there is no anonymity.",
)


def encode(records, schema, encoding, safeguards, randomness):
    from inpp.privacy.encoders import Batch

    rows = np.arange(len(records))
    cells = schema.from_cells(schema.to_cells(records.boxes))
    groups = Groups(cells, records.labels, np.ones(len(rows), np.int64))
    return Batch(groups, groups, rows, rows, records.labels)
"""


def test_a_toy_mechanism_passes_the_contract(tmp_path):
    tables = shutil.copytree(ROOT / "tables", tmp_path / "inpp" / "tables")
    (tables / "mechanisms" / "toy.py").write_text(TOY)
    registry = tables / "mechanisms" / "__init__.py"
    line = '    TOY = "toy", "toy", 5, 0.5\n'
    registry.write_text(registry.read_text().replace("    AS_IS =", f"{line}    AS_IS ="))

    command = [sys.executable, "-m", "pytest", "tests/privacy/test_mechanisms.py", "-k", "toy"]
    done = subprocess.run(
        [*command, "-q", "-p", "no:cacheprovider"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout  # it is 5 if no test was selected
