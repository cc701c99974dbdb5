"""Having the study carry out the erasures that the ledger records."""

from dataclasses import dataclass, field

import grpc
import numpy as np

from inpp.disclosures.boxes.owner.advice import beyond_policy
from inpp.home.owner import OwnerHome
from inpp.parties.input.continuity import ask_study
from inpp.parties.input.outbox import Outbox
from inpp.privacy.ledger.entries import (
    ErasureEntry,
    ReleaseEntry,
)
from inpp.protocol.messages import Study
from inpp.protocol.v1.releases_pb2 import EraseResponse
from inpp.storage.errors import InppError, InputError
from inpp.tables import Release
from inpp.tables.release import PSEUDONYM_BYTES
from inpp.tables.submission import as_keys


@dataclass
class Delivery:
    """`held` is the digest of the release that the study holds now."""

    held: str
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
            else:
                delivery.reply.MergeFrom(outbox.erase(entry, _pseudonyms_gone(home, entry)))
                delivery.held = ""
        try:
            _send_remainder(home, outbox, home.hear(Study.from_message(remembered.study)), delivery)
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
