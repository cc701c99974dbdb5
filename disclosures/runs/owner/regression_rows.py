"""The exact rows that an owner sums in a regression, within its scope and the ledger's limits."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inpp.federated.plan import RunPlan
from inpp.federated.regression import plausible
from inpp.federated.regression.differencing import Summed, choose_rows, digest_rows
from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.outcomes import with_outcomes
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import RegressionEntry
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.noise.people import PeopleKeys
from inpp.privacy.policy import Refusal
from inpp.storage.errors import plural
from inpp.tables import Boxes, Records
from inpp.tables.reading import bind
from inpp.tables.spelling import Vocabulary


class Part(NamedTuple):
    """The rows of a run, what the ledger keeps of them, and what only the steward is told."""

    rows: Records
    summed: Summed
    remarks: list[str]


def read_part(home: OwnerHome, plan: RunPlan) -> Part:
    """Choose the rows about which the ledger allows an answer."""
    assert plan.regression
    policy, study, scope = home.policy, home.study, plan.scope
    schema, k = plan.schema_in(study.schema), max(policy.min_k, study.encoding.k)
    rows, contents = _exact_rows(home)
    wide, layout = with_outcomes(home, rows, scope.columns)
    in_scope, rows = scope.holds(wide.boxes, layout), scope.relabel(wide, layout, schema)
    people, digests = digest_rows(contents, rows.person_numbers())
    wanted = len(np.unique(people[in_scope]))
    if wanted < k:
        whom = "in this analysis" if scope else "with a label"
        raise Refusal(f"The owner has fewer than {k} people {whom}.", code="too-few-people")
    table = Summed(people, digests, rows.labels.codes.astype("<u8"), outcome=scope.outcome)
    is_chosen, summed = _choose(home, plan, table, in_scope, k)
    rows = rows[is_chosen]

    leave_out = plan.regression.leave_out
    accepted = filter(
        Vocabulary(policy.accept_misfits, headers=True).matches, [*schema.names, schema.label]
    )
    plausible.check_outliers(schema, rows, {*leave_out, *accepted})
    remarks = list(plausible.describe_extremes(schema, rows.boxes, leave_out))
    if left_out := wanted - rows.count_people():
        remarks.append(
            f"Left out {plural(left_out, 'person', 'people')} of the table, so that no difference "
            f"from earlier regressions covers fewer than {k}."
        )
    return Part(rows, summed, remarks)


def _choose(
    home: OwnerHome, plan: RunPlan, table: Summed, in_scope: np.ndarray, k: int
) -> tuple[np.ndarray, Summed]:
    """Give the rows with which the run began, or else as many as the earlier regressions allow."""
    earlier = {
        entry.run: Summed.from_bytes(
            home.ledger.attachment(entry), by_row=entry.by_row, outcome=entry.outcome
        )
        for entry in home.ledger.entries(RegressionEntry)
    }
    if begun := earlier.get(plan.run):
        rows = begun.rows_in(table, in_scope)
        if rows is None:
            raise Refusal(
                "The owner's rows have changed since this run began. Fit the regression again.",
                code="rows-changed",
            )
        return rows, begun
    rows, summed = choose_rows(table, in_scope, [*earlier.values()], k)
    people = np.unique(summed.people)
    if len(people) < k:
        raise Refusal(
            f"The owner has too few people to differ by {k} from its earlier regressions, which "
            "would otherwise give some away. Ask again when it has more.",
            code="too-few-people",
        )
    return rows, summed if plan.scope else Summed(people)


def _exact_rows(home: OwnerHome) -> tuple[Records, np.ndarray]:
    """Read every labelled row that is not erased, held out or not, and digest each."""
    policy, study, source, cohorts = home.policy, home.study, home.source, home.cohorts()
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
    boxes = own.select(rows.boxes, study.schema)
    safeguards = home.safeguards(policy, own, table.names)
    check_fit(leaving_misfits(exact, study.schema, safeguards.never_release, policy))
    hidden = replace(rows, boxes=safeguards.hide(boxes, study.schema))
    contents = keys.contents.view("<u8")[::2]
    if observed := rows.observed:  # whose label sets are only ranges
        values = plausible.measured_values(study.schema, rows)
        contents = _with_outcomes(contents, np.where(observed.is_censored, -1 - values, values))
    return hidden, contents


def _with_outcomes(contents: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Digest each row's keyed content together with its exact outcome."""
    pairs = np.column_stack([contents, (outcomes + 0.0).astype("<f8").view("<u8")])
    return np.frombuffer(b"".join(hashlib.sha256(pair).digest()[:8] for pair in pairs), "<u8")
