"""The kind of run that pools a regression: its limits, its entry in the ledger, and its rows."""

import logging
from collections.abc import Sequence
from functools import cached_property

from inpp.disclosures.kind import Asked, Quota
from inpp.disclosures.runs.owner.consent import RunProposal, run_kind
from inpp.disclosures.runs.owner.regression_rows import Part, read_part
from inpp.disclosures.runs.owner.rows import draft_rows
from inpp.federated.plan import ALLOWING_REGRESSION, RunPlan
from inpp.federated.regression.differencing import exposed_by
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Approval, Entry, RegressionEntry
from inpp.privacy.policy import Policy, Refusal
from inpp.storage.errors import plural, quoted

log = logging.getLogger(__name__)


class Regression(RunProposal):
    """Joining a regression. It is not yet counted, since its clients are not settled."""

    def __init__(self, home: OwnerHome, asked: Asked[RunPlan]) -> None:
        check_policy(home.policy)
        super().__init__(home, asked)
        # A refusal can tell of the rows. With a cap or a filter, none is sent before a yes.
        is_delicate = home.policy.is_capped or asked.terms.scope
        if asked.by_steward or self.is_approved or not is_delicate:
            _ = self.part

    @cached_property
    def part(self) -> Part:
        return read_part(self._home, self._plan)

    def objections(self) -> list[str]:
        if not self._home.policy.is_capped:
            return []
        return ["A regression has no noise, so it is outside the guarantee of `record_epsilon`."]

    def _warnings(self) -> Sequence[str]:
        if not self._home.policy.is_capped:
            return ()
        return [
            "This is outside your guarantee of differential privacy. The sums have no noise, and "
            "the budget neither counts nor limits them. They can reveal the one holder of a rare "
            "category. Your status, your ledger and the study's cards will say that they were sent."
        ]

    def summary(self) -> str:
        sent = "masked, in secure sums" if self._plan.secure else "unmasked"
        summary = (
            f"a pooled regression on {plural(len(self.part.rows), 'exact row')}. Counts by class "
            f"and category, means, gradients and Hessians are sent {sent}. To validate the "
            "model, its sites may be shown the Hessian of all of them together."
        )
        if self._plan.schema_in(self._home.study.schema).time:
            summary += (
                " The events and the people at risk between the schema's times are sent and shown "
                "in the same way. No sum holds an exact time."
            )
        assert self._plan.regression
        terms = self._plan.regression.formula.describe()
        return " ".join([summary, *self._particulars(), *terms, *self.part.remarks])

    def _begun_since(self, number: int) -> set[str]:
        counted = {each.run for each in self._home.sent(RegressionEntry) if each.number > number}
        return counted - {self._plan.run}

    def _preparations(self) -> Sequence[Entry]:
        """Enter any new rows, so that `erase` finds them."""
        draft, _ = draft_rows(self._home, self._home.study, self._seed)
        return self._home.batch_entry(draft)


class FirstSum(Regression):
    """Counting the regression, when its first sum is asked for."""

    def recorded(self) -> RegressionEntry | None:
        earlier = self._home.sent(RegressionEntry)
        return next((entry for entry in earlier if entry.run == self._plan.run), None)

    def commit(self, approval: Approval) -> list[Entry]:
        home, plan = self._home, self._plan
        assert plan.regression
        cohorts = [*(each.clients for each in home.sent(RegressionEntry)), plan.regression.clients]
        if not home.policy.plain_updates and (exposed := exposed_by(cohorts)):
            raise Refusal(
                "With the regressions that the owner was in before, this one would give away the "
                f"sums of {quoted(exposed)}. Use --client for the same owners as before."
            )
        for remark in self.part.remarks:
            log.warning("Job %d: %s", plan.job, remark)
        entry = RegressionEntry(
            job=plan.job,
            run=plan.run,
            clients=plan.regression.clients,
            people=self.part.rows.count_people(),
            file=home.ledger.attach(self.part.summed.to_bytes()),
            by_row=bool(plan.scope),
            outcome=plan.scope.outcome,
        )
        return [entry]


def _begun(home: OwnerHome) -> set[str]:
    return {entry.run for entry in home.ledger.entries(RegressionEntry)}


def check_policy(policy: Policy) -> None:
    if policy.terms.hidden:
        raise Refusal(
            "The owner's policy hides `labels`, and a pooled regression reads exact ones.",
            code="hidden-labels",
        )
    if not policy.allows_regression:
        raise Refusal(
            "The owner's policy allows no pooled regressions, which have no differential privacy. "
            + ALLOWING_REGRESSION,
            code="policy",
        )


_QUOTA = Quota(
    "max_regressions",
    ("regression", "regressions"),
    _begun,
    lambda home: home.policy.allows_regression,
)

REGRESSION = run_kind("a pooled regression", Regression, setting="", quota=_QUOTA)
FIRST_SUM = run_kind("a pooled regression", FirstSum, setting="", quota=_QUOTA)
