"""The kind of run that pools a regression: its limits, its entry in the ledger, and its rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inpp.disclosures.kind import Asked, Quota
from inpp.disclosures.runs.owner.consent import RunProposal, run_kind
from inpp.disclosures.runs.owner.rows import draft_rows
from inpp.federated.plan import RunPlan
from inpp.federated.regression import plausible
from inpp.federated.regression.differencing import choose_people, exposed_by
from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Approval, Entry, RegressionEntry
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.noise.people import PeopleKeys
from inpp.privacy.policy import Policy, Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import plural, quoted
from inpp.tables import Boxes, Records
from inpp.tables.reading import bind
from inpp.tables.sets import rank_among_equals
from inpp.tables.spelling import Vocabulary

log = logging.getLogger(__name__)


class _Part(NamedTuple):
    """The rows of a run, a digest of each of their people, and what only the steward is told."""

    rows: Records
    people: np.ndarray
    remarks: list[str]


class Regression(RunProposal):
    """Joining a regression. It is not yet counted, since its clients are not settled."""

    def __init__(self, home: OwnerHome, asked: Asked[RunPlan]) -> None:
        super().__init__(home, asked)
        _check_policy(home.policy)
        self.part = _read(home, home.study, asked.terms)

    def summary(self) -> str:
        sent = "masked, in secure sums" if self._plan.secure else "unmasked"
        summary = (
            f"a pooled regression on {plural(len(self.part.rows), 'exact row')}. Counts by class "
            f"and category, means, gradients and Hessians are sent {sent}."
        )
        return " ".join([summary, *self.part.remarks])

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
        home, plan, people = self._home, self._plan, self.part.people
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
            people=len(people),
            file=home.ledger.attach(people.tobytes()),
        )
        return [entry]


def _begun(home: OwnerHome) -> set[str]:
    return {entry.run for entry in home.ledger.entries(RegressionEntry)}


def _check_policy(policy: Policy) -> None:
    needs = {
        "`pooled_regression = true`": policy.pooled_regression,
        '`federated_rows = "exact"`': policy.federated_rows == "exact",
        '`labels = "exact"`': not policy.terms.hidden,
    }
    if lacks := [setting for setting, is_set in needs.items() if not is_set]:
        raise Refusal(f"A pooled regression needs {' and '.join(lacks)} in the owner's policy.")


def _read(home: OwnerHome, study: Study, plan: RunPlan) -> _Part:
    """Choose the rows about which the ledger allows an answer."""
    assert plan.regression
    policy = home.policy
    rows, digests = _exact_rows(home, study, policy)
    k = max(policy.min_k, study.encoding.k)
    if len(digests) < k:
        raise Refusal(f"The owner has fewer than {k} people with a label.")
    people = _people_for(home, plan, digests, k)
    rows = rows[np.isin(digests, people)[rows.person_numbers()]]

    schema, leave_out = study.schema, plan.regression.leave_out
    accepted = filter(Vocabulary(policy.accept_misfits, headers=True).matches, schema.names)
    plausible.check_outliers(schema, rows.boxes, {*leave_out, *accepted})
    remarks = list(plausible.describe_extremes(schema, rows.boxes, leave_out))
    if left_out := len(digests) - len(people):
        remarks.append(
            f"Left out {plural(left_out, 'person', 'people')} of the table, so that no difference "
            f"from earlier regressions covers fewer than {k}."
        )
    return _Part(rows, people, remarks)


def _people_for(home: OwnerHome, plan: RunPlan, digests: np.ndarray, k: int) -> np.ndarray:
    """Give those with whom the run began, or else as many as the earlier regressions allow."""
    entries = home.ledger.entries(RegressionEntry)
    earlier = [np.frombuffer(home.ledger.attachment(entry), digests.dtype) for entry in entries]
    for entry, people in zip(entries, earlier, strict=True):
        if entry.run == plan.run:
            if not np.isin(people, digests).all():
                raise Refusal(
                    "The owner's rows have changed since this run began. Start a new one."
                )
            return people
    people = choose_people(digests, earlier, k)
    if len(people) < k:
        raise Refusal(
            f"The owner has too few people to differ by {k} from its earlier regressions, which "
            "would otherwise give some away. Ask again when it has more."
        )
    return people


def _exact_rows(home: OwnerHome, study: Study, policy: Policy) -> tuple[Records, np.ndarray]:
    """Read every labelled row that is not erased, held out or not, and digest each person's."""
    source, cohorts = home.source, home.cohorts()
    own = MatchedTable.schema_for(study.schema, cohorts)
    table = home.read_table(own)
    exact = bind(table, own, source.reading, keep_unlabelled=policy.keeps_unlabelled, clip=False)
    domain = own.domain()
    clipped = Boxes(*(end.clip(domain.lo, domain.hi) for end in (exact.boxes.lo, exact.boxes.hi)))
    matched = home.match(replace(exact, boxes=clipped), own, cohorts, policy)
    rows = exact[~matched.rows_of(home.standing(cohorts).erased_rows)].labelled()

    # By content alone, so that new ids do not pass for new people. And as the sums take it, since
    # two fits that clip one value differently would give its holder away.
    summed = plausible.clip_to(plausible.plausible_ranges(study.schema), own, rows.boxes)
    keys = PeopleKeys.of(replace(rows, boxes=summed), own, home.ledger.derive("regressions"))
    digests = np.zeros(rows.count_people(), "<u8")
    np.add.at(digests, rows.person_numbers(), keys.contents.view("<u8")[::2])
    digests += rank_among_equals(digests).astype("<u8")
    boxes = own.select(rows.boxes, study.schema)
    safeguards = home.safeguards(policy, own, table.names)
    check_fit(leaving_misfits(exact, study.schema, safeguards.never_release, policy))
    return replace(rows, boxes=safeguards.hide(boxes, study.schema)), digests


_QUOTA = Quota(
    "max_regressions",
    ("regression", "regressions"),
    _begun,
    lambda home: home.policy.pooled_regression,
)

REGRESSION = run_kind("a pooled regression", Regression, _QUOTA)
FIRST_SUM = run_kind("a pooled regression", FirstSum, _QUOTA)
