"""The daemon's part under the `private` preset: keeping the study's tallies as approved."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from inpp.disclosures.tallies.owner import draws, proposals
from inpp.disclosures.tallies.owner.assessment import size_warnings
from inpp.disclosures.tallies.owner.proposals import TallyProposal
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.home.population import Population
from inpp.parties.input.outbox import Outbox
from inpp.privacy.noise.cost import best_auc
from inpp.protocol.messages import OwnerState
from inpp.storage.errors import InputError

log = logging.getLogger(__name__)


@dataclass
class TallySender:
    """`held` is the digest that the study holds, and `say` logs a sentence once. Hold the lock.

    The `population` is None if the table cannot be read. Whatever is wrong with the table is said
    at home, and never changes the state that the study is told.
    """

    home: OwnerHome
    outbox: Outbox
    proposal: TallyProposal
    population: Population | None
    held: str
    say: Callable[[int, str], None]
    seed: int | None

    def settle(self, asked: Sequence[float]) -> OwnerState:
        """What was approved goes first, since what is asked anew may be refused."""
        home = self.home
        if asked and self.held and self.population:
            with self._at_home("The second upload waits."):
                draws.answer(home, self.proposal, self.population, np.array(asked), self.seed)
        self._send()
        if proposals.is_pending(home, self.proposal) and self._policy_approves():
            with self._at_home("It waits for the steward."):
                self._approve()
            self._send()
        if not proposals.is_pending(home, self.proposal):
            return OwnerState.RELEASED
        self.say(
            logging.INFO,
            "A request is ready, and no noise is drawn yet. "
            f"Review it with `inpp input approve --home {home.folder}`.",
        )
        return OwnerState.AWAITING_APPROVAL

    def _policy_approves(self) -> bool:
        """Raises `Refusal` if not even the steward could."""
        home, proposal, policy = self.home, self.proposal, self.proposal.policy
        budget = proposals.check(home, proposal)
        if policy.approval != "auto":
            return False
        objections = declines.objections(home)
        if not policy.is_capped:
            objections.append("The policy sets no `record_epsilon` to bound the cost.")
        spent = (
            budget.spent(proposal.payers) + proposal.rho if proposal.is_drawn else budget.spent()
        )
        if best_auc(spent) > policy.ceilings.get("membership", 1):
            objections.append("An attacker could do better than the policy's `max_membership`.")
        if proposals.unseen_draws(home, proposal):
            objections.append("Tallies that were drawn for another study would go to this one.")
        if objections:
            self.say(logging.WARNING, " ".join([*objections, "It waits for the steward."]))
        return not objections

    def _approve(self) -> None:
        if not (population := self.population):
            return
        if counted := self.proposal.counted(population):
            for warning in size_warnings(counted.records, population.schema, self.proposal.cost):
                self.say(logging.WARNING, warning)
        draws.record(self.home, self.proposal, population, approval="auto", seed=self.seed)
        self.proposal = proposals.propose(self.home, self.proposal.study)

    @contextmanager
    def _at_home(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.say(logging.WARNING, f"{error} {consequence}")

    def _send(self) -> None:
        if recorded := draws.in_force(self.home, self.proposal):
            if self.held != recorded.digest:
                self.outbox.upload(recorded, self.proposal.study.schema)
                self.held = recorded.digest
                log.info("Released %s", recorded.describe())
            self.outbox.confirm(recorded)  # the receipt may have been lost with a connection
