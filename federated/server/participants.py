"""Which owner is behind which node, and why the others are not there."""

import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from inpp.federated.flower.grid import LongPollingGrid
from inpp.federated.plan import ALLOWING_REGRESSION
from inpp.federated.server.offers import Answer, Answers, RunOffer
from inpp.storage.errors import InppError, plural, quoted

_HOW_TO_APPROVE = (
    "A steward approves a run with `inpp input approve`, and an approval holds for the next run "
    "with the same settings."
)


class Participants:
    """The owners of a session. `candidates` may take part, and `nodes` have a node just now."""

    def __init__(
        self, grid: LongPollingGrid, folder: Path, offer: RunOffer, candidates: Collection[str]
    ) -> None:
        self._grid, self._folder, self._offer = grid, folder, offer
        self._candidates = set(candidates)
        self._answers: dict[str, Answer] = {}
        self._registered: dict[tuple[str, str], int | None] = {}
        self.nodes: dict[str, int] = {}
        grid.connected = self._refresh

    def names(self, nodes: Iterable[int]) -> tuple[str, ...]:
        owners = {node: name for (name, _), node in self._registered.items()}
        return tuple(sorted(owners[node] for node in nodes))

    def close_to_all_but(self, cohort: tuple[str, ...]) -> None:
        """Withdraw the offer from the others, who cannot join once the cohort is known."""
        if cohort and cohort != self._offer.invited:
            self._offer = self._offer.model_copy(update={"invited": cohort})
            self._offer.post(self._folder)

    def gather(
        self,
        quorum: int,
        seconds: float,
        say: Callable[[str], None],
        expected: Collection[str] | None = None,
    ) -> None:
        """Wait for a quorum. Given `expected`, also give them and all who answer time to come.

        An owner that waits for its steward has answered, and is still to come.
        """
        deadline, said = time.monotonic() + seconds, None
        while True:
            ready = set(self.names(self._grid.get_node_ids()))
            declined = {name for name, answer in self._answers.items() if answer.declined}
            coming = set() if expected is None else {*expected, *self._answers}
            coming = (coming & self._invited()) - ready - declined
            is_late = time.monotonic() > deadline
            if len(ready) >= quorum and (is_late or not coming):
                return
            # In mid-run, an owner that declines is given the time to mend what is wrong.
            is_hopeless = expected is not None and len(self._invited() - declined) < quorum
            if is_late or is_hopeless:
                raise self.shortfall(
                    f"The run needs {plural(quorum, 'client')}, and has {len(ready)}"
                    + (f" after waiting {seconds:g} s." if is_late else "."),
                    ready,
                )
            stage = self._waiting_for(coming or self._invited() - ready - declined)
            if stage != said:
                say(stage)
                said = stage
            self._grid.pause()

    def shortfall(self, problem: str, present: Collection[str]) -> InppError:
        """Give the error for `problem`, with why each owner that is not `present` is missing."""
        absent = sorted(self._invited() - set(present))
        sentences = [problem, *(f"{name!r} is missing: {self._why(name)}" for name in absent)]
        if self._unapproved(absent):
            return InppError(" ".join([*sentences, _HOW_TO_APPROVE]), code="awaits-approval")
        return InppError(" ".join(sentences), code="too-few-clients")

    def _waiting_for(self, missing: set[str]) -> str:
        unapproved = self._unapproved(missing)
        others = quoted(sorted(missing - set(unapproved)))
        if not unapproved:
            return f"waiting for {others}"
        stewards = f"the {'stewards' if unapproved[1:] else 'steward'} of {quoted(unapproved)}"
        awaited = f"{others} and for {stewards}" if others else stewards
        return f"waiting for {awaited}. {_HOW_TO_APPROVE}"

    def _unapproved(self, names: Iterable[str]) -> list[str]:
        return sorted(name for name in names if self._answers.get(name, Answer()).awaits_approval)

    def _invited(self) -> set[str]:
        return set(self._offer.invited) or self._candidates

    def _why(self, name: str) -> str:
        if (answer := self._answers.get(name)) is None:
            if any(owner == name for owner, _ in self._registered):
                return "Its daemon lost the connection. Start it again."
            if self._offer.plan.regression:
                cause = "Its daemon is not running, or its policy allows no regressions."
                return f"{cause} {ALLOWING_REGRESSION}"
            return "Its daemon is not running, or its policy does not set `federated = true`."
        if answer.declined:
            return answer.declined
        if answer.awaits_approval:
            return "Its steward has not approved the run yet."
        fault = self._grid.faults.get(self.nodes.get(name, 0))
        return fault or "Its node is not running. The owner's log gives the cause."

    def _refresh(self) -> Collection[int]:
        answers = Answers.to(self._offer.session, self._folder).owners
        self._answers = {n: answer for n, answer in answers.items() if self._offer.is_open_to(n)}
        self._candidates.update(self._answers)
        self.nodes = {}
        for name, answer in self._answers.items():
            if key := answer.node_key:
                if (name, key) not in self._registered:
                    self._registered[name, key] = self._grid.register(key.encode())
                if node := self._registered[name, key]:
                    self.nodes[name] = node
        return self.nodes.values()
