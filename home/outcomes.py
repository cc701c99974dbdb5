"""Reading the columns that only some analyses need: further outcomes, and existing scores."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.home.population import hidden_columns
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError, quoted
from inpp.tables import Boxes, Records, Schema
from inpp.tables.reading import bind
from inpp.tables.records import Misfit
from inpp.tables.scope import Scope
from inpp.tables.sets import locate


def check_scope(home: OwnerHome, scope: Scope) -> None:
    """Refuse a scope that the schema or the policy does not allow. No row is read."""
    for problem in scope.problems(home.study.schema):
        raise Refusal(problem)
    check_unhidden(home, scope.columns)


def check_unhidden(home: OwnerHome, names: Collection[str]) -> None:
    hidden = hidden_columns(home, home.study.schema.with_outcomes())
    if kept := [name for name in names if name in hidden]:
        raise Refusal(f"The owner's policy has {quoted(kept)} under `never_release`.")


def with_outcomes(
    home: OwnerHome, records: Records, names: Collection[str]
) -> tuple[Records, Schema]:
    """Add any further outcomes among `names` to rows of the study's schema, and give their schema.

    The rows need their `row_numbers`. Each is read without regard to any other.
    """
    study = home.study.schema
    wide = study.with_outcomes(names)
    if wide.names == study.names:
        return records, study
    assert records.row_numbers is not None, "they were read from a file"
    read = _read(home, wide)
    check_fit(leaving_misfits(read, wide, [*study.names, study.label], home.policy))
    assert read.row_numbers is not None
    found = Boxes.concatenate([read.boxes, wide.domain()])  # a row that it lacks is missing there
    added, own = found[locate(records.row_numbers, read.row_numbers)], records.boxes
    lo = np.hstack([own.lo, added.lo[:, study.features :]])
    hi = np.hstack([own.hi, added.hi[:, study.features :]])
    return replace(records, boxes=Boxes(lo, hi)), wide


def _read(home: OwnerHome, wide: Schema) -> Records:
    """Read every row. Numbers are not clipped, so that a score keeps its order."""
    table = home.read_table(wide, row_by_row=True)
    return bind(table, wide, home.source.reading, labelled=False, clip=False)


def outcome_misfits(home: OwnerHome) -> list[Misfit]:
    """Give the misfits of the further outcomes that the table has."""
    study = home.study.schema
    if not study.outcomes:
        return []
    wide = study.with_outcomes()
    misfits = leaving_misfits(_read(home, wide), wide, [*study.names, study.label], home.policy)
    return [each for each in misfits if not each.is_lacking]


def outcome_notes(home: OwnerHome) -> list[str]:
    """Say what is amiss with the further outcomes that the table has."""
    try:
        return [f"{each} Until then no analysis can use it." for each in outcome_misfits(home)]
    except InputError as error:
        return [f"The further outcomes cannot be read. {error}"]


def in_scope(home: OwnerHome, records: Records, scope: Scope) -> Records:
    """Give the rows that are in a scope, as its own schema lays them out."""
    if not scope:
        return records
    return scope.apply(
        *with_outcomes(home, records, scope.columns), scope.schema_in(home.study.schema)
    )
