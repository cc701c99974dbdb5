"""What every kind of question shares: its quota, its approval, and its entry in the ledger."""

import secrets
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from inpp.disclosures import in_short
from inpp.disclosures.kind import Asked, Kind, Proposal, Quota, Review, digest_of
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import AnswerEntry, ChargeEntry, ReleaseEntry
from inpp.rendering.blocks import Block, Document
from inpp.tables.answers import Answer, Question

_SENT = {
    "describe": "how many of its patients have each value of each variable",
    "validate": "figures of how well a model predicts for its patients",
}


class AnswerProposal(Proposal):
    """An answer with figures. Equal subjects are one disclosure, which is approved once."""

    protection = in_short.EXACT

    def __init__(self, home: OwnerHome, question: Question, subject: str) -> None:
        self._home, self._question, self._subject = home, question, subject

    @property
    def subject(self) -> str:
        return self._subject

    @property
    def digest(self) -> str:
        return digest_of(self._subject)

    @property
    def is_approved(self) -> bool:
        return any(entry.subject == self._subject for entry in self._home.sent(AnswerEntry))

    @abstractmethod
    def known_answer(self) -> Answer | None:
        """Give the answer, unless its noise is yet to be drawn."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """Tell a steward what would be sent."""

    def recorded(self) -> AnswerEntry | None:
        if (answer := self.known_answer()) is None:
            return None
        same = self._subject, self._question.model, answer.model_dump()
        sent = reversed(self._home.sent(AnswerEntry))
        return next((e for e in sent if (e.subject, e.model, e.answer.model_dump()) == same), None)

    def review(self) -> Review:
        blocks, topic = self.blocks(), self._question.kind
        if earlier := [e for e in self._home.sent(AnswerEntry) if e.topic == topic and e.subject]:
            blocks.append(f"Last sent at {earlier[-1].time}: {earlier[-1].describe()}.")
        what = _SENT.get(topic, "counts and sums over its patients")
        short = in_short.of_figures(what, self.protection)
        return Review(Document("What this answer gives away", blocks), in_short=short)

    def _entry(self, answer: Answer, **more: Any) -> AnswerEntry:
        about = {"subject": self._subject, "mark": secrets.token_hex(16)}
        return answer_entry(self._question, answer).model_copy(update=about | more)


def question_kind(
    topic: str,
    noun: str,
    propose: Callable[[OwnerHome, Asked[Question]], Proposal],
    *,
    setting: str = "",
    quota: Quota | None = None,
) -> Kind[Question, Proposal]:
    """Make a kind of question. `setting` is a key of the policy."""
    return Kind(
        topic=topic,
        noun=noun,
        setting=setting,
        quota=quota,
        terms=Question,
        name=partial(_name, noun),
        propose=propose,
        excuse=_excuse,
        grant=_announced,
    )


def _announced(question: Question) -> object:
    """Give what a plan says of a question ahead, when its model does not exist yet."""
    known = question.model_dump(include={"by_outcome", "terms", "compare", "subgroups"})
    return [str(question.guarantee), known]


def answers_given(topic: str, home: OwnerHome) -> set[str]:
    return {e.subject for e in home.ledger.entries(AnswerEntry) if e.topic == topic and e.subject}


def answer_entry(question: Question, answer: Answer) -> AnswerEntry:
    return AnswerEntry(topic=question.kind, model=question.model, answer=answer)


def adds_noise(home: OwnerHome) -> bool:
    """Say whether answers are noisy: under a cap, or if the owner or its study keeps to noise."""
    policy, ledger = home.policy, home.ledger
    has_kept_to_it = ledger.entries(ChargeEntry) and not ledger.entries(ReleaseEntry)
    only_noise = policy.presets and all(each.mechanism.is_charged for each in policy.presets)
    is_asked = home.study.encoding.mechanism.is_charged
    return bool(policy.is_capped or has_kept_to_it or only_noise or is_asked)


def _name(noun: str, question: Question) -> tuple[str, str]:
    """Leave the question's id out, so that a no still stands when the same is asked again."""
    key = f"{question.kind} {question.model}; {question.guarantee}; class {question.positive!r}"
    return key, f"{noun} of {question.model or 'the table'}"


def _excuse(asked: Asked[Question], declined: str, waits: bool) -> AnswerEntry:
    return answer_entry(asked.terms, Answer(declined=declined, awaits_approval=waits))
