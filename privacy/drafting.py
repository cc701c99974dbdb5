"""Working out the release that a request calls for, from the table and the earlier cohorts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from inpp.privacy.encoders import Safeguards, assemble, encode
from inpp.privacy.holdout import choose_held_out
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.boxes import Families
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.keys import RecordKeys
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.pseudonyms import LabellingKey
from inpp.privacy.randomness import Randomness
from inpp.privacy.remainders import widened
from inpp.storage.errors import InputError, plural
from inpp.storage.values import Value
from inpp.tables import Encoding, Release, Schema
from inpp.tables.answers import Answer


class RowCounts(Value):
    """What became of the table's rows.

    `new` of the `released` rows leave for the first time. `waiting` rows need the owner's word,
    since `vanished` recorded rows are no longer in the table. `vouched` says that it was given.
    `labelled_late` rows have a label now, but were released without one. `later` rows are of
    people who were grouped before, and `left_out` rows were in boxes that no longer leave.
    """

    rows: int
    released: int
    new: int
    held_out: int
    withheld: int
    vanished: int = 0
    waiting: int = 0
    vouched: bool = False
    labelled_late: int = 0
    later: int = 0
    left_out: int = 0

    def sentences(self, k: int) -> list[str]:
        said = []
        if self.withheld:
            said.append(
                f"Withheld {plural(self.withheld, 'record')}: too few of a class to form a group "
                f"of {k}, or too little variety in a sensitive column."
            )
        if self.later:
            said.append(
                f"Kept back {plural(self.later, 'new or changed row')} of people who were grouped "
                "before. A person is grouped only once, since two boxes could be intersected."
            )
        if self.left_out:
            said.append(
                f"Left out {plural(self.left_out, 'row')}, whose boxes were erased, stood for "
                "someone who is no longer in the table, or hold too few people. Such rows are not "
                "grouped again."
            )
        if self.waiting:
            said.append(
                f"{plural(self.waiting, 'new row')} must wait, since "
                f"{plural(self.vanished, 'recorded row')} can no longer be found, and an edited "
                "row looks like one that vanished and one that is new. "
                "So does a row that is now read differently, "
                "as after an upgrade or a new reading option. Only if every one is a record that "
                "has never been released, run `inpp input approve --new-rows`."
            )
        if self.labelled_late:
            said.append(
                f"{plural(self.labelled_late, 'record')} got a label after leaving unlabelled, and "
                "will stay so. Labellers can still add sets, if the policy has `pseudonyms`."
            )
        return said


@dataclass(frozen=True, eq=False)
class Draft:
    """A release that has not been recorded, and the cohort that recording it would add."""

    release: Release
    cohort: Cohort | None
    census: RowCounts


def draft_release(
    matched: MatchedTable,
    study: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    *,
    terms: LabelTerms | None = None,
    key: LabellingKey | None = None,
    holdout_share: float = 0.0,
    vouched: bool = False,
    left_out: Collection[int] = (),
    answered: Sequence[Answer] = (),
    randomness: Randomness | None = None,
) -> Draft:
    """Draft the earlier cohorts as they were, and a new one if there are enough new rows.

    `vouched` is the owner's word that no new row is an edit of a recorded one. With `key`, records
    that have a label set also get a pseudonym. The families `left_out` do not leave. The new
    boxes leave no small remainder of the exact counts that were `answered` before.
    """
    terms, randomness = terms or LabelTerms(), randomness or Randomness()
    for earlier in matched.cohorts:
        earlier.check_terms(terms)
        earlier.check_request(study, encoding)
        earlier.check_safeguards(safeguards)
    recorded = matched.recorded
    offered = RecordKeys.concatenate(earlier.keys for earlier in matched.cohorts)
    fresh = ~matched.keys.among(recorded)
    # Withheld rows get another try only beside new ones, so that asking again changes nothing.
    has_news = not np.isin(matched.keys.content[fresh], offered.content).all()
    vanished, ids_hold = _vanished(recorded, matched.keys)
    is_doubtful = has_news and vanished > 0 and not ids_hold
    must_wait = is_doubtful and not vouched

    cohort = None
    if has_news and not must_wait:
        share = 0.0 if matched.cohorts else holdout_share
        cohort = _new_cohort(
            matched, fresh, encoding, safeguards, terms, share, answered, randomness
        )
    cohorts = [*matched.cohorts, *filter(None, [cohort])]
    if not cohorts:
        units, total = "records", ""
        if matched.records.people is not None:
            people = plural(matched.records.count_people(), "person", "people")
            units, total = "people", f"the person column names {people}, and "
        raise InputError(
            f"Nothing can be released: {total}no class has enough {units} for a group of "
            f"{encoding.k}"
            f"{' that is varied enough' if safeguards.sensitive else ''}. Add rows, or lower k."
        )

    new = int(cohort.batch.released.sum()) if cohort else 0
    waiting = int(fresh.sum()) if must_wait else 0
    held_out, later, dropped = (int(rows.sum()) for rows in unreleased(matched, ~fresh, left_out))
    released = int((~fresh).sum()) - held_out - later - dropped + new
    held_out += len(cohort.held_out) if cohort else 0
    census = RowCounts(
        rows=len(fresh),
        released=released,
        new=new,
        held_out=held_out,
        withheld=len(fresh) - released - held_out - waiting - later - dropped,
        vanished=vanished,
        waiting=waiting,
        vouched=vouched and is_doubtful,
        labelled_late=_labelled_late(matched),
        later=later,
        left_out=dropped,
    )
    batches = [each.in_terms_of(study, safeguards) for each in cohorts]
    pseudonyms = _pseudonyms(matched, cohorts, key) if key else None
    release = Families.of(cohorts).take_out(
        assemble(batches, study, encoding, pseudonyms), left_out
    )
    return Draft(release, cohort, census)


def unreleased(
    matched: MatchedTable, is_known: np.ndarray, left_out: Collection[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mask the rows of known people that are held out, in no box, and in one left out."""
    if not matched.keys.has_people and not left_out:
        return matched.is_held_out, np.zeros_like(is_known), np.zeros_like(is_known)
    rows, family = matched.found, np.full(len(is_known), -1)
    family[rows[rows >= 0]] = matched.families.of_rows[rows >= 0]
    is_held_out = matched.is_held_out & (family < 0)
    is_later = is_known & (family < 0) & ~is_held_out
    return is_held_out, is_later, np.isin(family, [*left_out])


def _labelled_late(matched: MatchedTable) -> int:
    bare = RecordKeys.concatenate(
        cohort.keys[cohort.batch.released & (cohort.batch.labels.sizes == 0)]
        for cohort in matched.cohorts
    )
    rows = bare.rows_in(matched.keys) if len(bare) else np.arange(0)
    return int((matched.records.labels[rows[rows >= 0]].sizes > 0).sum())


def _pseudonyms(matched: MatchedTable, cohorts: Sequence[Cohort], key: LabellingKey) -> np.ndarray:
    """Give the released records' pseudonyms. One that has gone from the table has none."""
    if matched.records.ids is None:
        raise InputError(
            "The policy asks for `pseudonyms`, which are made from record ids. "
            "Name their column with --id-column."
        )
    rows = released_keys(cohorts).rows_in(matched.keys)
    return key.pseudonyms(matched.records.ids[rows]) * (rows >= 0)[:, None]


def released_keys(cohorts: Sequence[Cohort]) -> RecordKeys:
    return RecordKeys.concatenate(cohort.keys[cohort.batch.released] for cohort in cohorts)


def _vanished(recorded: RecordKeys, present: RecordKeys) -> tuple[int, bool]:
    """How many recorded rows are gone, and whether ids show that they were deleted, not edited."""
    renamed = recorded.has_people and not present.keeps_people(recorded)
    if renamed or present.were_renumbered(recorded):
        return int((~np.isin(recorded.content, present.content)).sum()), False
    is_gone = ~recorded.among(present)
    is_named = (recorded.ids != b"") & present.keeps_ids(recorded)
    is_named |= recorded.people != b""
    return int(is_gone.sum()), bool(is_named[is_gone].all())


def _new_cohort(
    matched: MatchedTable,
    fresh: np.ndarray,
    encoding: Encoding,
    safeguards: Safeguards,
    terms: LabelTerms,
    share: float,
    answered: Sequence[Answer],
    randomness: Randomness,
) -> Cohort | None:
    rows = np.flatnonzero(fresh)
    held = np.zeros(len(rows), bool)
    summaries = [answer.summary for answer in answered if answer.summary]
    k = max([encoding.k, *(summary.k for summary in summaries)])
    if share:
        # Which rows stay behind shows in the boxes, so it must not depend on a hidden label.
        seen = matched.records.without_labels() if terms.hidden else matched.records
        held = choose_held_out(seen[rows], share, encoding.k, randomness, k if answered else 0)
    batch = encode(
        matched.records[rows[~held]],
        matched.schema,
        encoding,
        safeguards=safeguards,
        terms=terms,
        randomness=randomness,
    )
    if not batch.released.any():
        return None
    if encoding.mechanism.is_k_anonymous:
        sent = [histogram for summary in summaries for histogram in summary.histograms]
        batch = widened(batch, [each.batch for each in matched.cohorts], sent, matched.schema, k)
    return Cohort(
        matched.schema,
        encoding,
        safeguards,
        terms,
        batch,
        matched.keys[rows[~held]],
        matched.keys[rows[held]],
        matched.keyed,
    )
