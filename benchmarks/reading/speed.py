"""Drafting a schema and reading a table, in CPU time, beside the first release."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import arguments, print_table
from tests.support import first_release

# Either version runs this. It prints the least CPU seconds of each step.
_WORK = """
import sys, time
from pathlib import Path
from inpp.tables.reading import InferOptions, ReadOptions, bind, infer_schema, read_table

def timed(step):
    start = time.process_time()
    return step(), time.process_time() - start

def steps(path, options=ReadOptions(id_column="id")):
    table, cells = timed(lambda: read_table(path, ["label"], options))
    told = InferOptions("label", reading=options)
    (schema, _), draft = timed(lambda: infer_schema([table], told))
    table = table.keep(table.rows > 0)  # without what the draft has cached
    return cells + timed(lambda: bind(table, schema, options))[1], cells + draft

for path in sys.argv[2:]:
    print(*map(min, zip(*(steps(Path(path)) for _ in range(int(sys.argv[1]))))))
"""


def cohort(rows: int) -> pa.Table:
    """Twelve columns of the usual kinds, some with gaps."""
    rng = np.random.default_rng(0)

    def with_gaps(values: np.ndarray) -> pa.Array:
        return pa.array(values, mask=rng.random(rows) < 0.1)

    return pa.table(
        {
            "id": rng.permutation(rows) + 10**7,
            "age": rng.integers(18, 95, rows),
            "pulse": with_gaps(rng.integers(40, 160, rows)),
            "visits": rng.poisson(1, rows),
            "weight": with_gaps(rng.normal(80, 14, rows).round(1)),
            "creatinine": rng.lognormal(0, 0.3, rows).round(2),
            "cost": rng.lognormal(8, 1, rows).round(2),
            "score": rng.normal(0, 1, rows).round(6),
            "sex": rng.choice(["female", "male"], rows),
            "smoker": with_gaps(rng.choice(["no", "yes"], rows)),
            "ward": rng.choice([f"ward {n}" for n in range(8)], rows),
            "label": rng.choice(["ill", "well"], rows),
        }
    )


def seconds(version: first_release.Installation, paths: list[Path], turns: int) -> np.ndarray:
    """(files, steps)"""
    command = [version.python, "-P", "-c", _WORK, str(turns), *paths]
    printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
    return np.loadtxt(printed.splitlines(), ndmin=2)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=("csv", "parquet"), default=["csv"])
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    writers = {"csv": pyarrow.csv.write_csv, "parquet": pyarrow.parquet.write_table}
    with tempfile.TemporaryDirectory() as name:
        files = {(f, n): Path(name, f"{n}.{f}") for f in options.formats for n in options.rows}
        for (kind, rows), path in files.items():
            writers[kind](cohort(rows), path)
        versions = first_release.install(Path(name, "installed")), first_release.TODAY
        old, new = (seconds(version, [*files.values()], options.turns) for version in versions)
    print_table(
        ("Work", "Format", "Rows", "First release", "Today", "Ratio"),
        [
            (work, kind, f"{rows:,}", f"{then:.2f}", f"{now:.2f}", f"{now / then:.2f}")
            for step, work in enumerate(("Read", "Draft"))
            for (kind, rows), then, now in zip(files, old[:, step], new[:, step], strict=True)
        ],
    )


if __name__ == "__main__":
    main()
