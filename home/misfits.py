"""The table's check, which guards every way out."""

from collections.abc import Collection, Sequence

from inpp.privacy.policy import Policy
from inpp.storage.errors import InputError
from inpp.tables import Records, Schema
from inpp.tables.records import DoesNotFit, Misfit
from inpp.tables.spelling import Vocabulary


def leaving_misfits(
    records: Records, study: Schema, hidden: Collection[str], policy: Policy
) -> list[Misfit]:
    """Give those of the columns that would leave, and that the policy does not accept."""
    accepted = Vocabulary(policy.accept_misfits, headers=True)
    leaving = {name for name in (*study.names, *study.outcome_names) if not accepted.matches(name)}
    return [misfit for misfit in records.misfits if misfit.column in leaving - {*hidden}]


def fit_objections(misfits: Sequence[Misfit]) -> list[str]:
    """Say why nothing new may leave. It is for a log, so it names only columns."""
    return [DoesNotFit({"The table": misfits}).for_log] if misfits else []


def check_fit(misfits: Sequence[Misfit]) -> None:
    for objection in fit_objections(misfits):
        raise InputError(objection)
