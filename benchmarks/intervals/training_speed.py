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

# Where each version keeps `train_jointly`, and its commands' default learner.
FIRST, TODAY = ("inpp.models.joint", "network"), ("inpp.models.mviiie.joint", "auto")
TRAIN = """
import importlib, sys, time
from pathlib import Path
from inpp.tables import Release, Schema

releases = [Release.read(path.open("rb")) for path in sorted(Path().glob("*.release"))]
schema, (module, learner, seed) = Schema.load(Path("schema.toml")), sys.argv[1:]
train_jointly = importlib.import_module(module).train_jointly
start = time.process_time()
list(train_jointly(releases, schema, learner=learner, random_state=int(seed)))
print(time.process_time() - start)
"""


def cpu_seconds(version: tuple[str, ...], folder: Path, seed: int) -> float:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [version[0], "-P", "-c", TRAIN, *version[1:], str(seed)]
    return float(subprocess.check_output(command, cwd=folder, env=one_thread))


def main() -> None:
    options, rows = arguments(__doc__, seeds=1).parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        old = first_release.install(Path(scratch) / "first")
        versions = (old.python, *FIRST), (sys.executable, *TODAY)
        for name, site in OWNER_COLUMN.items():
            (folder := Path(scratch) / name).mkdir()
            study = Study.of(split_files(options.data, name, folder), 0, site)
            study.inputs.schema.save(folder / "schema.toml")
            for number, release in enumerate(study.releases()):
                (folder / f"{number}.release").write_bytes(release.to_bytes())
            runs = [
                [cpu_seconds(v, folder, seed) for v in versions] for seed in range(options.seeds)
            ]
            first, today = np.mean(runs, axis=0)
            print(name, runs, file=sys.stderr)
            rows.append((name, f"{first:.0f}", f"{today:.0f}", f"{today / first:.2f}"))
    print_table(("Table", "First release, CPU seconds", "Today", "Ratio"), rows)


if __name__ == "__main__":
    main()
