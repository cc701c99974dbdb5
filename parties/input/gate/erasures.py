"""Having the study carry out the erasures that the ledger records."""

from dataclasses import dataclass, field

import grpc
import numpy as np

from inpp.disclosures.boxes.owner.advice import beyond_policy
from inpp.home.owner import OwnerHome
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.entries import (
    ErasureEntry,
    ReleaseEntry,
)
from inpp.protocol.client import ask_study
from inpp.protocol.messages import Study
from inpp.protocol.v1.releases_pb2 import EraseResponse
from inpp.storage.errors import InppError, InputError
from inpp.tables import Release
from inpp.tables.release import PSEUDONYM_BYTES
from inpp.tables.submission import as_keys


@dataclass
class Delivery:
    """What a study did about erasures. `held` is the digest of the release that it holds now."""

    held: str
    reply: EraseResponse = field(default_factory=EraseResponse)
    warnings: list[str] = field(default_factory=list)


def deliver_erasures(home: OwnerHome, channel: grpc.Channel) -> Delivery:
    """Send each erasure that the study lacks, and then what remains of the release."""
    with home.lock:
        remembered, gate = ask_study(channel), Gate(home, channel)
        delivery = Delivery(remembered.held_digest)
        for entry in due(home):
            if entry.hash in remembered.erasures:
                gate.confirm(entry)
            else:
                delivery.reply.MergeFrom(gate.erase(entry, _pseudonyms_gone(home, entry)))
                delivery.held = ""
        try:
            _send_remainder(home, gate, home.hear(Study.from_message(remembered.study)), delivery)
        except InppError as error:
            delivery.warnings.append(f"What remains of the release was not sent. {error}")
        return delivery


def due(home: OwnerHome) -> list[ErasureEntry]:
    return [each for each in home.ledger.entries(ErasureEntry) if each.concerns(home.recipient)]


def _remainder(home: OwnerHome, erasure: ErasureEntry) -> ReleaseEntry | None:
    """Give the release that was recorded with an erasure, which has one for each study."""
    last = erasure.number + 1 + len(erasure.other_studies)
    return next((e for e in home.sent(ReleaseEntry) if erasure.number < e.number <= last), None)


def _send_remainder(home: OwnerHome, gate: Gate, study: Study, delivery: Delivery) -> None:
    """Send what remains at once, without new rows, since it only takes away."""
    if not isinstance(last := home.decision, ReleaseEntry) or last.digest == delivery.held:
        return
    if last not in (_remainder(home, entry) for entry in due(home)):  # it is a later release
        return
    standing = home.standing(cohorts := home.cohorts())
    if standing.in_use is None or standing.families_in(last) & standing.erased_families:
        return
    if (last.encoding, last.study_schema.hash) != (study.encoding, study.schema.hash):
        raise InputError("The study now asks for other settings. Run `inpp input approve`.")
    if reasons := beyond_policy(home, last, cohorts, home.read_changes(cohorts)[1]):
        raise InputError(f"The policy no longer allows it: {'; '.join(reasons)}.")
    gate.upload(last)
    delivery.held = last.digest


def _pseudonyms_gone(home: OwnerHome, erasure: ErasureEntry) -> np.ndarray:
    """Give those that earlier releases had, and the remainder has not. So the study learns none."""

    def names_in(entry: ReleaseEntry | None) -> np.ndarray:
        if not (entry and entry.pseudonyms):
            return np.empty(0, f"S{PSEUDONYM_BYTES}")
        return as_keys(Release.from_bytes(home.ledger.attachment(entry)).sets.pseudonyms)

    earlier = [entry for entry in home.sent(ReleaseEntry) if entry.number < erasure.number]
    before = np.concatenate([names_in(entry) for entry in (None, *earlier)])
    return np.setdiff1d(before[before != b""], names_in(_remainder(home, erasure)))
