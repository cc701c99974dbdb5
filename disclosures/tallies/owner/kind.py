"""The kind of disclosure that releases tallies. A steward approves the request and its cost.

Nobody sees the noise before it is sent. The table is read only once something needs it.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from inpp.disclosures import in_short
from inpp.disclosures.kind import Asked, Cost, Kind, Proposal, Review
from inpp.disclosures.releases.advice import advise
from inpp.disclosures.releases.comparison import (
    Comparison,
    Difference,
    comparison_fields,
    last_approved,
)
from inpp.disclosures.releases.proposals import Reading, ReleaseProposal, Rows, name_release
from inpp.disclosures.tallies.owner import draws, proposals
from inpp.disclosures.tallies.owner.assessment import assess, size_warnings
from inpp.home import declines
from inpp.home.charges import budget_of, cap_objections
from inpp.home.owner import OwnerHome
from inpp.home.population import NEVER_COUNTED, Adding, Counted, Population, read_population
from inpp.privacy.ledger.entries import Approval, Entry, TalliesEntry
from inpp.privacy.noise.cost import best_auc
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError, describe

_SENT = "counts and sums of each variable over its patients, from which the study trains a model"
_ATTESTATION = (
    "A yes attests that none of these people was ever counted, under any id. Anyone who was, would "
    "spend a second budget."
)


class FirstUpload(ReleaseProposal):
    def __init__(self, home: OwnerHome, asked: Asked[Study]) -> None:
        self._home, self._study, self._seed = home, asked.terms, asked.seed
        self.plan = proposals.propose(
            home, asked.terms, by_steward=asked.by_steward, adding=asked.adding
        )

    @cached_property
    def population(self) -> Population:
        try:
            return read_population(self._home, self._study.schema)
        except (OSError, MemoryError) as error:  # to the study, a wait like any other
            raise InputError(describe(error)) from None

    @property
    def digest(self) -> str:
        return self.plan.digest(self._home.recipient, self.population)

    @property
    def cost(self) -> Cost | None:
        plan = self.plan
        return Cost(plan.rho, plan.cost.delta, plan.payers) if plan.is_drawn else None

    def recorded(self) -> TalliesEntry | None:
        is_pending = proposals.is_pending(self._home, self.plan)
        return None if is_pending else self._home.sent(TalliesEntry)[-1]

    def objections(self) -> list[str]:
        plan, budget = self.plan, budget_of(self._home)
        objections = [*declines.objections(self._home), *cap_objections(self._home)]
        spent = budget.spent(plan.payers) + plan.rho if plan.is_drawn else budget.spent()
        if best_auc(spent) > plan.policy.ceilings.get("membership", 1):
            objections.append("An attacker could do better than the policy's `max_membership`.")
        if proposals.unseen_draws(self._home, plan):
            objections.append("Tallies that were drawn for another study would go to this one.")
        return objections

    def review(self) -> Review:
        from inpp.disclosures.tallies import wording  # it is slow to load
        from inpp.rendering.html import page_of

        home, plan, population = self._home, self.plan, self.population
        counted = plan.counted(population)
        draws.check_nobody_has_gone(home, plan, population)
        found = assess(
            counted.records if counted else None,
            self._study.schema,
            self._study.encoding,
            budget_of(home),
            plan.payers if counted else None,
            plan.cost if counted else None,
            digest=self.digest,
            study=self._study.name,
            hidden=population.hidden,
            notes=population.records.notes,
        )
        last = self._compare(counted)
        changes = last.sentences() if last else []
        document = wording.review_document(found, changes=changes)
        if plan.adding == Adding.NEW_PEOPLE:
            document = replace(document, blocks=[*document.blocks, _ATTESTATION])
        return Review(
            document,
            question=f"Draw the noise for request {self.digest[:12]}, and send it?",
            outcome="Its noise is drawn and charged, and the daemon sends it.",
            fields=wording.request_fields(found) | comparison_fields(last, changes),
            files=wording.request_files(found, page_of(document)),
            misfits=counted.misfits if counted else [],
            in_short=in_short.of_figures(_SENT, in_short.NOISY),
        )

    def commit(self, approval: Approval) -> list[Entry]:
        page = self.review().files["report.html"] if approval == "manual" else ""
        return draws.draw_first(
            self._home, self.plan, self.population, approval=approval, page=page, seed=self._seed
        )

    def reading(self) -> Reading:
        records = self.population.records
        return Reading(len(records), [*records.notes], self.population.misfits)

    def warnings(self) -> list[str]:
        counted = self.plan.counted(self.population)
        return size_warnings(counted.records, self._study.schema, self.plan.cost) if counted else []

    def rows(self) -> Rows:
        approved = proposals.approved_draws(self._home, self.plan).values()
        batches = [batch for draw in approved for batch in draw.batches]
        return counted_rows(self.population, np.isin(self.population.batch, batches))

    def advice(self) -> list[str]:
        return advise(self._home, self._study, population=self.population)

    def _compare(self, counted: Counted | None) -> Comparison | None:
        if (last := last_approved(self._home)) is None:
            return None
        had = Counter(last.draws if isinstance(last, TalliesEntry) else ())
        now, new_rows, recounted = Counter([*self.plan.standing]), 0, 0
        if counted:
            now[-1] = 1  # the draw that is yet to be made
            if counted.new and counted.new.adding != Adding.EVERYONE:
                new_rows = len(counted.new.keys)
            recounted = len(counted.records) - new_rows
        parts = {"draws of noisy counts": Difference.of(had, now)}
        return Comparison.since(
            self._home, last, self._study, new_rows=new_rows, recounted_rows=recounted, parts=parts
        )


def counted_rows(population: Population, is_released: np.ndarray) -> Rows:
    """Account for the rows. Before the first batch nobody is held back, since it takes all."""
    is_late = population.batch == NEVER_COUNTED
    if not population.batches:
        is_late[:] = False
    return Rows.of(population.records, is_released, {"never_counted": is_late})


@dataclass(frozen=True, eq=False)
class SecondQuestion:
    """What the second upload answers. Without a `vector`, nothing more is drawn."""

    study: Study
    vector: np.ndarray


class SecondUpload(Proposal):
    """The approved tallies as they now stand. The yes to the first upload covers it."""

    is_approved = True

    def __init__(self, home: OwnerHome, asked: Asked[SecondQuestion]) -> None:
        self._home, self._asked = home, asked
        self._plan = proposals.propose(home, asked.terms.study)

    @property
    def digest(self) -> str:
        return self._plan.question

    def review(self) -> Review:
        raise NotImplementedError("it is reviewed with the first upload")

    def commit(self, approval: Approval) -> list[Entry]:
        home, plan, vector = self._home, self._plan, self._asked.terms.vector
        drawn = []
        if len(vector) and draws.unanswered(home, plan):
            population = read_population(home, plan.study.schema)
            drawn = [*draws.draw_second(home, plan, population, vector, self._asked.seed)]
        entry = draws.in_force(home, plan, drawn)
        return [*drawn, entry] if entry else []


TALLIES = Kind(
    topic=declines.RELEASE,
    noun="a release",
    terms=Study,
    name=partial(name_release, "tallies"),
    propose=FirstUpload,
)
SECOND_UPLOAD = Kind(
    topic="second upload",
    noun="the second upload",
    terms=SecondQuestion,
    name=lambda question: ("", "the second upload"),
    propose=SecondUpload,
)
