"""What every kind of run shares: the policy's terms, and the steward's consent to one run.

A run may be over before its steward has read of it. So a yes names the run's settings, and holds
for the next run that has them.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from inpp.disclosures import in_short
from inpp.disclosures.kind import Asked, Kind, Proposal, Quota, Review, digest_of
from inpp.disclosures.libraries import require_libraries
from inpp.federated.plan import NO_SCOPE, RunPlan
from inpp.home import declines
from inpp.home.outcomes import check_scope
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Approval, ConsentEntry, Entry, RunEntry, WithdrawalEntry
from inpp.privacy.policy import Refusal
from inpp.rendering.blocks import Document
from inpp.storage.errors import quoted
from inpp.tables import Records
from inpp.tables.records import Misfit

# These follow from who else takes part, which is not known when the steward is asked.
_UNSETTLED = {"run": True, "job": True, "private": {"least_clients"}, "regression": {"clients"}}


class RunProposal(Proposal):
    """Joining a run. Only a run without noise has its `rows` by then: others read theirs later."""

    rows: Records | None = None

    def __init__(self, home: OwnerHome, asked: Asked[RunPlan]) -> None:
        self._home, self._plan, self._seed = home, asked.terms, asked.seed
        _check_terms(home, asked.terms)

    @property
    def digest(self) -> str:
        return terms_of(self._plan)

    @property
    def subject(self) -> str:
        return self._plan.run

    @property
    def is_approved(self) -> bool:
        """Say whether the steward's last yes to these settings is unused, or used by this run."""
        given = [each for each in self._home.sent(ConsentEntry) if each.terms == self.digest]
        withdrawn = max((each.number for each in self._home.sent(WithdrawalEntry)), default=0)
        if not given or given[-1].number < withdrawn:
            return False
        begun = self._begun_since(given[-1].number)
        joined = [RunPlan.from_fields(each.plan) for each in self._home.sent(RunEntry) if each.plan]
        return not any(plan.run in begun and terms_of(plan) == self.digest for plan in joined)

    @abstractmethod
    def _begun_since(self, number: int) -> set[str]:
        """Give the other runs that have begun since an entry of the ledger, and so used a yes."""

    @abstractmethod
    def summary(self) -> str:
        """Put the run in words, for the steward and the ledger."""

    def _particulars(self) -> Iterator[str]:
        """Say in sentences how the run departs from the study's outcome, people and columns."""
        if scope := self._plan.scope:
            yield f"It is about {'' if scope.outcome else 'the rows '}{scope}."
        if self._plan.leave_out:
            yield f"It does without {quoted(self._plan.leave_out, 100)}."

    def _misfits(self) -> Sequence[Misfit]:
        return ()

    def _warnings(self) -> Sequence[str]:
        return ()

    def _preparations(self) -> Sequence[Entry]:
        """Check the table, and give what must be recorded before the owner joins."""
        return ()

    def review(self) -> Review:
        lasts = "Your yes holds for one run with these settings: this one, or else the next."
        blocks = [f"It asks for {self.summary()}", *self._warnings(), lasts]
        return Review(
            Document("What this run gives away", [*blocks]),
            question="Take part?",
            outcome="The daemon joins the run, or the next one with the same settings.",
            misfits=self._misfits(),
            in_short=in_short.of_figures(
                "sums over its patients, in several rounds, to fit a model with the other sites",
                in_short.NOISY if self._plan.private else in_short.EXACT,
            ),
        )

    def commit(self, approval: Approval) -> list[Entry]:
        plan = self._plan
        if approval == "manual":
            return [ConsentEntry(terms=self.digest, summary=self.summary())]
        summary = f"Job {plan.job}: {self.summary()}"
        entry = RunEntry(job=plan.job, run=plan.run, summary=summary, plan=plan.to_fields())
        return [*self._preparations(), entry]


P = TypeVar("P", bound=Proposal)


def run_kind(
    what: str,
    propose: Callable[[OwnerHome, Asked[RunPlan]], P],
    *,
    setting: str = "federated",
    quota: Quota | None = None,
) -> Kind[RunPlan, P]:
    return Kind(
        topic=declines.RUNS,
        noun="federated runs",
        setting=setting,
        quota=quota,
        terms=RunPlan,
        name=lambda plan: (declines.EVERY_RUN, f"{what} (job {plan.job})"),
        propose=propose,
        excuse=_excuse,
        grant=_essentials,
    )


def _essentials(plan: RunPlan) -> object:
    """Give what a study's plan tells a steward of a run."""
    noise = plan.private and str(plan.private.guarantee)
    formula = plan.regression and plan.regression.formula.model_dump(mode="json")
    return [noise, formula, plan.secure, plan.scope.model_dump(mode="json")]


def terms_of(plan: RunPlan) -> str:
    return digest_of(plan.model_dump(mode="json", exclude=_UNSETTLED))  # type: ignore[arg-type]


def _check_terms(home: OwnerHome, plan: RunPlan) -> None:
    policy = home.policy
    if policy.is_capped and not (plan.private or plan.regression):
        raise Refusal(
            "The owner's policy sets `record_epsilon`, so it takes part only in private runs: "
            "use --mode federated, without --no-noise. Its steward can allow others with "
            '`record_epsilon = "none"`, which gives up differential privacy.'
        )
    if not (plan.secure or policy.plain_updates):
        raise Refusal(
            "The run would show the server each update, and the owner's policy does not set "
            "`plain_updates = true`. Use secure aggregation."
        )
    for_training = () if plan.private or plan.regression else ("torch",)
    require_libraries("federated runs", "flwr", "scipy", *for_training)
    if plan.schema_hash != home.study.schema.hash:
        raise Refusal("The run is not on the study's schema.")
    if plan.scope:
        if not (plan.private or plan.regression):
            raise Refusal(NO_SCOPE, code="no-scope")
        check_scope(home, plan.scope)
    for entry in home.ledger.entries(RunEntry):
        if entry.run == plan.run and entry.plan:
            is_same = entry.recipient == home.recipient and RunPlan.from_fields(entry.plan) == plan
            if not is_same:
                raise Refusal("The run's plan is not the one that the owner accepted for it.")


def _excuse(asked: Asked[RunPlan], declined: str, waits: bool) -> RunEntry:
    """Give the answer to an offer. A run cannot wait for a change of mind, so a no is final."""
    job, run = asked.terms.job, asked.terms.run
    if declined:
        summary = f"Job {job}: declined. {declined}"
        return RunEntry(job=job, run=run, summary=summary, declined=declined)
    summary = f"Job {job}: it waits for the steward"
    return RunEntry(job=job, run=run, summary=summary, awaits_approval=True)
