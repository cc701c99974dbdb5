"""What a table that does not fit the study's schema means for its approval."""

from collections.abc import Collection, Sequence
from pathlib import Path

from inpp.privacy.policy import Policy
from inpp.storage.errors import quoted
from inpp.tables import Records, Schema
from inpp.tables.records import Misfit
from inpp.tables.spelling import Vocabulary


def leaving_misfits(records: Records, study: Schema, hidden: Collection[str]) -> list[Misfit]:
    """Those of the columns that would leave: the study's, less the `hidden` ones."""
    leaving = {*study.names} - {*hidden}
    return [misfit for misfit in records.misfits if misfit.column in leaving]


def fit_objections(misfits: Sequence[Misfit], policy: Policy, home: Path) -> list[str]:
    """Why new rows may not be approved automatically. It is for a log, so it names only columns."""
    accepted = Vocabulary(policy.accept_misfits, headers=True)
    names = dict.fromkeys(m.column for m in misfits if m.column and not accepted.matches(m.column))
    said = (
        f"The table does not fit the study's schema in {quoted(names)}. "
        f"`inpp doctor --home {home}` gives the cause and the fix, and the policy's "
        "`accept_misfits` lets a column go as it is."
    )
    return [said] if names else []
