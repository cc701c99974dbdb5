"""Taking people out of the study: every box that stood for one of them goes, whole."""

from dataclasses import dataclass, field

import grpc
import numpy as np

from inpp.parties.input.advice import beyond_policy
from inpp.parties.input.continuity import ask_study
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.privacy.ledger.boxes import Families
from inpp.privacy.ledger.changes import SUSPICIOUS_SHARE
from inpp.privacy.ledger.entries import Entry, ErasureEntry, ReleaseEntry, RunEntry
from inpp.privacy.ledger.standing import Standing
from inpp.protocol.messages import Study
from inpp.protocol.v1.releases_pb2 import EraseResponse
from inpp.storage.values import Value
from inpp.tables import InppError, InputError, Release
from inpp.tables.release import PSEUDONYM_BYTES
from inpp.tables.submission import as_keys

_OLD_SERVER = (
    "The computation party runs an older inpp, which cannot erase. The remainder replaces the "
    "release there, but any model that holds the erased boxes stays until its operator upgrades "
    "inpp, when the daemon finishes the erasure. `inpp input withdraw` deletes such models now."
)


class ErasureCounts(Value):
    """In people, or in rows where they are not known.

    `gone` and `edited` are erased, of the `recorded`; `held_out` of them were in no box.
    `small_boxes` hold fewer than k people. `others` lose a box, which they shared.
    """

    recorded: int
    gone: int
    edited: int
    held_out: int
    small_boxes: int
    boxes: int
    others: int

    @property
    def is_suspicious(self) -> bool:
        return self.gone + self.edited >= SUSPICIOUS_SHARE * self.recorded


@dataclass(frozen=True, eq=False)
class Erasure:
    """`edits_left` are the people whose rows changed, and who were not asked for."""

    entry: ErasureEntry
    counts: ErasureCounts
    nouns: tuple[str, str]
    edits_left: int
    earlier_studies: tuple[str, ...]

    @property
    def is_empty(self) -> bool:
        return not (self.entry.rows or self.entry.families)


def plan_erasure(home: OwnerHome, *, edited: bool = False) -> Erasure:
    with home.lock:
        if not (cohorts := home.cohorts()):
            raise InputError("No row has left this home, so there is nobody to erase.")
        standing, (changes, _) = home.standing(cohorts), home.read_changes(cohorts)
    families, in_use = changes.matched.families, standing.in_use
    q = max(home.study.encoding.q, in_use.encoding.q if in_use else 0)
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
    entry = ErasureEntry(
        rows=tuple(np.flatnonzero(rows).tolist()),
        families=tuple(sorted(going)),
        people=counts.gone + counts.edited,
        boxes=counts.boxes,
        concerns_study=reached.pop(home.recipient, None) is not None,
    )
    edits_left = changes.count(changes.edited & remaining & ~rows)
    return Erasure(entry, counts, changes.nouns, edits_left, tuple(reached.values()))


def _reached(standing: Standing, going: frozenset[int], *, has_rows: bool) -> dict[str, str]:
    """The names, by id, of the studies that had any of these boxes or may have trained on them."""
    return {
        entry.recipient: entry.study
        for entry in standing.entries
        if (isinstance(entry, RunEntry) and entry.plan and (going or has_rows))
        or (isinstance(entry, ReleaseEntry) and going & standing.families_in(entry))
    }


def record_erasure(home: OwnerHome, shown: Erasure, *, edited: bool = False) -> None:
    """The steward's yes. What remains of the release in use is approved in the same stroke."""
    with home.lock:
        if plan_erasure(home, edited=edited).entry != shown.entry:
            raise InputError(
                "The table changed while you were reading, so nothing was erased. "
                "Run `inpp input erase` again."
            )
        standing, entries = home.standing(home.cohorts()), list[Entry]([shown.entry])
        going = {*shown.entry.families}
        if (last := standing.in_use) and shown.entry.concerns_study:
            release = Release.from_bytes(home.ledger.attachment(last))
            rest = standing.families_at(last).take_out(release, going, last.left_out)
            if not rest.is_empty:
                file = home.ledger.attach(rest.to_bytes())
                entry = ReleaseEntry.of(rest, file, last.study_schema, "manual")
                stay = standing.families_in(last) - going
                entries.append(entry.without(Families.of(standing.cohorts).all() - stay))
        home.record(*entries)


@dataclass
class Delivery:
    """`held` is the digest of the release that the study holds now."""

    held: str
    is_complete: bool = True
    reply: EraseResponse = field(default_factory=EraseResponse)
    warnings: list[str] = field(default_factory=list)


def deliver_erasures(home: OwnerHome, channel: grpc.Channel) -> Delivery:
    """Send each erasure that the study lacks, and then what remains of the release."""
    with home.lock:
        remembered, outbox = ask_study(channel), Outbox(home, channel)
        delivery = Delivery(remembered.held_digest)
        for entry in due(home):
            if entry.hash in remembered.erasures:
                outbox.confirm(entry)
                continue
            try:
                delivery.reply.MergeFrom(outbox.erase(entry, _pseudonyms_gone(home, entry)))
                delivery.held = ""
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNIMPLEMENTED:
                    raise
                delivery.is_complete, delivery.warnings = False, [_OLD_SERVER]
        try:
            _send_remainder(home, outbox, Study.from_message(remembered.study), delivery)
        except InppError as error:
            delivery.warnings.append(f"What remains of the release was not sent. {error}")
        return delivery


def due(home: OwnerHome) -> list[ErasureEntry]:
    return [entry for entry in home.sent(ErasureEntry) if entry.concerns_study]


def _send_remainder(home: OwnerHome, outbox: Outbox, study: Study, delivery: Delivery) -> None:
    """It does not wait for new rows to be approved, since it only takes away."""
    if not isinstance(last := home.decision, ReleaseEntry) or last.digest == delivery.held:
        return
    if last.number - 1 not in (entry.number for entry in due(home)):  # it is a later release
        return
    standing = home.standing(cohorts := home.cohorts())
    if standing.in_use is None or standing.families_in(last) & standing.erased_families:
        return
    if (last.encoding, last.study_schema.hash) != (study.encoding, study.schema.hash):
        raise InputError("The study now asks for other settings. Run `inpp input approve`.")
    if reasons := beyond_policy(home, last, cohorts, home.read_changes(cohorts)[1]):
        raise InputError(f"The policy no longer allows it: {'; '.join(reasons)}.")
    outbox.upload(last, study.schema)
    delivery.held = last.digest


def _pseudonyms_gone(home: OwnerHome, erasure: ErasureEntry) -> np.ndarray:
    """Those that earlier releases had, and the remainder has not. So the study learns none."""
    before = after = np.empty(0, f"S{PSEUDONYM_BYTES}")
    for entry in home.sent(ReleaseEntry):
        if entry.pseudonyms and entry.number <= erasure.number + 1:
            names = as_keys(Release.from_bytes(home.ledger.attachment(entry)).sets.pseudonyms)
            if entry.number < erasure.number:
                before = np.union1d(before, names)
            else:
                after = names
    return np.setdiff1d(before[before != b""], after)
