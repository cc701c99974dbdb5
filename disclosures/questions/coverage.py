"""The rows that an answer without noise may read, and what became of their people."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.outcomes import with_outcomes
from inpp.home.owner import OwnerHome
from inpp.privacy.differencing import choose_people, fingerprints
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.entries import AnswerEntry, ErasureEntry
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.keys import RecordKeys
from inpp.privacy.policy import Refusal
from inpp.privacy.small_cells import suppress
from inpp.storage.arrays import unpack_arrays
from inpp.storage.formats import Format
from inpp.tables import Boxes, Records, Schema
from inpp.tables.answers import Flow
from inpp.tables.scope import Scope
from inpp.tables.sets import count_distinct

FORMAT = Format()


@dataclass(frozen=True, eq=False)
class Covered:
    """The `people` of an answer, as fingerprints, and their rows with hidden columns blank.

    `person` and `keys` are each row's. `parts` are the people of any figures for only some of them.
    """

    records: Records
    people: np.ndarray
    flow: Flow
    safeguards: Safeguards
    person: np.ndarray
    keys: RecordKeys
    parts: Sequence[np.ndarray] = ()

    def people_in(self, rows: np.ndarray) -> np.ndarray:
        """Give each row's person, for a part that has only some `rows`."""
        return _cut(self.person, self.keys, rows)

    def digest(self) -> str:
        return hashlib.sha256(self.people.tobytes()).hexdigest()

    def __str__(self) -> str:
        return f"{len(self.people):,} {'rows' if self.records.people is None else 'people'}"


def read_covered(home: OwnerHome, schema: Schema, k: int, scope: Scope | None = None) -> Covered:
    """Read the people whom an answer may cover. Unless labels are hidden, each needs one."""
    policy, cohorts = home.policy, home.cohorts()
    matched, safeguards = home.read_matched(schema, policy, cohorts)
    check_fit(leaving_misfits(matched.records, schema, safeguards.never_release, policy))
    standing, person = home.standing(cohorts), fingerprints(matched.keys)
    # A column that was empty when the rows were grouped is in no key, so an edit would go unseen.
    boxes, domain = matched.records.boxes, matched.schema.domain()
    lo, hi = np.where(matched.keyed, [boxes.lo, boxes.hi], [domain.lo, domain.hi])
    keyed = Boxes(lo, hi)
    boxes = safeguards.hide(matched.schema.select(keyed, schema), schema)
    records = replace(matched.records, boxes=boxes, ids=None)

    may_read = np.ones(len(records), bool)
    if standing.erased_rows.any():
        may_read = ~matched.rows_of(standing.erased_rows)
    if not hides_labels(home, cohorts):
        may_read &= records.is_labelled
    if scope:
        wide, layout = with_outcomes(home, records, scope.columns)
        may_read &= scope.holds(wide.boxes, layout)
        person = _cut(person, matched.keys, may_read)
    present = np.unique(person[may_read])

    recorded = np.concatenate([person[:0], *map(_recorded_people, cohorts)])
    family = matched.families.of_rows
    held_out = np.unique(recorded[family < 0])
    batch = np.repeat(np.arange(len(cohorts)), [len(cohort.recorded) for cohort in cohorts])
    erasures = home.ledger.entries(ErasureEntry)
    known = [recorded[(batch == number) & (family >= 0)] for number in range(len(cohorts))]
    known += [recorded[np.isin(family, erasure.families)] for erasure in erasures]
    if len(held_out) >= k:  # fewer are never scored
        known.append(held_out)
    # A class's total less its boxes would count its held-out people, so a few of them stay out.
    for code in range(len(schema.classes)):
        of_class = np.intersect1d(held_out, person[records.labels.codes == code])
        if 0 < len(of_class) < k and not hides_labels(home, cohorts):
            known.append(of_class)
    if policy.presets and not (cohorts or policy.terms.hidden):
        # A release may follow, which withholds the people of small classes.
        codes = records.labels.codes[may_read]
        sizes = count_distinct(codes, records.person_numbers()[may_read])
        known.append(person[may_read][sizes[codes] >= k])

    people = choose_people(present, answered_people(home), known, k)
    if not len(people):
        raise Refusal(f"It gives no figure: the owner has fewer than {k} people to cover.")
    erased = sum(erasure.people for erasure in erasures)
    flow = Flow(
        erased=None if 0 < erased < k else erased // k * k, is_partial=len(people) < len(present)
    )
    if release := standing.in_use:
        in_boxes = np.isin(family, [*standing.families_in(release) - standing.erased_families])
        fate = np.where(np.isin(people, recorded[in_boxes]), 0, 2 - np.isin(people, held_out))
        shown, hidden, host = suppress(np.bincount(fate, minlength=3), k)
        flow = flow.model_copy(
            update={
                name: int(shown[at])
                for at, name in enumerate(("released", "held_out", "withheld"))
                if not hidden[at] and at != host
            }
        )
    rows = may_read & np.isin(person, people)
    return Covered(records[rows], people, flow, safeguards, person[rows], matched.keys[rows])


def _cut(person: np.ndarray, keys: RecordKeys, rows: np.ndarray) -> np.ndarray:
    """Count someone who has only some rows among `rows` as another person there."""
    person, is_cut = person.copy(), np.isin(person, person[~rows]) & rows
    if is_cut.any():
        person[is_cut] = fingerprints(keys[is_cut])
    return person


def hides_labels(home: OwnerHome, cohorts: list[Cohort]) -> bool:
    """Say whether labels are hidden. Once sent as sets they stay so, whatever the policy."""
    return home.policy.terms.hidden or any(cohort.terms.hidden for cohort in cohorts)


def _recorded_people(cohort: Cohort) -> np.ndarray:
    """Give each released and then held-out row's person, of whom withheld rows count too."""
    everyone = fingerprints(RecordKeys.concatenate([cohort.keys, cohort.held_out]))
    return everyone[np.r_[cohort.batch.released, np.ones(len(cohort.held_out), bool)]]


def answered_people(home: OwnerHome) -> list[np.ndarray]:
    """Give the people of each answer without noise, and of each of its parts."""
    found = []
    for entry in {e.file: e for e in home.ledger.entries(AnswerEntry) if e.file}.values():
        arrays, header = unpack_arrays(home.ledger.attachment(entry), "An answer of the ledger")
        FORMAT.upgrade(header | arrays, "An answer of the ledger")  # refuses a later format
        found += [people.view(np.uint64) for people in arrays.values()]
    return found
