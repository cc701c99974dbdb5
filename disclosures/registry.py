"""Every kind of disclosure, by the name that a study asks for it with."""

from typing import Any

from inpp.disclosures.analyses.owner import ANALYSIS
from inpp.disclosures.boxes.owner.proposals import BOXES
from inpp.disclosures.kind import Kind
from inpp.disclosures.plans.owner import PLAN
from inpp.disclosures.runs.owner.plain import PLAIN_RUN
from inpp.disclosures.runs.owner.private import PRIVATE_RUN
from inpp.disclosures.runs.owner.regression import REGRESSION
from inpp.disclosures.scores.owner import SCORES
from inpp.disclosures.summaries.owner.kind import SUMMARY
from inpp.disclosures.tallies.owner.kind import TALLIES
from inpp.disclosures.validation.owner.kind import LEAVING_OUT, VALIDATION
from inpp.federated.plan import RunPlan

KINDS: dict[str, Kind[Any, Any]] = {
    "plan": PLAN,
    "boxes": BOXES,
    "tallies": TALLIES,
    "analysis": ANALYSIS,
    "describe": SUMMARY,
    "validate": VALIDATION,
    "leave-out": LEAVING_OUT,
    "scores": SCORES,
    "run": PLAIN_RUN,
    "private-run": PRIVATE_RUN,
    "regression": REGRESSION,
}


def run_name(plan: RunPlan) -> str:
    if plan.private:
        return "private-run"
    return "regression" if plan.regression else "run"
