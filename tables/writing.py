"""Writing boxes and predictions as tables that people, and our own reader, can open."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

import numpy as np

from inpp.tables.release import Groups
from inpp.tables.schema import CategoryColumn, NumericColumn, Schema
from inpp.tables.sets import Boxes

TextColumns = dict[str, list[str]]

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula.

    >>> as_text_cell("=1+1"), as_text_cell("-1")
    ("'=1+1", '-1')
    """
    is_risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if is_risky and not _PLAIN_NUMBER.fullmatch(text) else text


def to_csv(columns: Mapping[str, Sequence[str]]) -> str:
    out = io.StringIO()
    # The csv module quotes a cell only for the characters of its own line end.
    has_return = any("\r" in cell for cells in (columns, *columns.values()) for cell in cells)
    writer = csv.writer(
        out, lineterminator="\n", quoting=csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL
    )
    writer.writerow(map(as_text_cell, columns))
    writer.writerows(zip(*(map(as_text_cell, cells) for cells in columns.values()), strict=True))
    return out.getvalue()


def format_numbers(values: np.ndarray) -> list[str]:
    """The shortest text that reads back as the same number."""
    distinct, which = np.unique(values + 0.0, return_inverse=True)
    texts = np.array([repr(value).removesuffix(".0") for value in distinct.tolist()], object)
    return list(texts[which])


def category_sets(possible: np.ndarray, column: CategoryColumn) -> list[str]:
    sets, which = np.unique(possible > 0, axis=0, return_inverse=True)
    names = np.array(column.categories, object)
    return list(np.array(["|".join(names[chosen]) for chosen in sets], object)[which])


def box_columns(boxes: Boxes, schema: Schema) -> TextColumns:
    """`NAME_lo` and `NAME_hi` for a numeric column, and `NAME` as `a|b` for a category column."""
    columns = {}
    for column, at in schema.layout():
        if isinstance(column, NumericColumn):
            columns[f"{column.name}_lo"] = format_numbers(boxes.lo[:, at.start])
            columns[f"{column.name}_hi"] = format_numbers(boxes.hi[:, at.start])
        else:
            columns[column.name] = category_sets(boxes.hi[:, at], column)
    return columns


def group_columns(groups: Groups, schema: Schema) -> TextColumns:
    """A line for each group: its ranges, `label` and `count`."""
    columns = {
        f"{name}_set" if name in ("label", "count") else name: cells
        for name, cells in box_columns(groups.boxes, schema).items()
    }
    columns["label"] = [schema.classes[code] for code in groups.labels.codes]
    columns["count"] = format_numbers(groups.counts)
    return columns


def prediction_columns(probabilities: np.ndarray, classes: Sequence[str]) -> TextColumns:
    """`prediction`, and `p_CLASS` for each class."""
    columns = {"prediction": [classes[code] for code in probabilities.argmax(axis=1)]}
    for name, shares in zip(classes, probabilities.T, strict=True):
        columns[f"p_{name}"] = [f"{share:.6g}" for share in shares.tolist()]
    return columns
