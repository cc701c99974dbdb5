"""Every kind of disclosure, by the name that a study asks for it with."""

from typing import Any

from inpp.disclosures.boxes.owner.proposals import BOXES
from inpp.disclosures.kind import Kind
from inpp.disclosures.releases.proposals import ReleaseProposal
from inpp.disclosures.runs.owner.plain import PLAIN_RUN
from inpp.disclosures.runs.owner.private import PRIVATE_RUN
from inpp.disclosures.runs.owner.regression import REGRESSION
from inpp.disclosures.scores.owner import SCORES
from inpp.disclosures.summaries.owner.kind import SUMMARY
from inpp.disclosures.tallies.owner.kind import TALLIES
from inpp.disclosures.validation.owner.kind import LEAVING_OUT, VALIDATION
from inpp.federated.plan import RunPlan
from inpp.protocol.messages import Study

KINDS: dict[str, Kind[Any, Any]] = {
    "boxes": BOXES,
    "tallies": TALLIES,
    "describe": SUMMARY,
    "validate": VALIDATION,
    "leave-out": LEAVING_OUT,
    "scores": SCORES,
    "run": PLAIN_RUN,
    "private-run": PRIVATE_RUN,
    "regression": REGRESSION,
}


def release_kind(study: Study) -> Kind[Study, ReleaseProposal]:
    return KINDS[study.encoding.mechanism.payload]


def run_name(plan: RunPlan) -> str:
    if plan.private:
        return "private-run"
    return "regression" if plan.regression else "run"
