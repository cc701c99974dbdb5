"""What a node checks for itself, whatever its server says."""

from collections.abc import Collection, Sequence
from pathlib import Path

from inpp.federated.plan import Refused, RunPlan, SumTask
from inpp.storage.toml_files import TomlFile


class _Spent(TomlFile):
    WHAT = "record of unmasked rounds"

    number: int


def threshold_for(clients: int, plan: RunPlan) -> int:
    """Return the shares needed: a majority, so that no two disjoint sets could each unmask."""
    return max(plan.least_clients, clients // 2 + 1)


class Guard:
    """Holds a server to the plan. `folder` keeps what it must remember across restarts."""

    def __init__(self, plan: RunPlan, folder: Path) -> None:
        self.plan = plan
        self._file = folder / f"{plan.run}.toml"

    def admit(self, task: SumTask) -> None:
        if task.run != self.plan.run:
            raise Refused("The task is not of the run that the owner accepted.")
        if task.number > self.plan.last_sum:
            raise Refused("The run has had all the rounds that the owner accepted.")
        if (task.kind is None) == bool(self.plan.private or self.plan.regression):
            raise Refused("The task is not of the kind of run that the owner accepted.")
        if not task.kind and (task.number == 0) != (task.recipe is None):
            raise Refused("The counts are summed first, and only once.")
        self._check_unspent(task.number)

    def check_group(self, clients: int, shares: int, threshold: int) -> None:
        if shares != clients or not threshold_for(clients, self.plan) <= threshold <= clients:
            raise Refused(
                f"Secure aggregation must mask each client against all the others, and need a "
                f"majority of them, and at least {self.plan.least_clients}, to unmask."
            )
        if self.plan.regression and clients != len(self.plan.regression.clients):
            raise Refused("A regression's sums must be over the clients that its plan names.")

    def allow_unmasking(
        self,
        number: int,
        survivors: Sequence[int],
        lost: Sequence[int],
        *,
        own: int,
        group: Collection[int],
        threshold: int,
    ) -> None:
        """Check a request to unmask, and note its sum as used.

        `group` are the nodes that this one masked against, and itself.
        """
        # A node listed as both would have both of its masks removed.
        if sorted([*survivors, *lost]) != sorted(group) or own not in survivors:
            raise Refused("The survivors and the lost are not the nodes that shared keys.")
        fewest = max(threshold, self.plan.least_clients)
        if len(survivors) < fewest:
            raise Refused(f"No round is unmasked with fewer than {fewest} survivors.")
        self._check_unspent(number)
        _Spent(number=number).save(self._file, private=True)

    def _check_unspent(self, number: int) -> None:
        if self._file.exists() and number <= _Spent.load(self._file).number:
            raise Refused("No round is unmasked twice, and this one already was.")
