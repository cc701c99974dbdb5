"""Finding who is to be erased, and every box or tally that goes with them, whole."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from inpp.disclosures.kind import digest_of
from inpp.home.owner import OwnerHome
from inpp.home.population import batches_in_use, division_up_to, read_population
from inpp.privacy.ledger.boxes import Families
from inpp.privacy.ledger.changes import SUSPICIOUS_SHARE
from inpp.privacy.ledger.entries import (
    AnswerEntry,
    ChargeEntry,
    Entry,
    ErasureEntry,
    PeopleEntry,
    RegressionEntry,
    ReleaseEntry,
    RunEntry,
    TalliesEntry,
)
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.standing import Standing
from inpp.storage.errors import InputError
from inpp.storage.values import Value
from inpp.tables import Release


class ErasureCounts(Value):
    """In people, or in rows where they are not known.

    `gone` and `edited` are erased, of the `recorded`; `held_out` of them were in no box.
    `small_boxes` hold fewer than k people. `others` lose a box, which they shared.
    `batches` lose their tallies, and `to_count_again` are the other people in those.
    """

    recorded: int
    gone: int
    edited: int
    held_out: int
    small_boxes: int
    boxes: int
    others: int
    batches: int = 0
    to_count_again: int = 0

    @property
    def is_suspicious(self) -> bool:
        return self.gone + self.edited >= SUSPICIOUS_SHARE * self.recorded


@dataclass(frozen=True, eq=False)
class Erasure:
    """A plan to erase. `edits_left` are people whose rows changed, and who were not asked for.

    `reached` has the names, by id, of the studies that had something of those who go.
    """

    entry: ErasureEntry
    counts: ErasureCounts
    nouns: tuple[str, str]
    edits_left: int
    reached: dict[str, str]

    @property
    def digest(self) -> str:
        """Name just who and what would go."""
        return digest_of(self.entry.body())

    @property
    def is_empty(self) -> bool:
        return not (self.entry.rows or self.entry.families or self.entry.counted_rows)


def plan_erasure(home: OwnerHome, *, edited: bool = False, keep_counts: bool = False) -> Erasure:
    """Find who has gone, for every study. With `keep_counts`, noisy counts that were sent stand."""
    with home.lock:
        if keep_counts and not home.ledger.entries(PeopleEntry):
            raise InputError(
                "--keep-counts is for noisy counts, and this home has sent none. Leave it out."
            )
        studies = [each for each in home.studies() if each.has_heard_of_study]
        plans = [_of_boxes(studies, edited)] if home.cohorts() else []
        divisions = _divisions(studies)
        for batches, reader in divisions.items():
            others = {batch for each in divisions if each != batches for batch in each}
            plans.append(_of_counted(reader, batches, others, edited, keep_counts))
    if not plans and any(entry.file for entry in home.ledger.entries(AnswerEntry)):
        raise InputError(
            "No row has left this home, but summaries or validation figures have. Delete the "
            "people from the table, and run `inpp input withdraw` to have those deleted."
        )
    if not plans:
        raise InputError(
            "No row has left this home, so there is nobody to erase.", code="nothing-sent"
        )
    plan = reduce(_joined, plans)
    whom = {"concerns_study": home.recipient in plan.reached}
    told = tuple(each.recipient for each in home.other_studies() if each.recipient in plan.reached)
    entry = plan.entry.model_copy(update=whom | {"other_studies": told} if told else whom)
    return replace(plan, entry=entry)


def _divisions(studies: list[OwnerHome]) -> dict[range, OwnerHome]:
    """Give each set of batches that is in use, with a study that reads it; or else the last."""
    found = {batches_in_use(each, each.study.schema): each for each in studies}
    found = {batches: reader for batches, reader in found.items() if batches}
    if not found and studies and (entries := studies[0].ledger.entries(PeopleEntry)):
        return {division_up_to(entries, len(entries) - 1): studies[0]}
    return found


def _joined(one: Erasure, other: Erasure) -> Erasure:
    """Join two plans, which are mostly about the same people. Only the first may be of boxes."""
    both = zip(one.counts, other.counts, strict=True)
    counts = ErasureCounts(**{name: max(ours, theirs) for (name, ours), (_, theirs) in both})
    changes = {
        "counted_rows": tuple(sorted({*one.entry.counted_rows, *other.entry.counted_rows})),
        "batches": tuple(sorted({*one.entry.batches, *other.entry.batches})),
        "people": counts.gone + counts.edited,
    }
    entry, edits = one.entry.model_copy(update=changes), max(one.edits_left, other.edits_left)
    return Erasure(entry, counts, one.nouns, edits, one.reached | other.reached)


def _of_counted(
    home: OwnerHome, in_use: range, others: set[int], edited: bool, keep_counts: bool
) -> Erasure:
    """Plan for the batches `in_use`. `others` are those of the home's other studies.

    A noisy count cannot be corrected without telling by how much, so a batch goes whole.
    """
    found = read_population(home, home.study.schema, in_use)
    if found.were_renumbered or not found.batches:
        raise InputError(
            "The people who were counted cannot be found in the table, since their ids, the person "
            "column or the schema changed. Read it as before, or take all back with "
            "`inpp input withdraw`."
        )
    rows, recorded = found.gone | (found.edited & edited), found.recorded
    batches = [] if keep_counts else np.unique(found.recorded_batch[rows]).tolist()
    charges = dict(enumerate(home.ledger.entries(ChargeEntry)))
    # The batches that a recount replaced held the same people.
    held_them = {*batches} | ({*range(found.batches.start)} - others) if batches else set()
    touched = {place for place, charge in charges.items() if {*charge.batches} & held_them}
    reached = {charges[place].recipient: charges[place].study for place in touched}
    sent = home.ledger.entries(TalliesEntry)
    reached |= {entry.recipient: entry.study for entry in sent if touched & {*entry.draws}}
    lost = [batch for place in touched for batch in charges[place].batches]
    counts = ErasureCounts(
        recorded=recorded[~found.is_erased].count(),
        gone=recorded[found.gone].count(),
        edited=recorded[rows & found.edited].count(),
        **dict.fromkeys(("held_out", "small_boxes", "boxes", "others"), 0),
        batches=len(batches),
        to_count_again=recorded[
            np.isin(found.recorded_batch, lost) & ~rows & ~found.is_erased
        ].count(),
    )
    entry = ErasureEntry(
        rows=(),
        families=(),
        people=counts.gone + counts.edited,
        boxes=0,
        concerns_study=False,
        counted_rows=tuple((found.offset + np.flatnonzero(rows)).tolist()),
        batches=tuple(batches),
    )
    edits_left = recorded[found.edited & ~rows].count()
    return Erasure(entry, counts, found.nouns, edits_left, reached)


def _of_boxes(studies: list[OwnerHome], edited: bool) -> Erasure:
    cohorts = studies[0].cohorts()
    holding = [each for each in studies if each.standing(cohorts).in_use] or studies[:1]
    home = max(holding, key=lambda each: _finest(each, cohorts))
    standing, (changes, _) = home.standing(cohorts), home.read_changes(cohorts)
    families, in_use = changes.matched.families, standing.in_use
    q = _finest(home, cohorts)
    remaining = ~standing.erased_rows
    rows = (changes.gone | (changes.edited & edited)) & remaining
    small = [f for f in changes.too_small(q).tolist() if f not in standing.erased_families]
    going = (families.holding(rows) | {*small}) - standing.erased_families
    counts = ErasureCounts(
        recorded=changes.count(remaining),
        gone=changes.count(rows & changes.gone),
        edited=changes.count(rows & changes.edited),
        held_out=changes.count(rows & (families.of_rows < 0)),
        small_boxes=len(small),
        boxes=families.count_boxes(going, in_use.encoding.q if in_use else q),
        others=changes.count(families.rows_of(going) & ~rows),
    )
    reached = _reached(standing, going, has_rows=bool((families.of_rows[rows] >= 0).any()))
    if rows.any():  # a summary, a validation or a regression covers the held-out people too
        reached |= {e.recipient: e.study for e in home.ledger.entries(AnswerEntry) if e.file}
        reached |= {e.recipient: e.study for e in home.ledger.entries(RegressionEntry)}
    entry = ErasureEntry(
        rows=tuple(np.flatnonzero(rows).tolist()),
        families=tuple(sorted(going)),
        people=counts.gone + counts.edited,
        boxes=counts.boxes,
        concerns_study=False,
    )
    edits_left = changes.count(changes.edited & remaining & ~rows)
    return Erasure(entry, counts, changes.nouns, edits_left, reached)


def _finest(home: OwnerHome, cohorts: list[Cohort]) -> float:
    """Give the highest q that a study has or asks for."""
    in_use = home.standing(cohorts).in_use
    return max(home.study.encoding.q, in_use.encoding.q if in_use else 0)


def _reached(standing: Standing, going: frozenset[int], *, has_rows: bool) -> dict[str, str]:
    """Name, by id, the studies that had any of these boxes or may have trained on them."""
    return {
        entry.recipient: entry.study
        for entry in standing.entries
        if (isinstance(entry, RunEntry) and entry.plan and (going or has_rows))
        or (isinstance(entry, ReleaseEntry) and going & standing.families_in(entry))
    }


def record_erasure(home: OwnerHome, shown: Erasure, *, edited: bool = False, by: str = "") -> None:
    """Record the steward's yes, which also approves what remains of each study's release."""
    with home.lock:
        now = plan_erasure(home, edited=edited, keep_counts=shown.entry.keeps_counts)
        if now.entry != shown.entry:
            raise InputError(
                "The table changed while you were reading, so nothing was erased. "
                "Run `inpp input erase` again.",
                code="changed",
            )
        told = [each for each in home.studies() if each.recipient in shown.reached]
        remainders = (_remainder(each, {*shown.entry.families}) for each in told)
        home.record(shown.entry, *filter(None, remainders), by=by)


def _remainder(home: OwnerHome, going: set[int]) -> Entry | None:
    standing = home.standing(home.cohorts())
    # Under a cap the whole release goes, since what remains would show who went.
    if (last := standing.in_use) is None or home.policy.is_capped:
        return None
    release = Release.from_bytes(home.ledger.attachment(last))
    rest = standing.families_at(last).take_out(release, going, last.left_out)
    if rest.is_empty:
        return None
    entry = ReleaseEntry.of(rest, home.ledger.attach(rest.to_bytes()), last.study_schema, "manual")
    stay = standing.families_in(last) - going
    return home.addressed(entry.without(Families.of(standing.cohorts).all() - stay))
