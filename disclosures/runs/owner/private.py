"""The kind of run that adds noise: what it asks of the policy, what it pays, and its rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from inpp.disclosures.kind import Asked, Cost
from inpp.disclosures.runs.owner.consent import RunProposal, run_kind
from inpp.federated.plan import RunPlan
from inpp.federated.private.noise import draws_file
from inpp.federated.private.sums import PrivateRows
from inpp.home import charges
from inpp.home.misfits import check_fit
from inpp.home.outcomes import with_outcomes
from inpp.home.owner import OwnerHome
from inpp.home.population import Counted, read_population
from inpp.privacy.label_sets import draw_keyed
from inpp.privacy.ledger.entries import Approval, ChargeEntry, Entry, RunEntry
from inpp.privacy.noise.budget import run_question
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.policy import Policy, Refusal
from inpp.storage.errors import plural
from inpp.tables import Schema
from inpp.tables.records import Misfit


class PrivateRun(RunProposal):
    """Joining a private run. Nothing is charged yet, since too few others may take part."""

    def __init__(self, home: OwnerHome, asked: Asked[RunPlan]) -> None:
        super().__init__(home, asked)
        assert asked.terms.private
        self._terms, self._schema = asked.terms.private, home.study.schema
        _check_policy(home.policy, self._schema)
        self._paid = charges.paid_for(home, run_question(self._plan.run))

    @property
    def cost(self) -> Cost | None:
        return None if self._paid else Cost(rho_of(self._terms.guarantee), self._terms.delta)

    def summary(self) -> str:
        terms = self._terms
        summary = (
            f"{plural(self._plan.rounds, 'round')} of a private {terms.learner} model, at "
            f"{terms.guarantee}. Only noisy sums are sent, masked, and opened over "
            f"{terms.least_clients} clients or more. It is charged before the first."
        )
        return " ".join([summary, *self._particulars()])

    def _begun_since(self, number: int) -> set[str]:
        charged = {each.question for each in self._home.sent(ChargeEntry) if each.number > number}
        others = {each.run for each in self._home.sent(RunEntry)} - {self._plan.run}
        return {run for run in others if run_question(run) in charged}

    def _misfits(self) -> Sequence[Misfit]:
        return self._counted.misfits

    def _preparations(self) -> Sequence[Entry]:
        check_fit(self._counted.misfits)
        with_outcomes(self._home, self._counted.records, self._plan.scope.columns)  # must fit too
        if self._paid and not draws_file(self._home.run_folder, self._plan).exists():
            raise Refusal(
                "The owner has lost its record of this run's draws of noise, so it can make no "
                "more. Start a new run."
            )
        return ()

    @cached_property
    def _counted(self) -> Counted:
        """A node that starts again keeps to the batches that paid."""
        population = read_population(self._home, self._schema)
        return population.of_batches(self._paid.batches) if self._paid else population.of_all()


class Payment(PrivateRun):
    """Paying for the whole run, when its first sum is asked for."""

    def recorded(self) -> ChargeEntry | None:
        return self._paid

    def commit(self, approval: Approval) -> list[Entry]:
        plan, rho = self._plan, rho_of(self._terms.guarantee)
        question, purpose = run_question(plan.run), f"the federated run of job {plan.job}"
        seeded = self._seed is not None
        payment = charges.charge(self._home, self._counted, question, rho, purpose, seeded=seeded)
        return [*payment.entries]

    def paid_rows(self) -> PrivateRows:
        """Give the rows in scope. Everyone pays, since who is in scope is a fact of the rows."""
        counted, secret = self._counted, self._home.ledger.derive("label sets of private runs")
        check_fit(counted.misfits)
        labels = draw_keyed(self._home.policy.terms, counted.records, counted.keys, secret)
        scope, schema = self._plan.scope, self._plan.schema_in(self._schema)
        rows = with_outcomes(self._home, replace(counted.records, labels=labels), scope.columns)
        return PrivateRows.of(schema, scope.apply(*rows, schema))


def _check_policy(policy: Policy, schema: Schema) -> None:
    if not (policy.is_capped or policy.federated_rows == "exact"):
        raise Refusal(
            "A private run reads exact rows, and the owner's policy sets neither `record_epsilon` "
            'nor `federated_rows = "exact"`.'
        )
    if policy.terms.hidden and not policy.is_capped:
        raise Refusal(
            "The owner's policy hides `labels` and sets no `record_epsilon`. A private run draws "
            "label sets of its own, and only a cap bounds what they add to those of other runs."
        )
    if objection := policy.terms.objection_in(schema):
        raise Refusal(f"The owner's policy hides `labels`, and {objection}.")


PRIVATE_RUN = run_kind("a private federated run", PrivateRun)
PAYMENT = run_kind("a private federated run", Payment)
