"""An owner's part in a private run: what it asks of the policy, what it pays, and its rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from inpp.federated.plan import RunPlan
from inpp.federated.private.noising import draws_file
from inpp.federated.private.sums import PrivateRows
from inpp.home import charges
from inpp.home.misfits import check_fit
from inpp.home.owner import OwnerHome
from inpp.home.population import Counted, read_population
from inpp.privacy.keyed_sets import draw_keyed
from inpp.privacy.noise.budget import run_question
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.policy import Refusal
from inpp.storage.errors import plural
from inpp.tables import Schema


def admit(home: OwnerHome, schema: Schema, plan: RunPlan, folder: Path) -> str:
    """Raises a `Refusal` that speaks of settings alone. Returns the run in words, for the ledger.

    Nothing is charged yet, since too few others may take part.
    """
    terms = plan.private
    assert terms
    with home.lock:
        counted = _read(home, schema, plan)
        if not _paid_for(home, plan):
            charges.check(home, counted, rho_of(terms.guarantee))
        elif not draws_file(folder, plan).exists():
            raise Refusal(
                "The owner has lost its record of this run's draws of noise, so it can make no "
                "more. Start a new run."
            )
    return (
        f"{plural(plan.rounds, 'round')} of a private {terms.learner} model, at {terms.guarantee}. "
        f"Only noisy sums leave, masked, and opened over {terms.least_clients} clients or more. "
        "It is charged before the first."
    )


def pay(
    home: OwnerHome, tell: Callable[[], None], schema: Schema, plan: RunPlan, *, seeded: bool
) -> PrivateRows:
    """Charge the whole run, unless it has been, and give the rows of the people who paid.

    The study hears of the charge before any sum leaves, so no card can be signed without it.
    """
    terms = plan.private
    assert terms
    with home.lock:
        counted, purpose = _read(home, schema, plan), f"the federated run of job {plan.job}"
        if not _paid_for(home, plan):
            rho = rho_of(terms.guarantee)
            charges.charge(home, counted, run_question(plan.run), rho, purpose, seeded=seeded)
        tell()
    secret = home.ledger.derive("label sets of private runs")
    labels = draw_keyed(home.policy.terms, counted.records, counted.keys, secret)
    return PrivateRows.of(schema, replace(counted.records, labels=labels))


def _paid_for(home: OwnerHome, plan: RunPlan) -> tuple[int, ...]:
    """The batches that were last charged for this run."""
    paid = charges.paid_for(home, run_question(plan.run))
    return paid.batches if paid else ()


def _read(home: OwnerHome, schema: Schema, plan: RunPlan) -> Counted:
    """A node that starts again keeps to the batches that paid."""
    policy = home.policy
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
    if objection := policy.terms.objection(len(schema.classes)):
        raise Refusal(f"The owner's policy hides `labels`, and {objection}.")
    population, paid = read_population(home, schema), _paid_for(home, plan)
    check_fit(population.misfits)
    return population.of_batches(paid) if paid else population.of_all()
