"""Turning a box into a description that fits exactly one person.

Some member holds each end of a range and each listed category, and often only one does. So the
description is: in this box, and in that cell. A box of one record is a description as it is.
"""

import numpy as np

from inpp.privacy.risk.attacker import Attacker
from inpp.privacy.risk.likelihood import ColumnModel
from inpp.tables import NumericColumn, Records
from inpp.tables.estimates import Estimate, share
from inpp.tables.sets import count_distinct

_BOXES = 500


def single_out(
    attacker: Attacker, members: Records, controls: Records
) -> tuple[Estimate, Estimate]:
    """The shares of boxes whose description fits exactly one member, and exactly one control."""
    schema, count = attacker.schema, len(attacker.groups)
    boxes = np.linspace(0, count - 1, min(count, _BOXES)).round().astype(int)
    starts = np.array([at.start for _, at in schema.layout()])
    is_numeric = np.array([isinstance(column, NumericColumn) for column in schema.columns])
    choices = _choose_cells(attacker, boxes)

    def isolated(records: Records) -> list[Estimate]:
        fits = attacker.misses(records.boxes, boxes) == 0
        rows, at = np.nonzero(fits & attacker.may_hold(records.labels.codes[:, None], boxes))
        cells, people = schema.to_cells(records.boxes), records.person_numbers()
        is_given = schema.middle_cells(cells) >= 0
        shares = []
        for positions, chosen in choices:
            position, cell = positions[at], chosen[at]
            feature = starts[position] + np.where(is_numeric[position], 0, cell)
            value = np.where(is_numeric[position], cell, 1)
            holds = (cells.lo[rows, feature] <= value) & (value <= cells.hi[rows, feature])
            holds = (holds & is_given[rows, position]) | (cell < 0)
            shares.append(share(count_distinct(at[holds], people[rows[holds]], len(boxes)) == 1))
        return shares

    results = zip(isolated(members), isolated(controls), strict=True)
    return max(results, key=lambda result: result[0].value)


def _choose_cells(attacker: Attacker, boxes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each box's column and cell, or -1: its rarest held cell, and the top of its widest range."""
    schema, population = attacker.schema, attacker.population
    everyone, codes = schema.to_cells(population.boxes), population.labels.codes
    shape = (2, len(boxes), len(schema.columns))
    costs, cells = np.full(shape, np.inf), np.full(shape, -1)
    for position, column, at in attacker.columns():
        model = ColumnModel(attacker, column, at, everyone, codes)
        costs[0, :, position], cells[0, :, position] = model.rarity[boxes], model.held[boxes, 0]
        if isinstance(column, NumericColumn):
            is_tight = np.isfinite(model.rarity[boxes])
            costs[1, is_tight, position] = -attacker.log_spans[boxes[is_tight], position]
            cells[1, is_tight, position] = attacker.cells.hi[boxes[is_tight], at.start]
    return [
        (positions, chosen[np.arange(len(boxes)), positions])
        for positions, chosen in zip(costs.argmin(axis=2), cells, strict=True)
    ]
