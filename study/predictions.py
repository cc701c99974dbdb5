"""`predict`: a model's answers for a table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inpp.models.bundle.archive import Bundle
from inpp.parties.results.predictions import FigureTable, PredictionTable, Threshold
from inpp.rendering.figures import Grid
from inpp.rendering.text import Part
from inpp.storage.errors import InputError, plural
from inpp.storage.files import write_atomically
from inpp.study.arguments import path_or_none, takes
from inpp.study.data import Data, files_among, source_of, typed_labels
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.groups import Predicting
from inpp.study.options.local import Predict
from inpp.study.results import Notes, Shown
from inpp.study.signed import SignedModel
from inpp.tables import Boxes, Schema
from inpp.tables.reading.queries import read_queries
from inpp.tables.writing import ROW_COLUMN, to_csv

_SHOWN_ROWS = 10


@dataclass(eq=False, repr=False)
class Predictions(Shown):
    """A model's answers. `frame` has the CSV file's columns, under your DataFrame's index."""

    _table: PredictionTable
    _answers: np.ndarray
    _labels: Sequence[Hashable]
    _index: "pd.Index[Any] | None"
    _about: dict[str, Any]
    out: Path | None
    notes: Sequence[str]

    @cached_property
    def frame(self) -> pd.DataFrame:
        table, shares = self._table, self._answers
        columns: dict[str, Any] = dict(table.columns(shares))
        if isinstance(table, FigureTable):
            names = table.names
        else:
            columns["prediction"] = typed_labels(table.classes, self._labels)[table.calls(shares)]
            names = [f"p_{name}" for name in table.classes]
        columns |= dict(zip(names, shares.T, strict=True))
        if table.rows:
            columns[ROW_COLUMN] = table.rows
        return pd.DataFrame(columns, self._index)

    @property
    def summary(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        if self.out:
            return {"rows": len(self._answers), "out": str(self.out)} | self._about
        return self._table.fields(self._answers) | self._about

    @property
    def parts(self) -> Sequence[Part]:  # type: ignore[override]
        rows = plural(len(self._answers), "prediction")
        if self.out:
            return [f"Wrote {rows} to {self.out}."]
        first = self.frame.head(_SHOWN_ROWS).round(3)
        return [
            Grid(list(first.columns), list(first.itertuples(index=False))),
            f"`frame` has {rows}.",
        ]

    def to_csv(self) -> str:
        return to_csv(self._table.columns(self._answers))


class Query:
    """The steps of a prediction. Each refuses what it can before a row is sent anywhere."""

    def __init__(self, data: Data, options: Predicting, model: SignedModel | None = None) -> None:
        self.notes, self._data, self._options = Notes(options.on_note), data, options
        self._reading = options.reading(model.reading if model else None)
        self._out = path_or_none(options.out)
        is_frame = isinstance(data, pd.DataFrame)
        file = None if is_frame else source_of(data, self._reading, ())
        self._check_out(files_among(file, model and model.path))

    def read(self, schema: Schema, bundle: Callable[[], Bundle]) -> Boxes:
        """Read the table, and return all that a model may be given of it."""
        options, reading, keep = self._options, self._reading, self._options.keep
        cut = Threshold.of(options.threshold, options.positive, schema, reading, bundle)
        if options.at and not schema.time:
            raise InputError(
                "--at is for a model of a time to an event. Leave it out.", code="unused-option"
            )
        source = source_of(self._data, reading, [*schema.names, *keep])
        allow_absent = options.allow_missing_columns
        queries = read_queries(source, schema, reading, allow_absent=allow_absent)
        # Only now is it known which columns of an earlier output could have been kept.
        self._check_out([], keepable=[*queries.table.names, *reading.column_map])
        table = partial(FigureTable, at=options.at) if schema.axis else PredictionTable
        self._table: PredictionTable = table(
            queries,
            schema,
            keep=keep,
            row_numbers=options.row_numbers,
            notes=options.notes,
            threshold=cut,
        )
        self.notes.add(*self._table.remarks())
        return queries.boxes

    def predict(self, bundle: Bundle) -> np.ndarray:
        """Read the table, and give the model's answers."""
        boxes = self.read(bundle.schema, lambda: bundle)
        if isinstance(self._table, FigureTable):
            return self._table.of_model(bundle.model, boxes)
        return bundle.predict_proba(boxes)

    def of_chances(self, chances: np.ndarray) -> np.ndarray:
        """Give the answers that follow from a server's probabilities."""
        return self._table.of_chances(chances) if isinstance(self._table, FigureTable) else chances

    def answer(
        self, answers: np.ndarray, labels: Sequence[Hashable] = (), **about: Any
    ) -> Predictions:
        index = self._data.index if isinstance(self._data, pd.DataFrame) else None
        about |= self._table.threshold_fields()
        made = Predictions(self._table, answers, labels, index, about, self._out, self.notes)
        if self._out:
            write_atomically(self._out, made.to_csv(), private=True)
        return made

    def _check_out(self, inputs: list[Path], keepable: list[str] | None = None) -> None:
        if self._out:
            outputs = {self._out: kinds.predictions(keepable)}
            check_outputs(outputs, overwrite=self._options.overwrite, inputs=inputs)


@takes(Predict)
def predict(options: Predict) -> Predictions:
    """Predict a table of exact values or intervals. Sends nothing."""
    signed = SignedModel.of(options.model, options.signer)
    query = Query(options.data, options, signed)
    return query.answer(query.predict(signed.bundle), signed.labels)
