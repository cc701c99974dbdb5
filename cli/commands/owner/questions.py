"""The part of `inpp input approve` that reviews a summary or a validation."""

from inpp.cli.commands.owner.asking import is_approved
from inpp.cli.output import warn
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.approval import requests
from inpp.parties.input.evidence import answering
from inpp.parties.input.gate import inbox
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.privacy.policy import Refusal
from inpp.rendering.text import lines_of
from inpp.reports.evidence.review import describe_figures
from inpp.storage.errors import InputError


def review_questions(owner: OwnerHome, *, yes: bool) -> None:
    """All of it goes to standard error, since the release's result follows."""
    for asked in inbox.questions(owner):
        study, question = owner.study, asked.question
        wish = f"to validate {question.model}" if question.model else "for a summary of the table"
        try:
            with owner.lock:
                plan = answering.plan_answer(owner, study, asked)
        except Refusal as refusal:
            warn(f"The study {study.name!r} asks {wish}, which is declined. {refusal}", "")
            continue
        request = requests.question_request(question)
        if not (declines.to_question(owner, question) or answering.awaits_steward(owner, plan)):
            continue
        figures = describe_figures(question, plan.figures, study.schema) if plan.figures else []
        warn(*lines_of([f"The study {study.name!r} asks {wish}.", *plan.sentences, *figures]))
        if earlier := [
            e for e in owner.sent(AnswerEntry) if e.topic == question.kind and e.subject
        ]:
            warn(f"Last sent at {earlier[-1].time}: {earlier[-1].describe()}.")
        if not is_approved(owner, request, "Send it?", yes=yes):
            warn("It was not sent.", "")
            continue
        with owner.lock:
            entry = answering.answer(owner, study, asked, approved=plan.subject)
            if entry.answer.has_figures:
                declines.take_back(owner, request.topic)
        if not entry.answer.has_figures:
            raise InputError(
                "The table or the policy changed while you were reading, so nothing was approved. "
                "Run `inpp input approve` again."
            )
        warn("Approved. It is in the ledger, and the daemon sends it.", "")
