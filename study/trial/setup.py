"""What the operator, the owners and the labellers would each do, up to the start of training."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import tomlkit

from inpp.home.owner import POLICY_FILE, OwnerHome
from inpp.models.progress import Progress
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store import members
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.steward.upkeep import share_key
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.protocol.channel import Unreachable
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import OwnerState, Study
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study.options.local import Simulate
from inpp.study.plans.checks import Draft
from inpp.study.results import Notes
from inpp.study.trial.evidence import cap_with_answers
from inpp.study.trial.folder import STUDY, TABLE_FILE
from inpp.study.trial.inputs import ID_COLUMN, PERSON_COLUMN, TrialInputs, write_table
from inpp.study.trial.labels import Labelling
from inpp.study.trial.plans import policy_for
from inpp.study.trial.processes import Processes
from inpp.tables import Records

_READY = (OwnerState.RELEASED, OwnerState.FEDERATED_ONLY)
_SETTLED = (*_READY, OwnerState.REFUSED, OwnerState.BLOCKED, OwnerState.AWAITING_APPROVAL)


@dataclass(frozen=True)
class Setup:
    homes: Path
    inputs: TrialInputs
    labelling: Labelling
    processes: Processes
    notes: Notes
    options: Simulate
    plan: Draft | None = None

    @property
    def labellers(self) -> list[str]:
        return [f"labeller-{number}" for number in range(1, self.labelling.labellers + 1)]

    @property
    def parties(self) -> list[str]:
        return ["compute", "analyst", *self.inputs.owners, *self.labellers]

    def start_parties(self, progress: Progress) -> tuple[OperatorClient, dict[str, Records]]:
        """Start every party. Returns the operator's client, and the rows of each owner's table."""
        progress("Starting the computation party", 0)
        study = Study(STUDY, self.inputs.schema, self.options.asked)
        compute = ComputeHome.create(self.homes / "compute", study, listen="127.0.0.1:0")
        study.schema.save(self.homes / "schema.toml")
        serve = "compute", "serve", f"--home={compute.folder}", "--with-parent"
        self.processes.start("compute", *serve)
        operator = OperatorClient(compute.operator())
        while not _answers(operator):
            self.processes.check()

        def admit(name: str, role: Role) -> str:
            return join(members.invite(compute, name, role), self.homes / name).name

        progress("The owners are reading their records", 0.03)
        admit("analyst", Role.RESULTS)
        owned = {
            admit(name, Role.INPUT): self._start_owner(name, number)
            for number, name in enumerate(self.inputs.owners)
        }
        self._await_owners(operator)
        for name in self.labellers:
            progress("The labellers are submitting their sets", 0.08)
            self._label(admit(name, Role.LABELLER))
        return operator, owned

    @cached_property
    def _policy(self) -> str:
        """The policy that every owner is given."""
        federation = self.options.training.federation
        policy = tomlkit.parse(Policy.template())
        policy.update(
            approval="auto", min_k=self.options.asked.k, presets=[str(self.options.asked.preset)]
        )
        checked = self.inputs.schema.with_outcomes().names  # by the simulation
        policy.update(accept_misfits=checked)
        policy.update(record_epsilon="none", refuse_svm=False)
        policy.update(Policy.settings_for(self.labelling.terms))
        policy.update(pseudonyms=self.labelling.labellers > 0)
        cost = self.options.guarantee
        if cost:
            policy.update(record_epsilon=cost.epsilon, delta=cost.delta)
        if federation:
            policy.update(federated=True, presets=[], federated_rows="exact")
            policy.update(plain_updates=not federation.secure)
        if self.options.training.is_regression:
            policy.update(regression=True)
        elif self.options.validates:
            policy.update(plain_updates=bool(federation))
        if cost and self.options.questions:
            policy.update(record_epsilon=cap_with_answers(cost, self.options.questions))
        if self.plan:
            policy.update(policy_for(self.plan))
        if self.inputs.test:
            policy.update(holdout_share=0.0)
        return tomlkit.dumps(policy)

    def _start_owner(self, name: str, number: int) -> Records:
        home = self.homes / name
        write_atomically(home / POLICY_FILE, self._policy, private=True)
        table = (home / TABLE_FILE).resolve()
        owned = self.labelling.as_owned(self.inputs.owners[name], self._randomness(name))
        write_table(table, owned, self.inputs.schema)
        options = [f"--home={home}", "--with-parent"]
        if owned.ids is not None:
            options.append(f"--id-column={ID_COLUMN}")
        if owned.people is not None:
            options.append(f"--person-column={PERSON_COLUMN}")
        else:
            options.append("--one-row-per-person")
        if (seed := self.options.seed) is not None:
            options.append(f"--seed={1000 * seed + number}")
        self.processes.start(name, "input", "serve", table, *options)
        return owned

    def _await_owners(self, operator: OperatorClient) -> None:
        while True:
            self.processes.check()
            owners = [party for party in operator.status().parties if party.role == Role.INPUT]
            if all(party.state in _SETTLED for party in owners):
                break
            time.sleep(0.2)
        said = {p.name: self.processes.messages(p.name, "WARNING", "ERROR") for p in owners}
        ready = (*_READY, OwnerState.AWAITING_APPROVAL) if self.plan else _READY
        if not any(party.state in ready for party in owners):
            raise InputError(f"No owner could release. {' '.join(said[owners[0].name][-1:])}")
        self.notes.add(
            *(f"{name}: {message}" for name, messages in said.items() for message in messages)
        )

    def _label(self, labeller: str) -> None:
        home = self.homes / labeller
        for owner, records in self.inputs.owners.items():
            key, sets = home / f"{owner}.labelkey", home / f"{owner}.csv"
            share_key(OwnerHome(self.homes / owner), key)
            lots = self._randomness(labeller, owner)
            self.labelling.write_sets(sets, records, self.inputs.schema, lots)
            options = f"--key={key}", f"--id-column={ID_COLUMN}", f"--home={home}"
            self.processes.run(labeller, "labels", "submit", sets, *options)

    def _randomness(self, *subject: str) -> Randomness:
        return Randomness(self.options.seed).about(*subject)


def _answers(operator: OperatorClient) -> bool:
    try:
        operator.status()
    except Unreachable:
        time.sleep(0.1)
        return False
    return True
