"""The rows on which an owner's node trains a network without noise."""

from dataclasses import replace

import numpy as np

from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.privacy.drafting import Draft, draft_release
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.policy import Policy, Refusal
from inpp.privacy.randomness import Randomness
from inpp.protocol.messages import Study
from inpp.tables import Encoding, Preset, Records


def rows_for_federation(home: OwnerHome, study: Study, seed: int | None = None) -> Records:
    """Fix the groups of any new rows, as joining a run does, and give the rows to train on."""
    with home.lock:
        draft, rows = draft_rows(home, study, seed)
        if draft.cohort:
            home.record(*home.batch_entry(draft))
    return rows


def draft_rows(home: OwnerHome, study: Study, seed: int | None = None) -> tuple[Draft, Records]:
    """Give the rows that a node may train on, once their draft is recorded. Raises `Refusal`.

    New rows are grouped and drawn for just as for a release, so that every later run and release
    uses the same boxes and the same one draw of each label.
    """
    with home.lock:
        policy, cohorts, schema = home.policy, home.cohorts(), study.schema
        if objection := policy.terms.objection_in(schema):
            raise Refusal(f"The owner's policy hides `labels`, and {objection}.")
        matched, safeguards = home.read_matched(schema, policy, cohorts)
        check_fit(leaving_misfits(matched.records, schema, safeguards.never_release, policy))
        draft = draft_release(
            matched,
            schema,
            cohorts[0].encoding if cohorts else _first_encoding(policy, study),
            safeguards,
            terms=policy.terms,
            holdout_share=policy.holdout_share,
            answered=home.exact_answers(),
            randomness=Randomness(None if seed is None else f"{seed} {len(cohorts)}".encode()),
        )
        if draft.cohort:
            cohorts = [*cohorts, draft.cohort]
            matched = home.rematch(matched, cohorts)
        standing = home.standing(cohorts)

    changes, own = Changes.of(matched), matched.in_terms_of(schema)
    own = replace(own, boxes=safeguards.hide(own.boxes, schema))
    is_released, is_erased = matched.families.of_rows >= 0, standing.erased_rows
    if policy.federated_rows == "exact" and not policy.terms.hidden:
        return draft, own[~(matched.is_held_out | matched.rows_of(is_erased))]

    batches = (cohort.in_terms_of(schema, safeguards) for cohort in cohorts)
    boxed = Records.concatenate([batch.records(policy.max_q) for batch in batches])
    if policy.federated_rows == "intervals":
        unfit = matched.families.rows_of(standing.erased_families | changes.unfit(policy.max_q))
        people = changes.people[is_released].astype(bytes) if own.people is not None else None
        return draft, replace(boxed, people=people)[~unfit[is_released]]
    rows = np.where(is_erased | changes.gone, -1, matched.found)[is_released]
    return draft, replace(own[rows[rows >= 0]], labels=boxed.labels[np.flatnonzero(rows >= 0)])


def departures(home: OwnerHome) -> list[int]:
    """Give the recorded rows that are gone from the table or erased, on which no run may go on."""
    if not (cohorts := home.cohorts()):
        return []
    gone = home.read_changes(cohorts)[0].gone
    return np.flatnonzero(gone | home.standing(cohorts).erased_rows).tolist()


def _first_encoding(policy: Policy, study: Study) -> Encoding:
    """Give the study's, if the owner could release under it, or else groups that it allows."""
    asked = study.encoding
    if asked.mechanism.payload == "tallies" or policy.objections(asked, study.schema):
        return Encoding.of(Preset.BALANCED, k=max(policy.min_k, asked.k))
    return asked
