"""The kind of disclosure that a study's request for a release names."""

from typing import Any

from inpp.disclosures.boxes.owner.proposals import BOXES
from inpp.disclosures.kind import Kind
from inpp.disclosures.releases.proposals import ReleaseProposal
from inpp.disclosures.tallies.owner.kind import TALLIES
from inpp.protocol.messages import Study

_BY_PAYLOAD: dict[str, Kind[Study, Any]] = {"boxes": BOXES, "tallies": TALLIES}


def release_kind(study: Study) -> Kind[Study, ReleaseProposal]:
    return _BY_PAYLOAD[study.encoding.mechanism.payload]
