"""The owners' tallies for an analysis with a scope of its own, which come as answers."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable

import numpy as np

from inpp.models.bundle.card import Contribution, Training
from inpp.parties.computation.evidence.inquiries import new_question
from inpp.parties.computation.evidence.requests import inquiry_terms
from inpp.parties.computation.store import questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.answers import Answer, NoisyCounts
from inpp.tables.tallies import STEPS, SumQuestion, Tallies, TallyLayout


class Analysis:
    def __init__(self, home: ComputeHome, training: Training) -> None:
        if training.cost is None:
            raise InputError("A job with an outcome or a subgroup of its own needs a plan.")
        self._home, self._cost = home, training.cost
        self._scope = training.scope.model_dump_json()
        self._layout = TallyLayout(training.scope.schema_in(home.schema))
        self._first = inquiry_terms(self._cost, terms=self._scope)
        self._second = f"{self._first}; sums"

    def held(self) -> dict[str, tuple[Contribution, Tallies]]:
        """Give each owner's counts as a release of tallies, with the sums that go with them."""
        seconds = self._answers(self._second)
        found = {}
        for owner, (counts, _) in self._answers(self._first).items():
            sums, basis = seconds.get(owner, (None, ""))
            if len(counts.values) == self._layout.size:
                found[owner] = self._release(
                    owner, counts, sums if basis == _digest(counts) else None
                )
        return found

    def ask_for_sums(self, owners: Iterable[str], vector: np.ndarray) -> None:
        firsts = self._answers(self._first)
        with self._home.database.transaction() as connection:
            for owner in firsts.keys() & {*owners}:
                asked = new_question(
                    "analysis", self._cost, terms=self._scope, vector=vector.tolist()
                )
                questions.ask(connection, owner, asked, self._second, _digest(firsts[owner][0]))

    def silent(self) -> list[str]:
        """Name the owners that may yet send their sums."""
        unanswered = "SELECT owner FROM questions WHERE terms = ? AND is_open AND answer ISNULL"
        return sorted(row[0] for row in self._home.database.query(unanswered, self._second))

    def _answers(self, terms: str) -> dict[str, tuple[NoisyCounts, str]]:
        """Give each owner's figures, with what their question was based on."""
        rows: list[sqlite3.Row] = self._home.database.query(
            "SELECT owner, scored, basis FROM questions WHERE kind = 'analysis' AND terms = ? "
            "AND scored NOTNULL AND (basis = '' OR json_extract(answer, '$.counts') NOTNULL) "
            "AND owner IN usable ORDER BY owner",
            terms,
        )
        answers = (
            (row, Answer.model_validate(json.loads(row["scored"])["answer"])) for row in rows
        )
        return {row["owner"]: (each.counts, row["basis"]) for row, each in answers if each.counts}

    def _release(
        self, owner: str, counts: NoisyCounts, sums: NoisyCounts | None
    ) -> tuple[Contribution, Tallies]:
        sizes = SumQuestion.sizes(self._layout)
        answered = [sums] if sums and (len(sums.vector), len(sums.values)) == sizes else []
        tallies = Tallies(
            self._layout.schema.hash,
            Encoding.of(record_epsilon=self._cost.epsilon, delta=self._cost.delta),
            counts=np.round(STEPS * np.array([counts.values])),
            scales=STEPS * np.array([counts.noise]),
            questions=np.reshape([each.vector for each in answered], (-1, sizes[0])),
            answers=np.round(
                STEPS * np.reshape([each.values for each in answered], (-1, sizes[1]))
            ),
            answer_scales=STEPS * np.array([each.noise for each in answered]),
        )
        contribution = Contribution(
            owner=owner,
            encoding=tallies.encoding,
            digest=hashlib.sha256(tallies.to_bytes()).hexdigest(),
            en_boxes=tallies.counts.size,
            in_boxes=tallies.answers.size,
            min_group=0,
        )
        return contribution, tallies


def _digest(counts: NoisyCounts) -> str:
    return hashlib.sha256(counts.model_dump_json().encode()).hexdigest()
