"""Who was in each pooled regression of the study, so that no two of them give a client away."""

from collections import defaultdict
from collections.abc import Collection

from inpp.federated.regression.cohorts import exposed_by
from inpp.models.bundle.federation import FEWEST_SECURE, Federation
from inpp.parties.computation.store import history
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InputError, quoted


def check(home: ComputeHome, settings: Federation, clients: Collection[str]) -> None:
    """Owners that have let the server see their own sums hide nobody, and need no hiding."""
    runs, shown = defaultdict[str, set[str]](set), set(() if settings.secure else clients)
    query = "SELECT party, kind, mark FROM history WHERE kind IN ('regression', 'shown')"
    for party, kind, run in home.database.query(f"{query} ORDER BY rowid"):
        (runs[run] if kind == "regression" else shown).add(party)
    hidden = [{*cohort} - shown for cohort in (*runs.values(), clients)]
    if exposed := exposed_by(hidden):
        last = sorted([*runs.values()][-1])
        raise InputError(
            f"With the study's earlier regressions, this one would give away the sums of "
            f"{quoted(exposed)}. Use --client for the same owners as before ({quoted(last)}), or "
            f"for ones that differ by {FEWEST_SECURE} or more, or use --aggregation plain with "
            "owners who consent to it."
        )


def record(home: ComputeHome, settings: Federation, run: str, clients: Collection[str]) -> None:
    """Before the first sum is asked for, since a run that fails has told something too."""
    check(home, settings, clients)
    with home.database.transaction() as connection:
        for name in clients:
            history.add(connection, name, "regression", run)
    if not settings.secure:
        note_consent(home, clients)


def note_consent(home: ComputeHome, owners: Collection[str]) -> None:
    """For owners that are known to allow `plain_updates`."""
    with home.database.transaction() as connection:
        for name in owners:
            history.add(connection, name, "shown", "")
