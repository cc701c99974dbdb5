"""An owner's part in a pooled regression: its limits, its entry in the ledger, and its rows."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inpp.disclosures.runs.owner.rows import rows_for_federation
from inpp.federated.plan import RunPlan
from inpp.federated.regression import plausible
from inpp.federated.regression.cohorts import exposed_by
from inpp.federated.regression.people import choose_people
from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import RegressionEntry
from inpp.privacy.ledger.matching import MatchedTable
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


def admit(home: OwnerHome, study: Study, plan: RunPlan, seed: int | None) -> str:
    """Raises `Refusal`. Returns the run in words, for the ledger. It is not yet counted."""
    _check_policy(home.policy)
    rows_for_federation(home, study, seed)  # enters new rows, so that `erase` finds them
    with home.lock:
        part = _read(home, study, plan)
    sent = "masked, in secure sums" if plan.secure else "unmasked"
    summary = (
        f"a pooled regression on {plural(len(part.rows), 'exact row')}. Counts by class and "
        f"category, means, gradients and Hessians leave {sent}."
    )
    return " ".join([summary, *part.remarks])


def disclose(home: OwnerHome, study: Study, plan: RunPlan) -> Records:
    """Count the run, unless it has been, and give its rows. Its clients are settled by now."""
    assert plan.regression
    with home.lock:
        rows, people, remarks = _read(home, study, plan)
        earlier = home.sent(RegressionEntry)
        if any(entry.run == plan.run for entry in earlier):
            return rows
        cohorts = [*(entry.clients for entry in earlier), plan.regression.clients]
        if not home.policy.plain_updates and (exposed := exposed_by(cohorts)):
            raise Refusal(
                "With the regressions that the owner was in before, this one would give away the "
                f"sums of {quoted(exposed)}. Use --client for the same owners as before."
            )
        entry = RegressionEntry(
            job=plan.job,
            run=plan.run,
            clients=plan.regression.clients,
            people=len(people),
            file=home.ledger.attach(people.tobytes()),
        )
        home.record(entry)
    for remark in remarks:
        log.warning("Job %d: %s", plan.job, remark)
    return rows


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
    _check_policy(policy := home.policy)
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
    entries, most = home.ledger.entries(RegressionEntry), home.policy.max_regressions
    earlier = [np.frombuffer(home.ledger.attachment(entry), digests.dtype) for entry in entries]
    for entry, people in zip(entries, earlier, strict=True):
        if entry.run == plan.run:
            if not np.isin(people, digests).all():
                raise Refusal(
                    "The owner's rows have changed since this run began. Start a new one."
                )
            return people
    if len(entries) >= most:
        allowed = plural(most, "regression")
        raise Refusal(f"The owner's `max_regressions` allows {allowed}, and none is left.")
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
