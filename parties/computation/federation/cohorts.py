"""Who was in each pooled regression of the study, so that no two of them give a client away."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from inpp.federated.regression.differencing import exposed_by
from inpp.models.bundle.federation import FEWEST_SECURE
from inpp.parties.computation.store import history
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InputError, quoted


@dataclass(frozen=True)
class Cohorts:
    """The study's earlier regressions, beside a new one that is `secure` or plain."""

    home: ComputeHome
    secure: bool = True

    def check(self, clients: Collection[str]) -> None:
        """Refuse clients with which an owner's sums would follow from those of other runs.

        Owners that have let the server see their own sums hide nobody, and need no hiding.
        """
        runs, shown = defaultdict[str, set[str]](set), set(() if self.secure else clients)
        query = "SELECT party, kind, mark FROM history WHERE kind IN ('regression', 'shown')"
        for party, kind, run in self.home.database.query(f"{query} ORDER BY rowid"):
            (runs[run] if kind == "regression" else shown).add(party)
        hidden = [{*cohort} - shown for cohort in (*runs.values(), clients)]
        if exposed := exposed_by(hidden):
            last = sorted([*runs.values()][-1])
            raise InputError(
                f"With the study's earlier regressions, this one would give away the sums of "
                f"{quoted(exposed)}. Use --client for the same owners as before ({quoted(last)}), "
                f"or for ones that differ by {FEWEST_SECURE} or more, or use --aggregation plain "
                "with owners who consent to it.",
                code="cohort-exposes",
            )

    def record(self, run: str, clients: Collection[str]) -> None:
        """Note the clients before the first sum, since a run that fails has told something too."""
        self.check(clients)
        with self.home.database.transaction() as connection:
            for name in clients:
                history.add(connection, name, "regression", run)
        if not self.secure:
            note_consent(self.home, clients)


def note_consent(home: ComputeHome, owners: Collection[str]) -> None:
    """Note owners that are known to allow `plain_updates`."""
    with home.database.transaction() as connection:
        for name in owners:
            history.add(connection, name, "shown", "")
