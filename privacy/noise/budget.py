"""What each batch of people has been charged, by the ledger, and what a policy's cap leaves."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from inpp.privacy.ledger.entries import ChargeEntry, Entry, FreshStartEntry, PeopleEntry, RunEntry
from inpp.privacy.ledger.expected import cost_in, told_in
from inpp.privacy.noise.cost import epsilon_of, rho_of
from inpp.privacy.policy import Policy, Refusal
from inpp.tables.guarantee import MEANINGFUL_EPSILON, Guarantee, Spending

_DECIMALS = 1e4
_LEAST_USEFUL = 0.002


def run_question(run: str) -> str:
    """Give what a private federated run is charged under."""
    return f"run {run}"


class Costs(NamedTuple):
    """The ρ that a ledger has charged each batch, and that which everyone bears from a lost one."""

    of_batches: list[float]
    lost: float

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Costs":
        """Add the charges up. A batch that `replaces` starts a new division of the same people.

        Another study may go on using an earlier division. Nobody knows which batch of one holds a
        person of the other, so all its batches bear what the other's dearest has gained.
        """
        costs, divisions, lost = list[float](), list[list[int]](), 0.0
        for entry in entries:
            match entry:
                case PeopleEntry():
                    if entry.replaces or not divisions:
                        divisions.append([])
                    divisions[-1].append(len(costs))
                    costs.append(entry.inherited)
                case ChargeEntry():
                    own = next(each for each in divisions if entry.batches[0] in each)
                    before = max(costs[batch] for batch in own)
                    for batch in entry.batches:
                        costs[batch] += entry.rho
                    gain = max(costs[batch] for batch in own) - before
                    for batch in {*range(len(costs))} - {*own}:
                        costs[batch] += gain
                case FreshStartEntry(spent=None):
                    lost += sum(map(cost_in, entry.forgone))
                case FreshStartEntry(spent=float(spent)):
                    costs, lost = [0.0] * len(costs), spent
        return cls(costs, lost)

    @property
    def most(self) -> float:
        return max(self.of_batches, default=0) + self.lost

    def account_for(self, mark: str) -> bool:
        """Say whether a mark is that of a cost which these reach, but for its rounding."""
        told = told_in(mark)
        return told is not None and told[0] <= epsilon_of(self.most, told[1]) + 2 / _DECIMALS


@dataclass(frozen=True, eq=False)
class Budget:
    """The costs in a whole ledger, over every study, against a policy. Costs are ρ, and so add."""

    entries: Sequence[Entry]
    policy: Policy
    asked_delta: float | None = None

    @property
    def delta(self) -> float:
        """That at which costs are stated: the cap's, or without a cap the request's."""
        return self.policy.delta if self.policy.is_capped else self.asked_delta or self.policy.delta

    @property
    def batches(self) -> list[PeopleEntry]:
        return [entry for entry in self.entries if isinstance(entry, PeopleEntry)]

    @property
    def charges(self) -> list[ChargeEntry]:
        return [entry for entry in self.entries if isinstance(entry, ChargeEntry)]

    def dearest(self, batches: Iterable[int] | None = None) -> float:
        """Give the most that this ledger has charged anyone in these batches, or in any."""
        costs = Costs.of(self.entries).of_batches
        return max(costs if batches is None else (costs[batch] for batch in batches), default=0)

    def spent(self, batches: Iterable[int] | None = None) -> float:
        """Give the dearest cost, with that of any lost ledger, which everyone bears."""
        return self.dearest(batches) + Costs.of(self.entries).lost

    def left(self, batches: Iterable[int] | None = None) -> float:
        cap = self.policy.cap
        return self.usable(rho_of(cap) - self.spent(batches)) if cap else math.inf

    def usable(self, rho: float) -> float:
        """Give a remainder, or 0 if it is only what rounding leaves when all is spent."""
        return rho if self.epsilon(rho) >= _LEAST_USEFUL else 0.0

    def check(self, rho: float, batches: Sequence[int] | None = None) -> None:
        """Refuse a cost that would take anyone in these batches beyond the cap, or hide little."""
        cap = self.policy.cap
        if not cap and rho > rho_of(Guarantee.of(MEANINGFUL_EPSILON, self.delta)):
            raise Refusal(
                f"The request costs ε = {self.epsilon(rho):g}, at which the noise hides little or "
                f"nothing. Ask for --record-epsilon {MEANINGFUL_EPSILON:g} or less, or the steward "
                "can allow it with a `record_epsilon` that is high enough."
            )
        if cap and self.spent(batches) + rho > rho_of(cap):
            left = self.epsilon(self.left(batches), up=False)
            fix = f"Ask for --record-epsilon {left:g} or less, or ask" if left else "Ask"
            raise Refusal(
                f"The request costs ε = {self.epsilon(rho):g}, which is beyond the owner's budget: "
                f"ε = {self.epsilon(self.spent(batches)):g} of its `record_epsilon` of "
                f"{cap.epsilon:g} is spent, at δ = {cap.delta:g}. Nothing was charged. "
                f"{fix} the steward to raise the cap."
            )

    def epsilon(self, rho: float, *, up: bool = True) -> float:
        """Convert a cost to ε, rounded to the safe side."""
        exact = epsilon_of(rho, self.delta) * _DECIMALS
        return (math.ceil(exact) if up else math.floor(exact)) / _DECIMALS

    def spending(self) -> Spending | None:
        """Sum the budget up. It is None for a home that has nothing to do with noise."""
        if not (self.policy.is_capped or self.charges):
            return None
        return Spending(
            epsilon=self.epsilon(self.spent()),
            delta=self.delta,
            cap=self.policy.record_epsilon,
            left=self.epsilon(self.left(), up=False) if self.policy.is_capped else None,
            per_row=any(batch.known_by != "person" for batch in self.batches),
            seeded=any(charge.seeded for charge in self.charges),
            outside=self.outside(),
        )

    def outside(self) -> tuple[str, ...]:
        """Name the kinds of thing that were sent without noise."""
        paid = {charge.question for charge in self.charges}
        kinds = (
            entry.unprotected()
            for entry in self.entries
            if not (isinstance(entry, RunEntry) and run_question(entry.run) in paid)
        )
        return tuple(dict.fromkeys(filter(None, kinds)))
