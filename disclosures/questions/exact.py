"""Answers without noise. Every count and figure in them stands for at least k people."""

from collections.abc import Callable, Mapping

import numpy as np

from inpp.disclosures.questions.coverage import FORMAT, Covered
from inpp.disclosures.questions.proposals import AnswerProposal
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import AnswerEntry, Approval, Entry
from inpp.privacy.small_cells import LEAST_K
from inpp.rendering.blocks import Block
from inpp.storage.arrays import pack_arrays
from inpp.tables.answers import Answer, Question


class ExactAnswer(AnswerProposal):
    """An answer without noise. `describe` shows it, and `grids` hashes each column's cells."""

    def __init__(
        self,
        home: OwnerHome,
        question: Question,
        subject: str,
        answer: Answer,
        covered: Covered,
        describe: Callable[[], list[Block]],
        grids: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(home, question, subject)
        self._answer, self._covered, self._describe = answer, covered, describe
        self._grids = dict(grids or {})

    def known_answer(self) -> Answer:
        return self._answer

    def objections(self) -> list[str]:
        if self._home.policy.event_counts:
            return []
        return ["The policy does not set `event_counts = true`."]

    def blocks(self) -> list[Block]:
        return self._describe()

    def commit(self, approval: Approval) -> list[Entry]:
        people = {"people": self._covered.people.view(np.int64)}
        people |= {f"part{n}": each.view(np.int64) for n, each in enumerate(self._covered.parts)}
        file = self._home.ledger.attach(pack_arrays(people, {"format": FORMAT.version}))
        return [self._entry(self._answer, file=file, grids=self._grids)]


def given_before(home: OwnerHome, subject: str) -> Answer | None:
    """Find a subject's first answer. It is sent as it was, whatever a later inpp would add."""
    return next((e.answer for e in home.ledger.entries(AnswerEntry) if e.subject == subject), None)


def least_people(home: OwnerHome) -> int:
    grouped = (cohort.encoding.k for cohort in home.cohorts())
    return max(LEAST_K, home.policy.min_k, home.study.encoding.k, *grouped)
