"""One trial, from empty homes to a scored model."""

import json
import shutil
import signal
import time
from pathlib import Path
from typing import Any

import tomlkit

from inpp.cli.output import warn
from inpp.cli.status import holdout_accuracy
from inpp.cli.trial.inputs import TrialInputs, write_table
from inpp.cli.trial.processes import Processes
from inpp.cli.trial.scores import score_models, train_baselines
from inpp.models import Bundle
from inpp.models.card import Training
from inpp.models.progress import Progress, part_of
from inpp.parties.computation import members
from inpp.parties.computation.console import Console
from inpp.parties.computation.home import ComputeHome
from inpp.parties.computation.jobs import check_device
from inpp.parties.input.home import POLICY_FILE, OwnerHome
from inpp.privacy.policy import Policy
from inpp.protocol.channel import Unreachable
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import OwnerState, Study
from inpp.tables import Encoding, InputError, Records
from inpp.tables.storage import write_atomically

_MODELS = ("model1.inpp", "model.inpp")
_OUTPUTS = (*_MODELS, "model1.html", "model.html", "result.json")
_SETTLED = (OwnerState.RELEASED, OwnerState.REFUSED, OwnerState.BLOCKED)
_SCORE_SECONDS = 120


class Trial:
    def __init__(
        self, out: Path, encoding: Encoding, training: Training, *, overwrite: bool = False
    ) -> None:
        """Refuses what it can before anything is read or written."""
        self._started = time.monotonic()
        self._out, self._encoding, self._training = out, encoding, training
        self._homes = out / "parties"
        self._marker = self._homes / ".inpp-trial"
        check_device(training.device)
        if out.is_file() or (self._homes.exists() and not self._marker.exists()):
            raise InputError(f"{out} is in use for something else. Choose another --out.")
        if not overwrite and any((out / name).exists() for name in _OUTPUTS):
            raise InputError(f"{out} holds an earlier trial. Choose another --out, or --overwrite.")

    def run(self, inputs: TrialInputs, progress: Progress, *, baselines: bool) -> dict[str, Any]:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        shutil.rmtree(self._homes, ignore_errors=True)
        write_atomically(self._marker, "", private=True)
        with Processes(self._homes / "logs") as processes:
            console = self._convene(inputs, processes, progress)
            own, test = self._split(inputs)
            job, raw, reached = console.submit(self._training), {}, 0.1
            if baselines:  # here, while the computation party's worker trains
                step, reached = part_of(progress, "", reached, 0.8), 0.8
                raw = train_baselines(own, test, inputs.schema, self._training, step)
            job = console.follow(job, part_of(progress, "", reached, 0.95))
            progress("The results party is fetching the models", 0.95)
            record = console.await_scores(job.models[-1], _SCORE_SECONDS)
            for name, file in zip(job.models, _MODELS, strict=True):
                places = f"--home={self._homes / 'analyst'}", f"--out={self._out / file}"
                processes.run("analyst", "results", "fetch", name, *places)

        first, model = (Bundle.load(self._out / file) for file in _MODELS)
        contributions = model.card.contributions
        result = {
            **score_models(first, model, test),
            **raw,
            "holdout_accuracy": holdout_accuracy(record),
            "test_rows": len(test),
            "min_group": min(contribution.min_group for contribution in contributions),
            "owners": [contribution.owner for contribution in contributions],
            **self._encoding.model_dump(mode="json"),
            "learner": self._training.learner,
            "device": model.card.fit.device,
            "seconds": round(time.monotonic() - self._started, 1),
            "model": str((self._out / "model.inpp").resolve()),
            "card": str((self._out / "model.html").resolve()),
            "homes": [str((self._homes / c.owner).resolve()) for c in contributions],
        }
        write_atomically(self._out / "result.json", json.dumps(result, indent=2))
        return result

    def _convene(self, inputs: TrialInputs, processes: Processes, progress: Progress) -> Console:
        """What the operator and the owners would each do, up to the releases."""
        progress("Starting the computation party", 0)
        study = Study("trial", inputs.schema, self._encoding)
        compute = ComputeHome.create(self._homes / "compute", study, listen="127.0.0.1:0")
        inputs.schema.save(self._homes / "schema.toml")
        processes.start("compute", "compute", "serve", f"--home={compute.folder}", "--with-parent")
        console = Console(compute.operator())
        while not _answers(console):
            processes.check()

        progress("The owners are encoding their records", 0.03)
        join(members.invite(compute, "analyst", Role.RESULTS), self._homes / "analyst")
        for number, name in enumerate(inputs.owners):
            join(members.invite(compute, name, Role.INPUT), self._homes / name)
            self._start_owner(name, number, inputs, processes)
        self._await_releases(console, processes)
        return console

    def _start_owner(
        self, name: str, number: int, inputs: TrialInputs, processes: Processes
    ) -> None:
        home = self._homes / name
        policy = tomlkit.parse(Policy.template())
        policy.update(approval="auto", min_k=self._encoding.k, presets=[str(self._encoding.preset)])
        if inputs.test:
            policy["holdout_share"] = 0.0
        write_atomically(home / POLICY_FILE, tomlkit.dumps(policy), private=True)
        table = (home / "table.parquet").resolve()
        write_table(table, inputs.owners[name], inputs.schema)
        seed = self._training.seed
        seeding = [] if seed is None else [f"--seed={1000 * seed + number}"]
        processes.start(name, "input", "serve", table, f"--home={home}", "--with-parent", *seeding)

    def _await_releases(self, console: Console, processes: Processes) -> None:
        while True:
            processes.check()
            owners = [party for party in console.status().parties if party.role == Role.INPUT]
            if all(party.state in _SETTLED for party in owners):
                break
            time.sleep(0.2)
        said = {party.name: processes.messages(party.name, "WARNING", "ERROR") for party in owners}
        if all(party.state != OwnerState.RELEASED for party in owners):
            raise InputError(f"No owner could release. {' '.join(said[owners[0].name][-1:])}")
        warn(*(f"{name}: {message}" for name, messages in said.items() for message in messages))

    def _split(self, inputs: TrialInputs) -> tuple[dict[str, Records], Records]:
        """Each owner's training rows, and the rows to test on."""
        if inputs.test:
            return inputs.owners, inputs.test
        own, held = {}, []
        for name, records in inputs.owners.items():
            home = OwnerHome(self._homes / name)
            is_held_out = home.match(records, inputs.schema, home.cohorts()).is_held_out
            own[name] = records[~is_held_out]
            held.append(records[is_held_out])
        if not sum(map(len, held)):
            raise InputError("The owners have too few rows to hold any out. Give --test FILE.")
        return own, Records.concatenate(held)


def _answers(console: Console) -> bool:
    try:
        console.status()
    except Unreachable:
        time.sleep(0.1)
        return False
    return True
