"""Reading a table and drafting its schema, in CPU time, beside pandas reading the same file."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import arguments, cpu_seconds, print_table
from inpp.tables import Schema
from inpp.tables.reading import InferOptions, ReadOptions, infer_schema, read_records, read_table

READING = ReadOptions(id_column="id")
# How each format is written, and how pandas reads it.
FORMATS = {
    "csv": (pyarrow.csv.write_csv, pd.read_csv),
    "parquet": (pyarrow.parquet.write_table, pd.read_parquet),
}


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


def draft(path: Path) -> Schema:
    table = read_table(path, ["label"], READING)
    return infer_schema([table], InferOptions("label", reading=READING, seed=0))[0]


def one_file(path: Path, kind: str, rows: int, turns: int) -> tuple[str, ...]:
    write, read_with_pandas = FORMATS[kind]
    write(cohort(rows), path)
    steps = (read_with_pandas, path), (read_records, path, draft(path), READING), (draft, path)
    peer, *ours = np.min([[cpu_seconds(*step) for step in steps] for _ in range(turns)], axis=0)
    return kind, f"{rows:,}", f"{peer:.2f}", *(f"{own:.2f} ({own / peer:.1f} ×)" for own in ours)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            one_file(Path(folder, f"{rows}.{kind}"), kind, rows, options.turns)
            for kind in options.formats
            for rows in options.rows
        ]
    print_table(("Format", "Rows", "pandas", "Reading", "Drafting"), lines)


if __name__ == "__main__":
    main()
