"""LETTER with both kinds of owner: two release intervals, and three keep their rows at home."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

from benchmarks.harness import arguments, print_table, split_files, spread
from inpp.cli.trial.processes import Processes
from inpp.models import Bundle
from inpp.parties.computation import catalogue, members
from inpp.parties.computation.console import Console
from inpp.parties.computation.home import ComputeHome
from inpp.privacy.policy import Policy
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.tables.reading import read_records

RELEASING, FEDERATED = ("a", "b"), ("c", "d", "e")


def inpp(*words: object) -> dict[str, str]:
    command = [sys.executable, "-P", "-m", "inpp.cli", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def set_policy(home: Path, **settings: object) -> None:
    policy = tomlkit.parse(Policy.template())
    policy.update(approval="auto", holdout_share=0.0, **settings)
    (home / "policy.toml").write_text(tomlkit.dumps(policy))


def convene(folder: Path, table: Path, processes: Processes) -> ComputeHome:
    schema, at = folder / "schema.toml", f"--home={folder / 'compute'}"
    inpp("schema", "infer", table, "--label=label", f"--out={schema}")
    inpp("compute", "init", f"--schema={schema}", "--listen=127.0.0.1:0", at)
    processes.start("compute", "compute", "serve", at, "--with-parent")
    while not any("Serving" in line for line in processes.messages("compute", "INFO")):
        processes.check()
        time.sleep(0.2)

    compute, rows = ComputeHome(folder / "compute"), pd.read_csv(table)
    for number, name in enumerate(RELEASING + FEDERATED):
        join(members.invite(compute, name, Role.INPUT), home := folder / name)
        at_home = {"federated": True, "presets": [], "federated_rows": "exact"}
        set_policy(home, **(at_home if name in FEDERATED else {}))
        rows[number::5].to_csv(own := folder / f"{name}.csv", index=False)
        options = f"--home={home}", f"--seed={number}", "--with-parent"
        processes.start(name, "input", "serve", own, *options)
    console, ready = Console(compute.operator()), ("released", "federated-only")
    while not all(p.state in ready for p in console.status().parties if p.role == Role.INPUT):
        processes.check()
        time.sleep(0.5)
    return compute


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name, Processes(Path(name) / "logs") as processes:
        table, test_file = split_files(options.data, "letter", folder := Path(name))
        compute = convene(folder, table, processes)
        test = read_records(test_file, compute.schema)

        def train(*words: str) -> str:
            return inpp("compute", "train", f"--home={compute.folder}", "--seed=0", *words)["model"]

        def accuracy(model: str) -> str:
            found = Bundle.load(catalogue.bundle_path(compute, model)).predict_proba(test.boxes)
            return spread([np.mean(found.argmax(axis=1) == test.labels.codes)])

        models = {"Two owners' intervals": (start := train())}
        models["Three owners, federated on exact rows"] = train("--mode=federated")
        models["Both: `--start-from`"] = train("--mode=federated", f"--start-from={start}")
        for owner in FEDERATED:
            set_policy(folder / owner, federated=True, presets=[], federated_rows="intervals")
        models["Three owners, federated on their intervals"] = train("--mode=federated")
        print_table(("Training", "Accuracy"), ((n, accuracy(m)) for n, m in models.items()))


if __name__ == "__main__":
    main()
