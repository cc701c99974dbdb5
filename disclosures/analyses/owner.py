"""The kind of question that counts the people in an analysis's scope, as a release counts all.

It is asked twice: for the counts, and then with a `vector` for the sums. One yes covers both.
"""

from dataclasses import replace

import numpy as np

from inpp.disclosures.kind import Asked, Cost
from inpp.disclosures.questions.noisy import Counting, Drawn, NoisyAnswer
from inpp.disclosures.questions.proposals import question_kind
from inpp.home.outcomes import check_scope, in_scope
from inpp.home.owner import OwnerHome
from inpp.home.population import hidden_columns
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.tallies import Counter
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError
from inpp.tables import Encoding, Records
from inpp.tables.answers import Answer, NoisyCounts, Question
from inpp.tables.scope import Scope
from inpp.tables.tallies import SumQuestion, TallyLayout


class _Counts(NoisyAnswer):
    @property
    def cost(self) -> Cost | None:
        """Count the sums too, since the yes to these covers them."""
        guarantee = self._question.guarantee
        return super().cost and Cost(rho_of(guarantee), guarantee.delta)


class _Sums(NoisyAnswer):
    is_approved = True


def propose(home: OwnerHome, asked: Asked[Question]) -> NoisyAnswer:
    question, study = asked.terms, home.study.schema
    scope, cost = _scope_in(question), question.guarantee
    check_scope(home, scope)
    layout = TallyLayout(scope.schema_in(study))
    home.policy.check(Encoding.of(record_epsilon=cost.epsilon, delta=cost.delta), layout.schema)
    try:
        layout.check_size()
        sums = (
            SumQuestion.from_vector(np.array(question.vector), layout) if question.vector else None
        )
    except InputError as error:
        raise Refusal(str(error)) from None

    def counter(records: Records) -> Counter:
        return Counter.of(in_scope(home, records.labelled(), scope), layout)

    first = Counting(
        about=[study.hash, scope.model_dump(mode="json"), hidden_columns(home, study)],
        what=f"counts of each column by class for {scope}, and then sums that go with them",
        purpose=f"tallies for {scope}",
        tables=layout.tables,
        count=lambda records: counter(records).columns(),
        share=1 - layout.second_share,
    )
    counts = _Counts(home, asked, first)
    if sums is None:
        return counts
    if not counts.is_approved:
        raise Refusal("The owner has not sent the counts that these sums would go with.")
    second = replace(
        first,
        about=[first.about, "sums"],  # and not the vector, so that they are drawn only once
        purpose=f"sums for {scope}",
        tables=1,
        count=lambda records: counter(records).sums(sums),
        share=layout.second_share,
        answer=_with_vector,
        kept={"asked": sums.to_vector()},
    )
    return _Sums(home, asked, second)


def _scope_in(question: Question) -> Scope:
    try:
        return Scope.model_validate_json(question.terms)
    except ValueError:
        raise Refusal(
            "The owner's inpp cannot read the analysis. It may need an upgrade."
        ) from None


def _with_vector(drawn: Drawn) -> Answer:
    values, vector = drawn.counts.tolist(), drawn.kept["asked"].tolist()
    return Answer(counts=NoisyCounts(noise=drawn.noise, values=values, vector=vector))


def _name(question: Question) -> tuple[str, str]:
    return f"analysis {question.terms}; {question.guarantee}", "tallies for a further analysis"


ANALYSIS = replace(
    question_kind("analysis", "a further analysis", propose, setting="further_analyses"), name=_name
)
