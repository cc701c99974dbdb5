"""The counts of a summary that gets noise. A person is in exactly one count of each column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inpp.privacy.small_cells import count_cells, count_ties, first_rows
from inpp.tables import Records, Schema
from inpp.tables.answers import FORMER_RANGES, NOISY_RANGES, Histogram, has_noisy_ties, noisy_ranges
from inpp.tables.columns import Column


@dataclass(frozen=True, eq=False)
class SummaryLayout:
    """For each of `columns`, and each class if `by_outcome`: its ranges, its gaps, and its ties.

    Classes share no person, so the split costs nothing more. No row bears on the layout.
    What release 0.2 drew `is_former`: it has fewer ranges, and no ties.
    """

    schema: Schema
    columns: Sequence[Column]
    by_outcome: bool = False
    is_former: bool = False

    def count(self, records: Records) -> np.ndarray:
        first = first_rows(records)
        strata = {"": first}
        if self.by_outcome:
            for code, name in enumerate(self.schema.classes):
                strata[name] = first[first.labels.codes == code]
        cells = {name: count_cells(own, self.schema) for name, own in strata.items()}
        ties = {name: count_ties(own, self.schema) for name, own in strata.items()}
        parts = [np.arange(0)]
        for column, outcome in self._parts():
            starts = [*self._ranges(column), column.cells]
            parts.append(ranges := np.add.reduceat(cells[outcome][column.name], starts))
            if self._has_ties(column):
                floor, ceiling = ties[outcome][column.name][[0, -1]]
                ranges[0] -= floor
                ranges[-2] -= ceiling
                parts.append(np.array([floor, ceiling]))
        return np.concatenate(parts)

    def histograms(self, counts: np.ndarray) -> tuple[Histogram, ...]:
        found, rest = [], iter(counts.tolist())
        for column, outcome in self._parts():
            ranges = tuple(next(rest) for _ in range(len(self._ranges(column)) + 1))
            ties = (next(rest), next(rest)) if self._has_ties(column) else ()
            found.append(Histogram(column=column.name, counts=ranges, ties=ties, outcome=outcome))
        return tuple(found)

    def _parts(self) -> Iterator[tuple[Column, str]]:
        for column in self.columns:
            is_split = self.by_outcome and column.name != self.schema.label
            for outcome in self.schema.classes if is_split else ("",):
                yield column, outcome

    def _ranges(self, column: Column) -> np.ndarray:
        return noisy_ranges(column, FORMER_RANGES if self.is_former else NOISY_RANGES)

    def _has_ties(self, column: Column) -> bool:
        return has_noisy_ties(column) and not self.is_former
