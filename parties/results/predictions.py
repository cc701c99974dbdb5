"""Predictions as a table that can be joined back to the file. Nothing here leaves the machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from inpp.models import links
from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.positive import check_threshold, event_of
from inpp.storage.errors import InputError, quoted
from inpp.tables import Boxes, Schema
from inpp.tables.reading import ReadOptions
from inpp.tables.reading.queries import Queries
from inpp.tables.spelling import fold_header
from inpp.tables.statuses import time_in_words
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
        schema.refuse_axis("--threshold", "Leave it out, and cut the output's column yourself.")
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
        self.rows = queries.table.rows if row_numbers else None
        self._has_notes = notes

    def _answer_names(self) -> list[str]:
        return ["prediction", *(f"p_{name}" for name in self.classes)]

    def _answer_columns(self, answers: np.ndarray) -> TextColumns:
        return prediction_columns(answers, self.classes, self.calls(answers))

    def _answer_fields(self, answers: np.ndarray) -> dict[str, Any]:
        calls = [self.classes[code] for code in self.calls(answers)]
        return {"classes": self.classes, "predictions": calls, "probabilities": answers.tolist()}

    @cached_property
    def _headers(self) -> dict[str, str]:
        """Each kept column's header. Ours never change, since programs read them."""
        ours = self._answer_names()
        if self.rows is not None:
            ours.append(ROW_COLUMN)
        if self._has_notes:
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

    def columns(self, answers: np.ndarray, part: slice = slice(None)) -> TextColumns:
        """Write the table, or the `part` of it that the `answers` are for."""
        columns: TextColumns = {}
        if self.rows is not None:
            columns[ROW_COLUMN] = list(map(str, self.rows[part].tolist()))
        for name, cells in self._kept.items():
            columns[self._headers[name]] = cells[part].to_pylist()
        columns |= self._answer_columns(answers)
        if self._has_notes:
            columns[NOTES_COLUMN] = self._queries.row_notes(part)
        return columns

    def fields(self, answers: np.ndarray) -> dict[str, Any]:
        """Give the table for JSON. Each list has an item for each row."""
        fields = self._answer_fields(answers)
        if self.rows is not None:
            fields["row_numbers"] = self.rows.tolist()
        if self._kept:
            fields["kept"] = {name: cells.to_pylist() for name, cells in self._kept.items()}
        if self._has_notes:
            fields["notes"] = self._queries.row_notes()
        return fields

    def threshold_fields(self) -> dict[str, Any]:
        cut = self._threshold
        return {"threshold": cut.value, "positive": self.classes[cut.positive]} if cut else {}

    def calls(self, probabilities: np.ndarray) -> np.ndarray:
        if (cut := self._threshold) is None:
            return np.asarray(probabilities.argmax(axis=1))
        return np.where(probabilities[:, cut.positive] >= cut.value, cut.positive, 1 - cut.positive)


class FigureTable(PredictionTable):
    """The table of a time or a measurement, whose answers are the numbers that `names` lists."""

    def __init__(self, queries: Queries, schema: Schema, at: Sequence[float], **more: Any) -> None:
        super().__init__(queries, schema, **more)
        self._schema, self.names = schema, list(links.Values._fields)
        if time := schema.time:
            time.check_times(at)
            self._times = {"risk": time.horizon} | {f"risk_at_{each:.10g}": each for each in at}
            self.names = list(self._times)

    def of_model(self, model: Ensemble, boxes: Boxes) -> np.ndarray:
        if self._schema.time:
            return np.column_stack([model.risk(boxes, each) for each in self._times.values()])
        return np.column_stack(model.values(boxes))

    def of_chances(self, chances: np.ndarray) -> np.ndarray:
        """Give the answers that follow from each range's chance, as a server sends them."""
        if time := self._schema.time:
            hazards = links.hazards_of(chances)
            return np.column_stack([links.risk_at(hazards, time, t) for t in self._times.values()])
        assert self._schema.measured
        return np.column_stack(links.values_of(chances, self._schema.measured))

    def remarks(self) -> list[str]:
        said = "`low` and `high` hold about 90% of true values."
        if time := self._schema.time:
            said = f"`risk` is the chance of the event by {time_in_words(time)}."
        return [*super().remarks(), said]

    def _answer_names(self) -> list[str]:
        return list(self.names)

    def _answer_columns(self, answers: np.ndarray) -> TextColumns:
        cells = ([f"{number:.8g}" for number in column] for column in answers.T.tolist())
        return dict(zip(self.names, cells, strict=True))

    def _answer_fields(self, answers: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.names, answers.T.tolist(), strict=True))
