"""CPU seconds to encode a table of visits and to report its risk: by person, against by rows."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, cpu_seconds, print_table
from benchmarks.risk.tables import load, shuffled_table, with_visits
from inpp.privacy.encoders import encode
from inpp.study import preview
from inpp.tables import Encoding, Schema
from inpp.tables.reading import ReadOptions, read_records

SIZES = (180, 1_800, 18_000)
STEPS = ("Encoding", "The risk report")
POLICY = """\
format = 2
record_epsilon = "none"
presets = ["balanced"]
holdout_share = 0.0
"""


def seconds(table: Path, person: str | None) -> tuple[float, float]:
    """Time `STEPS`. The report is all that `preview` does but read the table and encode it."""
    files = {"schema": table.with_name("schema.toml"), "policy": table.with_name("policy.toml")}
    schema, reading = Schema.load(files["schema"]), ReadOptions(person_column=person)
    records = read_records(table, schema, reading)
    read = cpu_seconds(read_records, table, schema, reading)
    encoding = cpu_seconds(encode, records, schema, Encoding.of("balanced"))
    whose = {"person_column": person, "one_row_per_person": person is None}
    whole = cpu_seconds(preview, table, preset="balanced", seed=0, **files, **whose)
    return encoding, whole - read - encoding


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    parser.add_argument("--turns", type=int, default=3)
    options, times = parser.parse_args(), {}
    frame = with_visits(shuffled_table(options.data, "ist_hospitals"))
    with tempfile.TemporaryDirectory() as name:
        table = Path(name, "visits.csv")
        load(frame[: SIZES[1]], table)[1].save(table.with_name("schema.toml"))
        table.with_name("policy.toml").write_text(POLICY)
        seconds(table, None)  # loads the libraries
        for rows in options.rows:
            frame[:rows].to_csv(table, index=False)
            turns = [[seconds(table, by) for by in (None, "patient")] for _ in range(options.turns)]
            times[rows] = np.median(turns, axis=0).T
    lines = []
    for number, step in enumerate(STEPS):
        for rows, each in times.items():
            by_rows, by_person = each[number]
            figures = f"{by_rows:.3f}", f"{by_person:.3f}", f"{by_person / by_rows:.1f}"
            lines.append((step, f"{rows:,}", *figures))
    print_table(("Step", "Rows", "By rows", "By person", "Ratio"), lines)


if __name__ == "__main__":
    main()
