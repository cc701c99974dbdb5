"""An answer that has been worked out, and the one way in which it gets into the ledger."""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.privacy.policy import Refusal
from inpp.storage.arrays import pack_arrays
from inpp.storage.errors import plural
from inpp.storage.formats import Format
from inpp.storage.values import canonical_json
from inpp.tables.answers import Answer, Question

FORMAT = Format()
LIMITS = {"describe": "max_summaries", "validate": "max_validations"}


@dataclass(frozen=True, eq=False)
class Plan:
    """`sentences` tell a steward what would leave. `give` draws any noise, and so is called last.

    `figures` are the answer, and `people` those it covers, where there is no noise.
    """

    subject: str
    sentences: Sequence[str]
    give: Callable[[], Answer]
    figures: Answer | None = None
    people: np.ndarray | None = None
    grids: dict[str, str] = field(default_factory=dict)


def subject_of(*parts: object) -> str:
    return hashlib.sha256(canonical_json(parts)).hexdigest()


def check_limit(home: OwnerHome, question: Question, plan: Plan) -> None:
    """Over all studies. An answer that has left before is free."""
    setting = LIMITS[question.kind]
    entries, most = home.ledger.entries(AnswerEntry), getattr(home.policy, setting)
    given = {entry.subject for entry in entries if entry.topic == question.kind and entry.subject}
    if plan.subject not in given and len(given) >= most:
        raise Refusal(
            f"The owner's `{setting}` allows {plural(most, 'different answer')}, all given. "
            "Ask the steward to raise it."
        )


def record(
    home: OwnerHome, question: Question, answer: Answer, plan: Plan | None = None
) -> AnswerEntry:
    """The ledger's entry for this answer. It is a new one unless the last says just the same."""
    subject = plan.subject if plan else ""
    about = question.kind, question.model
    earlier = [entry for entry in home.sent(AnswerEntry) if (entry.topic, entry.model) == about]
    for entry in reversed(earlier if plan else earlier[-1:]):
        if (entry.subject, entry.answer.model_dump()) == (subject, answer.model_dump()):
            return entry
    entry = AnswerEntry(topic=question.kind, model=question.model, answer=answer)
    if plan:
        fields = {"subject": subject, "mark": secrets.token_hex(16), "grids": plan.grids}
        if plan.people is not None:
            packed = pack_arrays({"people": plan.people.view(np.int64)}, {"format": FORMAT.version})
            fields["file"] = home.ledger.attach(packed)
        entry = entry.model_copy(update=fields)
    home.record(entry)
    home.expect(entry.accounts_for())
    return home.sent(AnswerEntry)[-1]
