"""An owner's part in a pooled regression: its limits, its entry in the ledger, and its rows."""

from dataclasses import replace

import numpy as np

from inpp.federated.plan import RunPlan
from inpp.federated.regression.cohorts import exposed_by
from inpp.parties.input.approval.fit import check_fit, leaving_misfits
from inpp.parties.input.disclosing import rows_for_federation
from inpp.parties.input.home import OwnerHome
from inpp.privacy.ledger.entries import RegressionEntry
from inpp.privacy.ledger.matching import MatchedTable
from inpp.privacy.noise.people import PeopleKeys
from inpp.privacy.policy import Policy, Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import plural, quoted
from inpp.tables import Boxes, Records
from inpp.tables.reading import bind
from inpp.tables.sets import rank_among_equals


def admit(home: OwnerHome, study: Study, plan: RunPlan, seed: int | None) -> str:
    """Raises `Refusal`. Returns the run in words, for the ledger. It is not yet counted."""
    _check_policy(home.policy)
    rows_for_federation(home, study, seed)  # enters new rows, so that `erase` finds them
    with home.lock:
        rows, _ = _read(home, study, plan)
    sent = "masked, in secure sums" if plan.secure else "unmasked"
    return (
        f"a pooled regression on {plural(len(rows), 'exact row')}. Counts by class and category, "
        f"means, gradients and Hessians leave {sent}."
    )


def disclose(home: OwnerHome, study: Study, plan: RunPlan) -> Records:
    """Count the run, unless it has been, and give its rows. Its clients are settled by now."""
    assert plan.regression
    with home.lock:
        rows, people = _read(home, study, plan)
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
    return rows


def _check_policy(policy: Policy) -> None:
    needs = {
        "`pooled_regression = true`": policy.pooled_regression,
        '`federated_rows = "exact"`': policy.federated_rows == "exact",
        '`labels = "exact"`': not policy.terms.hidden,
    }
    if lacks := [setting for setting, is_set in needs.items() if not is_set]:
        raise Refusal(f"A pooled regression needs {' and '.join(lacks)} in the owner's policy.")


def _read(home: OwnerHome, study: Study, plan: RunPlan) -> tuple[Records, np.ndarray]:
    """The rows, if the ledger allows an answer about them, and a digest of each person's."""
    _check_policy(policy := home.policy)
    rows, people = _exact_rows(home, study, policy)
    k, earlier = max(policy.min_k, study.encoding.k), home.ledger.entries(RegressionEntry)
    if len(people) < k:
        raise Refusal(f"The owner has fewer than {k} people with a label.")
    if len(earlier) >= policy.max_regressions and all(each.run != plan.run for each in earlier):
        allowed = plural(policy.max_regressions, "regression")
        raise Refusal(f"The owner's `max_regressions` allows {allowed}, and none is left.")
    for entry in earlier:
        before = np.frombuffer(home.ledger.attachment(entry), people.dtype)
        # An edited person is in both differences, so the larger is the fewest that there can be.
        differ = max(len(np.setdiff1d(before, people)), len(np.setdiff1d(people, before)))
        if differ and entry.run == plan.run:
            raise Refusal("The owner's rows have changed since this run began. Start a new one.")
        if 0 < differ < k:
            raise Refusal(
                f"The owner's rows differ from those of an earlier regression by fewer than {k} "
                "people, whom the two would give away. Ask again when more have changed."
            )
    return rows, people


def _exact_rows(home: OwnerHome, study: Study, policy: Policy) -> tuple[Records, np.ndarray]:
    """Every labelled row that is not erased: held out or not, and not clipped to the schema."""
    source, cohorts = home.source, home.cohorts()
    own = MatchedTable.schema_for(study.schema, cohorts)
    table = home.read_table([*own.names, own.label])
    exact = bind(table, own, source.reading, keep_unlabelled=policy.keeps_unlabelled, clip=False)
    domain = own.domain()
    clipped = Boxes(*(end.clip(domain.lo, domain.hi) for end in (exact.boxes.lo, exact.boxes.hi)))
    matched = home.match(replace(exact, boxes=clipped), own, cohorts, policy)
    rows = exact[~matched.rows_of(home.standing(cohorts).erased_rows)].labelled()

    # By content alone, so that new ids do not pass for new people.
    contents = PeopleKeys.of(rows, own, home.ledger.derive("regressions")).contents
    digests = np.zeros(rows.count_people(), "<u8")
    np.add.at(digests, rows.person_numbers(), contents.view("<u8")[::2])
    digests += rank_among_equals(digests).astype("<u8")
    boxes = own.select(rows.boxes, study.schema)
    safeguards = home.safeguards(policy, own, table.names)
    check_fit(leaving_misfits(exact, study.schema, safeguards.never_release, policy))
    return replace(rows, boxes=safeguards.hide(boxes, study.schema)), np.sort(digests)
