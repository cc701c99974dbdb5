"""`predict`: a model's answers for a table."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.parties.results.predictions import FigureTable, PredictionTable, Threshold
from inpp.rendering.figures import Grid
from inpp.rendering.text import Part
from inpp.storage.errors import InputError, plural
from inpp.storage.files import replacing
from inpp.study.arguments import path_or_none, takes
from inpp.study.data import Data, files_among, is_frame, source_of, typed_labels
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.groups import Predicting
from inpp.study.options.local import Predict
from inpp.study.results import Notes, Shown
from inpp.study.signed import SignedModel
from inpp.tables import Boxes, Schema
from inpp.tables.reading.queries import read_queries
from inpp.tables.sets import slices_of
from inpp.tables.writing import ROW_COLUMN, to_csv

if TYPE_CHECKING:
    import pandas as pd

Answers = Callable[[slice], np.ndarray]  # gives those of some rows

_SHOWN_ROWS, _ROWS_AT_ONCE = 10, 20_000


@dataclass(eq=False, repr=False)
class Predictions(Shown):
    """A model's answers. `frame` has the CSV file's columns, under your DataFrame's index."""

    _table: PredictionTable
    _rows: int
    _answers: Answers
    _labels: Sequence[Hashable]
    _index: "pd.Index[Any] | None"
    _about: dict[str, Any]
    out: Path | None
    notes: Sequence[str]

    @cached_property
    def frame(self) -> "pd.DataFrame":
        return self._frame_of(slice(None))

    def _frame_of(self, part: slice) -> "pd.DataFrame":
        import pandas as pd

        table, shares = self._table, self._answers(part)
        columns: dict[str, Any] = dict(table.columns(shares, part))
        if isinstance(table, FigureTable):
            names = table.names
        else:
            columns["prediction"] = typed_labels(table.classes, self._labels)[table.calls(shares)]
            names = [f"p_{name}" for name in table.classes]
        columns |= dict(zip(names, shares.T, strict=True))
        if table.rows is not None:
            columns[ROW_COLUMN] = table.rows[part].astype(int)
        return pd.DataFrame(columns, None if self._index is None else self._index[part])

    @property
    def summary(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        if self.out:
            return {"rows": self._rows, "out": str(self.out)} | self._about
        return self._table.fields(self._answers(slice(None))) | self._about

    @property
    def parts(self) -> Sequence[Part]:  # type: ignore[override]
        rows = plural(self._rows, "prediction")
        if self.out:
            return [f"Wrote {rows} to {self.out}."]
        first = self._frame_of(slice(_SHOWN_ROWS)).round(3)
        return [
            Grid(list(first.columns), list(first.itertuples(index=False))),
            f"`frame` has {rows}.",
        ]

    def to_csv(self) -> str:
        return "".join(self.csv_parts())

    def csv_parts(self) -> Iterator[str]:
        """Write the CSV file's text, some rows at a time."""
        for part in slices_of(self._rows, _ROWS_AT_ONCE):
            yield to_csv(self._table.columns(self._answers(part), part), header=not part.start)


class Query:
    """The steps of a prediction. Each refuses what it can before a row is sent anywhere."""

    def __init__(self, data: Data, options: Predicting, model: SignedModel | None = None) -> None:
        self.notes, self._data, self._options = Notes(options.on_note), data, options
        self._reading = options.reading(model.reading if model else None)
        self._out = path_or_none(options.out)
        file = None if is_frame(data) else source_of(data, self._reading, ())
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
        self._rows = len(queries.boxes)
        return queries.boxes

    def predict(self, bundle: Bundle) -> Answers:
        """Read the table, and give the model's answers. A file's are made as it is written."""
        boxes = self.read(bundle.schema, lambda: bundle)

        def answers(part: slice) -> np.ndarray:
            if isinstance(self._table, FigureTable):
                return self._table.of_model(bundle.model, boxes[part])
            return bundle.predict_proba(boxes[part])

        return answers if self._out else answers(slice(None)).__getitem__

    def of_chances(self, chances: np.ndarray) -> Answers:
        """Give the answers that follow from a server's probabilities."""
        if isinstance(self._table, FigureTable):
            return self._table.of_chances(chances).__getitem__
        return chances.__getitem__

    def answer(
        self, answers: Answers, labels: Sequence[Hashable] = (), **about: Any
    ) -> Predictions:
        index = self._data.index if is_frame(self._data) else None
        about |= self._table.threshold_fields()
        made = Predictions(
            self._table, self._rows, answers, labels, index, about, self._out, self.notes
        )
        if self._out:
            with replacing(self._out, private=True) as file:
                file.writelines(text.encode() for text in made.csv_parts())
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
