"""Whether an owner takes part in a run. Either answer is in its ledger before it is given."""

from inpp.disclosures.runs.owner import private, regression
from inpp.disclosures.runs.owner.rows import rows_for_federation
from inpp.federated.plan import RunPlan
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.daemon.node import FOLDER
from inpp.privacy.ledger.entries import RunEntry
from inpp.privacy.policy import Policy, Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import plural
from inpp.tables import Records


def accept(
    home: OwnerHome, study: Study, plan: RunPlan, seed: int | None = None
) -> tuple[Records | None, Policy]:
    """The rows to train on, and the policy that chose them. Raises `Refusal`.

    The node of a private run or a regression reads its own rows, as it records what they cost.
    """
    policy = home.policy
    if not policy.federated:
        raise Refusal("The owner's policy does not set `federated = true`.")
    declines.check_runs(home)
    home.check_schema()
    if policy.is_capped and not plan.private:
        raise Refusal(
            "The owner's policy sets `record_epsilon`, so it takes part only in private runs: "
            "use --mode federated, without --no-noise. Its steward can allow others with "
            '`record_epsilon = "none"`, which gives up differential privacy.'
        )
    if home.has_withdrawn:
        raise Refusal("The owner has withdrawn from the study.")
    if not (plan.secure or policy.plain_updates):
        raise Refusal(
            "The run would show the server each update, and the owner's policy does not set "
            "`plain_updates = true`. Use secure aggregation."
        )
    if plan.schema_hash != study.schema.hash:
        raise Refusal("The run is not on the study's schema.")
    if any(
        entry.run == plan.run and entry.plan and RunPlan.from_fields(entry.plan) != plan
        for entry in home.ledger.entries(RunEntry)
    ):
        raise Refusal("The run's plan is not the one that the owner accepted for it.")

    rows = None
    if plan.private:
        summary = private.admit(home, study.schema, plan, home.folder / FOLDER)
    elif plan.regression:
        summary = regression.admit(home, study, plan, seed)
    else:
        rows = rows_for_federation(home, study, seed)
        summary = _admit(rows, plan, policy)
    summary = f"Job {plan.job}: {summary}"
    _record(home, RunEntry(job=plan.job, run=plan.run, summary=summary, plan=plan.to_fields()))
    return rows, policy


def _admit(rows: Records, plan: RunPlan, policy: Policy) -> str:
    if not len(rows):
        raise Refusal("The owner's policy leaves it no rows to train on.")
    if plan.loss == "unbiased" and rows.labels.epsilons.any():
        raise Refusal(
            "The owner's label sets are randomised, which would bias the unbiased loss. "
            "Use --loss log."
        )
    kind = "exact row" if policy.federated_rows == "exact" else "interval row"
    sent = "masked, in secure sums" if plan.secure else "unmasked"
    return (
        f"{plural(plan.rounds, 'round')} of the {plan.loss} loss on "
        f"{plural(len(rows), kind)}. Counts by set size and updates leave {sent}."
    )


def record_refusal(home: OwnerHome, plan: RunPlan | None, session: str, reason: str) -> bool:
    """False if the ledger has it already. A plan that cannot be read goes by its session."""
    job, run = (plan.job, plan.run) if plan else (None, session[:32])
    summary = f"{f'Job {job}' if plan else 'A run'}: declined. {reason}"
    return _record(home, RunEntry(job=job, run=run, summary=summary, declined=reason))


def _record(home: OwnerHome, answer: RunEntry) -> bool:
    earlier = [each.summary for each in home.sent(RunEntry) if each.run == answer.run]
    if is_new := earlier[-1:] != [answer.summary]:
        home.record(answer)
    return is_new
