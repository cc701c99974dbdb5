"""Advice on the boxes that still stand after the table or the policy has changed."""

from collections.abc import Iterator, Sequence

import numpy as np

from inpp.home.owner import OwnerHome
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.changes import SUSPICIOUS_SHARE, Changes
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.standing import Standing
from inpp.protocol.messages import Study
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables import Release


def advise_on_boxes(
    home: OwnerHome, study: Study, read: tuple[Changes, Safeguards] | None
) -> list[str]:
    if not (cohorts := home.cohorts()):
        return []
    standing, (changes, safeguards) = home.standing(cohorts), read or home.read_changes(cohorts)
    if len(cohorts) > len((matched := changes.matched).cohorts):  # one was recorded since
        changes = Changes.of(home.rematch(matched, cohorts))
    release = standing.in_use
    q = max(study.encoding.q, release.encoding.q if release else 0)
    said = [*_of_table(changes, standing, q, scores=home.policy.allows_scoring)]
    if release and (reasons := beyond_policy(home, release, cohorts, safeguards)):
        said.append(
            f"The study still has release {release.digest[:12]}, which the policy no longer "
            f"allows: {'; '.join(reasons)}. It stands until another replaces it. To take it back "
            "now, run `inpp input withdraw`."
        )
    return said


def describe_shrinking(gone: int, recorded: int, nouns: tuple[str, str]) -> str:
    return (
        f"{gone:,} of the {plural(recorded, *nouns)} that the ledger knows are missing from the "
        "table or differ. Check that the export is whole, that its ids are the same as before, "
        "and that it is read with the same options."
    )


def beyond_policy(
    home: OwnerHome, entry: ReleaseEntry, cohorts: Sequence[Cohort], safeguards: Safeguards
) -> list[str]:
    """Give each way in which a recorded release shows more than the policy would allow today."""
    policy, schema = home.policy, entry.study_schema
    reasons = policy.objections(entry.encoding, schema)
    reasons += dict.fromkeys(each for cohort in cohorts for each in cohort.shortfalls(safeguards))
    if cohorts[0].terms != policy.terms:
        reasons.append(f"its labels left as {cohorts[0].terms}")
    if entry.pseudonyms and not policy.pseudonyms:
        reasons.append("it has `pseudonyms`")
    if {*safeguards.never_release} - {*cohorts[0].safeguards.never_release}:
        boxes = Release.from_bytes(home.ledger.attachment(entry)).finest().boxes
        if not boxes.contains(safeguards.hide(boxes, schema)).all():
            reasons.append("it shows a column that is now under `never_release`")
    return reasons


def _of_table(changes: Changes, standing: Standing, q: float, *, scores: bool) -> Iterator[str]:
    families, nouns = changes.matched.families, changes.nouns
    remaining = ~standing.erased_rows
    in_box = (families.of_rows >= 0) & ~families.rows_of(standing.erased_families)
    gone, recorded = changes.count(changes.gone & remaining), changes.count(remaining)
    if gone and gone >= SUSPICIOUS_SHARE * recorded:
        yield describe_shrinking(gone, recorded, nouns)
    if gone:
        is_named = changes.matched.keys.has_people or changes.matched.records.ids is not None
        yield _to_erase(
            f"No longer in the table: {plural(gone, *nouns)} that the ledger knows"
            f"{'' if is_named else ' (without ids, an edited row counts as deleted)'}. Their boxes "
            "go to no new study and into no federated run, but a study that has them keeps them "
            "until you run `inpp input erase`."
        )
    if edited := changes.count(changes.edited & remaining & in_box):
        yield (
            f"Changed since they were grouped: {plural(edited, *nouns)}. Their boxes and labels "
            "stand as they were, since a correction would show whose it is. "
            "`inpp input erase --edited` takes those boxes out."
        )
    if small := int((~np.isin(changes.too_small(q), [*standing.erased_families])).sum()):
        yield _to_erase(
            f"Fewer than {changes.matched.cohorts[0].encoding.k} people are in "
            f"{plural(small, 'box', 'boxes')}, made before there was a person column. Rows are "
            "never grouped again, but `inpp input erase` takes those boxes out."
        )
    if scores and (reason := changes.why_no_scores(~remaining)):
        yield f"{reason} Scores that were sent stand. {_mend_scores(changes, ~remaining)}".strip()


def _mend_scores(changes: Changes, erased: np.ndarray) -> str:
    held_out = changes.matched.families.of_rows < 0
    can_return = ((changes.gone | changes.edited) & held_out).any() and not erased[held_out].any()
    return "Scoring resumes if those rows are put back as they were." if can_return else ""


def _to_erase(text: str) -> Note:
    return Note(text, "to-erase", "input erase")
