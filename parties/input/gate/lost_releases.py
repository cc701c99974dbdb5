"""Sending again a release that the study once had, and has lost.

The bytes are the ledger's own, so nothing new is told, nothing is charged, and nobody is asked.
"""

from collections.abc import Container

from inpp.disclosures.boxes.owner.advice import beyond_policy
from inpp.disclosures.tallies.owner import proposals
from inpp.home.owner import OwnerHome
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.entries import (
    Entry,
    ErasureEntry,
    FreshStartEntry,
    ReceiptEntry,
    Released,
    ReleaseEntry,
    WithdrawalEntry,
)
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError


def send_again(home: OwnerHome, gate: Gate, once_held: Container[str]) -> Released | None:
    """Send the last release to a study that holds none, and give its entry. Hold the lock."""
    if (entry := _last_received(home, once_held)) is None:
        return None
    if reasons := _objections(home, entry):
        raise InputError(
            f"The study has lost release {entry.digest[:12]}, which is not sent again, since the "
            f"policy no longer allows it: {'; '.join(reasons)}. Approve another, or run "
            "`inpp input withdraw`."
        )
    gate.upload(entry)
    return entry


def _last_received(home: OwnerHome, once_held: Container[str]) -> Released | None:
    """Give the last that reached the study, unless any of it has been taken back since."""
    home.check_ledger()
    entries = home.ledger.entries(Entry)
    confirmed = {entry.of for entry in entries if isinstance(entry, ReceiptEntry)}
    for entry in reversed(entries):
        is_here = entry.recipient == home.recipient
        if isinstance(entry, ErasureEntry) and (entry.concerns(home.recipient) or not is_here):
            return None
        if isinstance(entry, FreshStartEntry) or (is_here and isinstance(entry, WithdrawalEntry)):
            return None
        if not (is_here and isinstance(entry, Released)):
            continue
        if entry.number in confirmed or entry.digest in once_held:
            return entry
    return None


def _objections(home: OwnerHome, entry: Released) -> list[str]:
    """Say where it is beyond today's policy, which rules whatever is sent today."""
    if isinstance(entry, ReleaseEntry):
        cohorts = home.cohorts()
        return beyond_policy(home, entry, cohorts, home.read_changes(cohorts)[1])
    then = Study(entry.study, entry.study_schema, entry.encoding)
    if reasons := home.policy.objections(then.encoding, then.schema):
        return reasons
    stands = {*entry.draws} <= proposals.propose(home, then).standing.keys()
    return [] if stands else ["its columns under `never_release` have changed"]
