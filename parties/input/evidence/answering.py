"""What an owner's policy and ledger let it answer to a question."""

import hashlib
import logging
from dataclasses import dataclass

from inpp.disclosures.questions import exact, noisy
from inpp.disclosures.questions.coverage import hides_labels
from inpp.disclosures.questions.proposals import Plan, check_limit, record
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.privacy.ledger.entries import AnswerEntry, ChargeEntry, ReleaseEntry
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import InppError, InputError
from inpp.tables.answers import Answer, Question

log = logging.getLogger(__name__)

_NO_PLAIN_UPDATES = (
    "Federated runs that differ by one site give its updates away, and the owner's policy does "
    "not allow that: it needs `plain_updates = true`, and no `record_epsilon`."
)


@dataclass(frozen=True, eq=False)
class Asked:
    """`bundle` is the model to score, not yet verified."""

    question: Question
    bundle: bytes = b""


def answer(
    home: OwnerHome, study: Study, asked: Asked, seed: int | None = None, *, approved: str = ""
) -> AnswerEntry:
    """The ledger's entry of what to send. `approved` is a subject that the steward said yes to."""
    question = asked.question
    with home.lock:
        try:
            if question.kind == "leave-out":
                _check_standing(home)
                _check_leaving_out(home)
                return record(home, question, Answer(agrees=True))
            plan = plan_answer(home, study, asked, seed)
            declined = declines.to_question(home, question)
            if plan.subject != approved and (declined or awaits_steward(home, plan)):
                return record(home, question, Answer(declined=declined, awaits_approval=True))
            given = plan.give() if approved else _give_unattended(plan)
            if given is None:
                return record(home, question, Answer(awaits_approval=True))
            return record(home, question, given, plan)
        except Refusal as refusal:
            return record(home, question, Answer(declined=str(refusal)))


def _give_unattended(plan: Plan) -> Answer | None:
    """Give None if the table stops the answer. To the study, that looks like any other wait."""
    try:
        return plan.give()
    except Refusal:
        raise
    except InputError as error:
        log.warning("%s The answer waits for the steward.", error)
        return None


def awaits_steward(home: OwnerHome, plan: Plan) -> bool:
    """Without a cap nothing else bounds what noise may cost, so that waits even under "auto"."""
    policy, is_noisy = home.policy, plan.figures is None
    has_left = any(entry.subject == plan.subject for entry in home.sent(AnswerEntry))
    is_allowed = policy.is_capped if is_noisy else policy.event_counts
    return not has_left and (policy.approval == "manual" or not is_allowed)


def plan_answer(home: OwnerHome, study: Study, asked: Asked, seed: int | None = None) -> Plan:
    """Raises `Refusal`. Nothing is recorded, and no noise is drawn."""
    _check_standing(home)
    question, policy, is_noisy = asked.question, home.policy, adds_noise(home, study)
    if question.kind == "describe":
        if not policy.summaries:
            raise Refusal("The owner's policy does not set `summaries = true`.")
        if is_noisy:
            plan = noisy.plan_summary(home, study.schema, question, seed)
        else:
            plan = exact.plan_summary(home, study, question)
    else:
        if not policy.validation:
            raise Refusal("The owner's policy does not set `validation = true`.")
        if hides_labels(home, home.cohorts()):
            raise Refusal("The owner hides its labels, so it does not score.")
        bundle, names = _open(home, study, asked), study.schema.classes
        classes = [code for code, name in enumerate(names) if question.positive in ("", name)]
        if not classes:
            raise Refusal("The question names a class that the study lacks.")
        if is_noisy:
            plan = noisy.plan_validation(home, question, bundle, classes, seed)
        else:
            plan = exact.plan_validation(home, study, question, bundle, classes)
    check_limit(home, question, plan)
    return plan


def adds_noise(home: OwnerHome, study: Study) -> bool:
    """Even without a cap, an owner that has kept to noise, or is asked to, sends nothing exact."""
    policy, ledger = home.policy, home.ledger
    has_kept_to_it = ledger.entries(ChargeEntry) and not ledger.entries(ReleaseEntry)
    only_tallies = policy.presets and all(each.mechanism.is_tallied for each in policy.presets)
    is_asked = study.encoding.mechanism.is_tallied
    return bool(policy.is_capped or has_kept_to_it or only_tallies or is_asked)


def _check_standing(home: OwnerHome) -> None:
    home.check_ledger()
    home.check_schema()
    if home.has_withdrawn:
        raise Refusal("The owner has withdrawn from the study.")


def _check_leaving_out(home: OwnerHome) -> None:
    policy = home.policy
    if policy.is_capped or not (policy.federated and policy.plain_updates):
        raise Refusal(_NO_PLAIN_UPDATES)


def _open(home: OwnerHome, study: Study, asked: Asked) -> Bundle:
    question, name = asked.question, home.membership.name
    if hashlib.sha256(asked.bundle).hexdigest() != question.bundle:
        raise InppError(f"The model for validating {question.model} is not the one asked about.")
    bundle = Bundle.open(asked.bundle, home.membership.signer, source="The model to validate")
    card, run = bundle.card, bundle.card.federation
    if bundle.schema.hash != study.schema.hash:
        raise Refusal("The model is of another study.")
    if name in (*(each.owner for each in card.contributions), *(run.clients if run else ())):
        raise Refusal("The model has learned from this owner, so its figures would flatter it.")
    if run and question.left_out:
        _check_leaving_out(home)
    return bundle
