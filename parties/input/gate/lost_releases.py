"""Sending again a release that the study once had, and has lost.

The bytes are the ledger's own, so nothing new is told, nothing is charged, and nobody is asked.
"""

from collections.abc import Container

from inpp.disclosures.boxes.owner.advice import beyond_policy
from inpp.disclosures.tallies.owner import proposals
from inpp.home.owner import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.privacy.ledger.entries import (
    Entry,
    ErasureEntry,
    FreshStartEntry,
    ReceiptEntry,
    ReleaseEntry,
    TalliesEntry,
    WithdrawalEntry,
)
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError


def send_again(
    home: OwnerHome, outbox: Outbox, once_held: Container[str]
) -> ReleaseEntry | TalliesEntry | None:
    """To a study that holds no release of this owner's. Returns what was sent. Hold the lock."""
    if (entry := _last_received(home, once_held)) is None:
        return None
    if reasons := _objections(home, entry):
        raise InputError(
            f"The study has lost release {entry.digest[:12]}, which is not sent again, since the "
            f"policy no longer allows it: {'; '.join(reasons)}. Approve another, or run "
            "`inpp input withdraw`."
        )
    outbox.upload(entry, entry.study_schema)
    return entry


def _last_received(
    home: OwnerHome, once_held: Container[str]
) -> ReleaseEntry | TalliesEntry | None:
    """The last that reached the study, unless any of it has been taken back since."""
    home.check_ledger()
    entries = home.ledger.entries(Entry)
    confirmed = {entry.of for entry in entries if isinstance(entry, ReceiptEntry)}
    for entry in reversed(entries):
        is_here = entry.recipient == home.recipient
        if isinstance(entry, ErasureEntry) and (entry.concerns_study or not is_here):
            return None
        if isinstance(entry, FreshStartEntry) or (is_here and isinstance(entry, WithdrawalEntry)):
            return None
        if not (is_here and isinstance(entry, ReleaseEntry | TalliesEntry)):
            continue
        if entry.number in confirmed or entry.digest in once_held:
            return entry
    return None


def _objections(home: OwnerHome, entry: ReleaseEntry | TalliesEntry) -> list[str]:
    """The policy may have been tightened since, and it rules whatever leaves today."""
    if isinstance(entry, ReleaseEntry):
        cohorts = home.cohorts()
        return beyond_policy(home, entry, cohorts, home.read_changes(cohorts)[1])
    then = Study(entry.study, entry.study_schema, entry.encoding)
    if reasons := home.policy.objections(then.encoding, then.schema):
        return reasons
    stands = {*entry.draws} <= proposals.propose(home, then).standing.keys()
    return [] if stands else ["its columns under `never_release` have changed"]
