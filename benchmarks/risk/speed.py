"""CPU seconds to encode a table of visits and to preview it, beside the first release."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import arguments, print_table
from benchmarks.risk.tables import load, shuffled_table, with_visits
from tests.support import first_release

SIZES = (180, 1_800, 18_000)

# Either release runs this. The report is all that `preview` does but read the table and encode it.
_TIMER = """
import contextlib, io, json, sys, time
from pathlib import Path
from threadpoolctl import threadpool_limits
from inpp.cli.main import app
from inpp.privacy.encoders import encode
from inpp.tables import Encoding, Schema
from inpp.tables.reading import ReadOptions, read_records

def timed(work, *arguments, **options):
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), threadpool_limits(1):
        result = work(*arguments, **options)
    return time.process_time() - start, result

def measure(rows, person):
    schema, reading = Schema.load(Path("s.toml")), {"person_column": person} if person else {}
    read, records = timed(read_records, Path(f"{rows}.csv"), schema, ReadOptions(**reading))
    encoding, _ = timed(encode, records, schema, Encoding.of("balanced"))
    line = f"preview {rows}.csv --schema s.toml --out out --policy policy.toml"
    line += f" --person-column {person}" * bool(person)
    whole, _ = timed(app, line.split(), standalone_mode=False)
    return encoding, whole - read - encoding

cases = json.loads(sys.argv[1])
measure(*cases[0])  # loads the libraries
print(json.dumps([measure(*case) for case in cases]))
"""


def seconds(python: str, folder: Path, person: str | None) -> list[tuple[float, float]]:
    cases = json.dumps([(rows, person) for rows in SIZES])
    done = subprocess.run([python, "-c", _TIMER, cases], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def beside(new: float, old: float) -> str:
    return f"{new:.2f} ({new / old:.1f} ×)"


def main() -> None:
    frame = with_visits(shuffled_table(arguments(__doc__).parse_args().data, "ist_hospitals"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in SIZES:
            frame[:rows].to_csv(folder / f"{rows}.csv", index=False)
        load(frame[: SIZES[1]], folder / "t.csv")[1].save(folder / "s.toml")
        (folder / "policy.toml").write_text("format = 1\nholdout_share = 0.0\n")
        first = seconds(first_release.install(folder / "first").python, folder, None)
        by_rows, by_people = (seconds(sys.executable, folder, by) for by in (None, "patient"))
    print_table(
        ("Step", "Rows", "First release", "By rows", "With a person column"),
        [
            (step, f"{rows:,}", f"{old[at]:.2f}", *(beside(new[at], old[at]) for new in today))
            for at, step in enumerate(("Encoding", "The risk report"))
            for rows, old, *today in zip(SIZES, first, by_rows, by_people, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
