"""The daemon's part under the `private` preset: keeping the study's tallies as approved."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from inpp.parties.input.approval import declines
from inpp.parties.input.approval.fit import fit_objections, leaving_misfits
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.parties.input.private import proposals, tallying
from inpp.parties.input.private.assessment import assess
from inpp.parties.input.private.proposals import TallyProposal
from inpp.privacy.noise.budget import Budget
from inpp.protocol.messages import OwnerState

log = logging.getLogger(__name__)


@dataclass
class TallySender:
    """`held` is the digest that the study holds, and `say` logs a sentence once. Hold the lock."""

    home: OwnerHome
    outbox: Outbox
    proposal: TallyProposal
    held: str
    say: Callable[[int, str], None]
    seed: int | None

    def settle(self, asked: Sequence[float]) -> OwnerState:
        """What was approved goes first, since what is asked anew may be refused."""
        home, proposal = self.home, self.proposal
        try:
            if asked and self.held:
                tallying.answer(home, proposal, np.array(asked), self.seed)
        finally:
            self._send()
        if proposals.is_pending(home, proposal):
            if not self._is_approved_by_policy(proposals.check(home, proposal)):
                self.say(
                    logging.INFO,
                    f"The request {proposal.digest[:12]} is ready, and no noise is drawn yet. "
                    f"Review it with `inpp input approve --home {home.folder}`.",
                )
                return OwnerState.AWAITING_APPROVAL
            tallying.record(home, proposal, approval="auto", seed=self.seed)
            self.proposal = proposals.with_ledger(home, proposal)
            self._send()
        return OwnerState.RELEASED

    def _is_approved_by_policy(self, budget: Budget) -> bool:
        policy, study, counted = self.proposal.policy, self.proposal.study, self.proposal.counted
        if policy.approval != "auto":
            return False
        records, batches = (counted.records, counted.batches) if counted else (None, None)
        found = assess(records, study.schema, study.encoding, budget, batches, digest="", hidden=())
        for warning in found.size_warnings:
            self.say(logging.WARNING, warning)
        objections = ["The policy sets no `record_epsilon` to bound the cost."] * (not found.cap)
        if found.best_auc > policy.ceilings.get("membership", 1):
            objections.append("An attacker could do better than the policy's `max_membership`.")
        population = self.proposal.population
        misfits = leaving_misfits(population.records, study.schema, population.hidden)
        objections += fit_objections(misfits if counted else (), policy, self.home.folder)
        objections += declines.objections(self.home)
        if objections:
            self.say(logging.WARNING, " ".join([*objections, "It waits for the steward."]))
        return not objections

    def _send(self) -> None:
        if recorded := tallying.in_force(self.home, self.proposal):
            if self.held != recorded.digest:
                self.outbox.upload(recorded, self.proposal.study.schema)
                self.held = recorded.digest
                log.info("Released %s", recorded.describe())
            self.outbox.confirm(recorded)  # the receipt may have been lost with a connection
