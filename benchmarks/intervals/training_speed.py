"""Training at the defaults, beside the first release on the same releases, on one thread."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, split_files
from benchmarks.intervals.in_process import Study
from tests.support import first_release

OWNER_COLUMN = {"gusto": "site", "letter": None}

# Both versions have these names.
TRAIN = """
import sys, time
from pathlib import Path
from inpp.models.bundle.card import Training
from inpp.models.mviiie.joint import train_jointly
from inpp.tables import Release, Schema

releases = [Release.read(path.open("rb")) for path in sorted(Path().glob("*.release"))]
schema, options = Schema.load(Path("schema.toml")), Training(seed=int(sys.argv[1])).options()
start = time.process_time()
list(train_jointly(releases, schema, **options))
print(time.process_time() - start)
"""


def cpu_seconds(python: str, folder: Path, seed: int) -> float:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [python, "-P", "-c", TRAIN, str(seed)]
    return float(subprocess.check_output(command, cwd=folder, env=one_thread))


def main() -> None:
    options, rows = arguments(__doc__, seeds=1).parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        pythons = first_release.install(Path(scratch) / "first").python, sys.executable
        for name, site in OWNER_COLUMN.items():
            (folder := Path(scratch) / name).mkdir()
            study = Study.of(split_files(options.data, name, folder), 0, site)
            study.inputs.schema.save(folder / "schema.toml")
            for number, release in enumerate(study.releases()):
                (folder / f"{number}.release").write_bytes(release.to_bytes())
            runs = [
                [cpu_seconds(p, folder, seed) for p in pythons] for seed in range(options.seeds)
            ]
            first, today = np.mean(runs, axis=0)
            rows.append((name, f"{first:.0f}", f"{today:.0f}", f"{today / first:.2f}"))
    print_table(("Table", "First release, CPU seconds", "Today", "Ratio"), rows)


if __name__ == "__main__":
    main()
