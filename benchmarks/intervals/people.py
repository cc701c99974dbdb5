"""The time to read and encode a made-up table with a person column, beside that without one."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table
from benchmarks.intervals.table_sizes import made_up_table
from inpp.privacy.encoders import encode
from inpp.privacy.holdout import choose_held_out
from inpp.privacy.randomness import Randomness
from inpp.tables import Encoding, Schema
from inpp.tables.reading import InferOptions, ReadOptions, bind, infer_schema, read_table

SIZES = (10_000, 100_000)
# Each row's person, from its number and the table's size.
CASES = {
    "no person column": None,
    "one row a person": lambda row, rows: row,
    "six rows a person": lambda row, rows: row // 6,
    "one person has 90% of the rows": lambda row, rows: np.minimum(row, rows // 10),
}


def seconds(path: Path, schema: Schema, reading: ReadOptions) -> float:
    """CPU time for all that an owner does with a table, once the file is in memory."""
    table = read_table(path, [schema.label], reading)
    start, randomness = time.process_time(), Randomness()
    records = bind(table, schema, reading, to_release=False)
    held = choose_held_out(records, 0.1, 5, randomness)
    encode(records[~held], schema, Encoding.of("balanced"), randomness=randomness)
    return time.process_time() - start


def main() -> None:
    repeats = arguments(__doc__).parse_args().seeds
    frame, times = made_up_table(max(SIZES)).round(4), {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        frame[: min(SIZES)].to_parquet(path)
        schema = infer_schema([read_table(path, ["label"])], InferOptions("label", fine=True))[0]
        seconds(path, schema, ReadOptions())  # loads the libraries
        for rows in SIZES * repeats:
            for case, person in CASES.items():
                ids = person and [f"P-{n}" for n in person(np.arange(rows), rows)]
                frame[:rows].assign(patient=ids).to_parquet(path)
                taken = seconds(path, schema, ReadOptions(person_column=person and "patient"))
                times[case, rows] = min(taken, times.get((case, rows), np.inf))

    def cell(case: str, rows: int) -> str:
        return (
            f"{times[case, rows]:.2f} ({times[case, rows] / times['no person column', rows]:.2f} ×)"
        )

    small, large = SIZES
    print_table(
        ("Table", *(f"{rows:,} rows" for rows in SIZES), "Growth"),
        [
            (
                case,
                cell(case, small),
                cell(case, large),
                f"{times[case, large] / times[case, small]:.1f} ×",
            )
            for case in CASES
        ],
    )


if __name__ == "__main__":
    main()
