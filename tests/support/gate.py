"""Short ways to take a request through an owner's gate, with its steward's yes."""

from inpp.disclosures.boxes.owner.proposals import BOXES
from inpp.disclosures.kind import Asked
from inpp.disclosures.registry import KINDS, run_name
from inpp.disclosures.runs.owner.regression import FIRST_SUM
from inpp.disclosures.scores.owner import SCORES, ScoreRequest
from inpp.home.population import Adding
from inpp.parties.input.daemon.node import begin
from inpp.parties.input.gate import admission
from inpp.parties.input.gate.dispatch import decide
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError

STEWARD = "steward"


def _boxes(study, seed=None, vouched=False):
    return Asked(study, seed=seed, by_steward=True, adding=Adding.NEW_PEOPLE if vouched else None)


def propose(home, study=None, seed=None, vouched=False):
    """The draft of boxes that the steward would be shown."""
    return admission.examine(home, BOXES, _boxes(study or home.study, seed, vouched)).drafted


def approve(home, shown=None, seed=None):
    shown = shown or propose(home, seed=seed)
    asked = _boxes(home.study, seed, shown.draft.census.vouched)
    return admission.approve(home, BOXES, asked, shown.digest, STEWARD)


def is_approved(home):
    return admission.examine(home, BOXES, _boxes(home.study)).recorded() is not None


def objections(home):
    return admission.examine(home, BOXES, _boxes(home.study)).objections()


def _say_yes(home, kind, asked):
    verdict = admission.judge(home, kind, asked)
    if verdict.waits and not verdict.no:
        admission.approve(home, kind, asked, verdict.proposal.digest, STEWARD)


def accept(home, plan, seed=None):
    """Join a run, and give its rows. What stops that is raised."""
    kind, asked = KINDS[run_name(plan)], Asked(plan, seed=seed)
    _say_yes(home, kind, asked)
    verdict = admission.admit(home, kind, asked)
    if verdict.no:
        raise Refusal(verdict.no.reason)
    if verdict.waits:
        raise InputError(" ".join(verdict.reasons))
    return verdict.proposal.rows


def disclose(home, plan):
    return begin(home, FIRST_SUM, Asked(plan)).part.rows


def record_score(home, model, bundle):
    asked = Asked(ScoreRequest(model=model), bundle)
    if (reply := decide(home, "scores", asked)).waits:
        _say_yes(home, SCORES, asked)
        reply = decide(home, "scores", asked)
    return reply.entry
