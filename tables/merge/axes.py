"""Joining the drafts' times to an event, or their measurements."""

from collections.abc import Mapping, Sequence

import numpy as np

from inpp.storage.errors import quoted
from inpp.tables.axes import OTHER_UNIT, Axis, MeasuredAxis
from inpp.tables.coarse_grid import measured_grid
from inpp.tables.merge.remarks import Remarks
from inpp.tables.schema import Schema
from inpp.tables.units import usual_unit


def merge_axes(drafts: Mapping[str, Schema], remarks: Remarks) -> Axis | None:
    """Give the shortest horizon, or the range that covers all. Other units are refused."""
    kinds = {(draft.time is None, draft.measured is None) for draft in drafts.values()}
    axes = [draft.axis for draft in drafts.values() if draft.axis]
    if len(kinds) > 1:
        remarks.problems.add("their outcomes differ. Draft all with --time, --measured or neither.")
    if len(kinds) > 1 or not axes:
        return None
    column, times = axes[0].column, [draft.time for draft in drafts.values() if draft.time]
    spans = [each.follow_up or each.horizon for each in times]
    spans = spans or [axis.edges[-1] - axis.edges[0] for axis in axes]
    units = {usual_unit(axis.column.unit) for axis in axes} - {""}
    if len(units) > 1 or max(spans) > OTHER_UNIT * min(spans):
        remarks.problems.add(
            f"{column.name!r} seems to be in different units, such as days and months: the drafts "
            f"span {quoted([f'{span:g}' for span in spans])}. Use --scale to draft in one unit."
        )
    if not times:
        return _covering([draft.measured for draft in drafts.values() if draft.measured])
    shortest = min(times, key=lambda each: each.horizon)
    if any(each.horizon != shortest.horizon for each in times):
        remarks.notes.append(f"The drafts' horizons differ. It is the least, {shortest.horizon:g}.")
    return shortest


def _covering(axes: Sequence[MeasuredAxis]) -> MeasuredAxis:
    if all(axis == axes[0] for axis in axes):
        return axes[0]
    edges = np.concatenate([axis.edges for axis in axes])
    whole = bool((edges % 1 == 0.5).all())  # they are cut between whole numbers
    inset = 0.5 if whole else 0
    grid = measured_grid(float(edges.min()) + inset, float(edges.max()) - inset, whole=whole)
    low, high = np.mean([axis.middle_half for axis in axes], axis=0).tolist()
    return MeasuredAxis(column=axes[0].column.model_copy(update={"grid": grid}), usual=(low, high))
