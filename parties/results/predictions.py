"""Predictions as a table that can be joined back to the file. Nothing here leaves the machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.positive import check_threshold, event_of
from inpp.storage.errors import InputError, quoted
from inpp.tables import Schema
from inpp.tables.reading import ReadOptions
from inpp.tables.reading.queries import Queries
from inpp.tables.spelling import fold_header
from inpp.tables.writing import (
    KEPT_PREFIX,
    NOTES_COLUMN,
    ROW_COLUMN,
    TextColumns,
    prediction_columns,
)


@dataclass(frozen=True)
class Threshold:
    """A row is called the class `positive`, of two, from a probability of `value`."""

    value: float
    positive: int

    @classmethod
    def of(
        cls,
        value: float | None,
        positive: str | None,
        schema: Schema,
        reading: ReadOptions,
        bundle: Callable[[], Bundle],
    ) -> "Threshold | None":
        """Read the options. The `bundle` is asked for only if the schema has no event."""
        if value is None:
            if positive is not None:
                raise InputError("--positive names the class for --threshold. Add --threshold P.")
            return None
        check_threshold(value)
        names = reading.own_spellings(schema.classes)
        if len(names) != 2:
            raise InputError(
                f"--threshold is for two classes, and this model has {len(names)}. Leave it out, "
                "and cut the column p_CLASS that you need."
            )
        if positive is not None:
            return cls(value, schema.find_class(positive, names))
        event = event_of(bundle()) if schema.event is None else schema.event
        if event is None:
            raise InputError(
                f"This model does not show which of {quoted(names)} is the event. Name the class "
                "that --threshold is for with --positive CLASS."
            )
        return cls(value, event)


class PredictionTable:
    """All but the probabilities, so that a mistake in the options shows before a row is sent."""

    def __init__(
        self,
        queries: Queries,
        schema: Schema,
        *,
        keep: Sequence[str] = (),
        row_numbers: bool = False,
        notes: bool = False,
        threshold: Threshold | None = None,
    ) -> None:
        self._queries, self._threshold = queries, threshold
        self.classes = queries.options.own_spellings(schema.classes)
        self._kept = dict(map(queries.column, keep))
        self.rows = queries.table.rows.tolist() if row_numbers else None
        self._notes = queries.row_notes() if notes else None

    @cached_property
    def _headers(self) -> dict[str, str]:
        """Each kept column's header. Ours never change, since programs read them."""
        ours = ["prediction", *(f"p_{name}" for name in self.classes)]
        if self.rows:
            ours.append(ROW_COLUMN)
        if self._notes:
            ours.append(NOTES_COLUMN)
        reserved = set(map(fold_header, ours))
        headers, taken = {}, reserved | set(map(fold_header, self._kept))
        for name in self._kept:
            headers[name] = name
            if fold_header(name) in reserved:
                while fold_header(headers[name]) in taken:
                    headers[name] = KEPT_PREFIX + headers[name]
                taken.add(fold_header(headers[name]))
        return headers

    def remarks(self) -> list[str]:
        """What the user should hear about the table."""
        lines = list(self._queries.notes)
        lines += [
            f"The kept column {name!r} is headed {header!r}, since the output has its own."
            for name, header in self._headers.items()
            if header != name
        ]
        if cut := self._threshold:
            name = self.classes[cut.positive]
            lines.append(f"A row is called {name!r} from a probability of {cut.value:g}.")
        return lines

    def columns(self, probabilities: np.ndarray) -> TextColumns:
        columns = {ROW_COLUMN: list(map(str, self.rows))} if self.rows else {}
        columns |= {self._headers[name]: cells for name, cells in self._kept.items()}
        columns |= prediction_columns(probabilities, self.classes, self.calls(probabilities))
        return columns | ({NOTES_COLUMN: self._notes} if self._notes else {})

    def fields(self, probabilities: np.ndarray) -> dict[str, Any]:
        """Give the table for JSON. Each list has an item for each row."""
        asked = {"row_numbers": self.rows, "kept": self._kept, "notes": self._notes}
        return {
            "classes": self.classes,
            "predictions": [self.classes[code] for code in self.calls(probabilities)],
            "probabilities": probabilities.tolist(),
            **{key: value for key, value in asked.items() if value},
        }

    def threshold_fields(self) -> dict[str, Any]:
        cut = self._threshold
        return {"threshold": cut.value, "positive": self.classes[cut.positive]} if cut else {}

    def calls(self, probabilities: np.ndarray) -> np.ndarray:
        if (cut := self._threshold) is None:
            return np.asarray(probabilities.argmax(axis=1))
        return np.where(probabilities[:, cut.positive] >= cut.value, cut.positive, 1 - cut.positive)
