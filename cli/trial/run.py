"""One trial, from empty homes to a scored model."""

import json
import shutil
import signal
import time
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from inpp.cli.output import warn
from inpp.cli.status import holdout_accuracy
from inpp.cli.trial.inputs import TrialInputs, write_table
from inpp.cli.trial.processes import Processes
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
from inpp.protocol.v1.models_pb2 import Model
from inpp.tables import Encoding, InputError, Records
from inpp.tables.storage import write_atomically

_OUTPUTS = ("model.inpp", "model.html", "model1.inpp", "model1.html", "result.json")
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
        share = 0.5 if baselines else 1.0
        with Processes(self._homes / "logs") as processes:
            record, own, test = self._conduct(inputs, processes, part_of(progress, "", 0, share))

        model, first = (Bundle.load(self._out / name) for name in ("model.inpp", "model1.inpp"))
        truth, predicted = test.labels.codes, model.predict_proba(test.boxes).argmax(axis=1)
        result: dict[str, Any] = {
            "accuracy": float(np.mean(predicted == truth)),
            "balanced_accuracy": float(
                np.mean([np.mean(predicted[truth == code] == code) for code in np.unique(truth)])
            ),
            "model1_accuracy": float(
                np.mean(first.predict_proba(test.boxes).argmax(axis=1) == truth)
            ),
        }
        if baselines:
            result |= _baselines(own, test, model, part_of(progress, "", share, 1))
        contributions = model.card.contributions
        result |= {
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

    def _conduct(
        self, inputs: TrialInputs, processes: Processes, progress: Progress
    ) -> tuple[Model, dict[str, Records], Records]:
        """What the operator, the owners and the analyst would each do. See also `_split`."""
        progress("Starting the computation party", 0)
        study = Study("trial", inputs.schema, self._encoding)
        compute = ComputeHome.create(self._homes / "compute", study, listen="127.0.0.1:0")
        inputs.schema.save(self._homes / "schema.toml")
        processes.start("compute", "compute", "serve", f"--home={compute.folder}", "--with-parent")
        console = Console(compute.operator())
        while not _answers(console):
            processes.check()

        progress(f"{len(inputs.owners)} owners are grouping their records", 0.03)
        join(members.invite(compute, "analyst", Role.RESULTS), self._homes / "analyst")
        for number, name in enumerate(inputs.owners):
            join(members.invite(compute, name, Role.INPUT), self._homes / name)
            self._start_owner(name, number, inputs, processes)
        self._await_releases(console, processes)
        own, test = self._split(inputs)

        job = console.follow(console.submit(self._training), part_of(progress, "", 0.1, 0.95))
        progress("The results party is fetching the models", 0.95)
        record = console.await_scores(job.models[-1], _SCORE_SECONDS)
        for model, name in zip(job.models, ("model1.inpp", "model.inpp"), strict=True):
            places = f"--home={self._homes / 'analyst'}", f"--out={self._out / name}"
            processes.run("analyst", "results", "fetch", model, *places)
        return record, own, test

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


def _baselines(
    own: dict[str, Records], test: Records, like: Bundle, progress: Progress
) -> dict[str, Any]:
    """What the same learner, with the same search, makes of raw rows."""
    from inpp.models.local import predict_from_rows  # loads torch

    pooled = Records.concatenate(list(own.values()))

    def accuracy(rows: Records, step: Progress) -> float:
        return float(np.mean(predict_from_rows(rows, test, like, step) == test.labels.codes))

    edges = np.linspace(0, 0.7, len(own) + 1)
    alone = {
        name: accuracy(rows, part_of(progress, f"Baseline, {name} alone", start, end))
        for (name, rows), start, end in zip(own.items(), edges, edges[1:], strict=False)
    }
    best = max(alone.values())
    return {
        "best_owner_alone_accuracy": best,
        "raw_pooled_accuracy": (
            accuracy(pooled, part_of(progress, "Baseline, pooled", 0.7, 1))
            if len(own) > 1
            else best
        ),
        "owner_alone_accuracy": alone,
    }
