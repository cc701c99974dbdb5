"""Writing boxes and predictions as tables that people, and our own reader, can open."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

import numpy as np

from inpp.tables.columns import NumericColumn
from inpp.tables.release import Groups, RecordSets, Release
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes, LabelSets
from inpp.tables.spelling import SET_COLUMN

TextColumns = dict[str, list[str]]

# In a table of predictions. The prefix goes before a kept column whose name is one of the table's.
ROW_COLUMN, NOTES_COLUMN, KEPT_PREFIX = "row", "notes", "input_"
EQUATION_HEADER = (
    *("term", "coefficient", "class", "part", "kind", "column", "category"),
    *("low", "high", "knot", "knots", "if_missing", "first", "second", "meaning"),
)

_MAY_BE_FORMULA = re.compile(r"\n[\s=+\-@]")  # among cells that each follow a line feed
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula.

    >>> as_text_cell("=1+1"), as_text_cell("-1")
    ("'=1+1", '-1')
    """
    is_risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if is_risky and not _PLAIN_NUMBER.fullmatch(text) else text


def to_csv(columns: Mapping[str, Sequence[str]], *, header: bool = True) -> str:
    out, written = io.StringIO(), ["\n".join(["", *cells]) for cells in columns.values()]
    # The csv module quotes a cell only for the characters of its own line end.
    has_return = any("\r" in text for text in (*columns, *written))
    writer = csv.writer(
        out, lineterminator="\n", quoting=csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL
    )
    if header:
        writer.writerow(map(as_text_cell, columns))
    safe = (
        map(as_text_cell, cells) if _MAY_BE_FORMULA.search(text) else cells
        for cells, text in zip(columns.values(), written, strict=True)
    )
    writer.writerows(zip(*safe, strict=True))
    return out.getvalue()


def format_numbers(values: np.ndarray) -> list[str]:
    """The shortest text that reads back as the same number."""
    distinct, which = np.unique(values + 0.0, return_inverse=True)
    texts = np.array([repr(value).removesuffix(".0") for value in distinct.tolist()], object)
    return list(texts[which])


def name_sets(members: np.ndarray, names: Sequence[str]) -> list[str]:
    """Each row of a (rows, names) array as `a|b`."""
    sets, which = np.unique(members > 0, axis=0, return_inverse=True)
    spelled = np.array(names, object)
    return list(np.array(["|".join(spelled[chosen]) for chosen in sets], object)[which])


def box_columns(boxes: Boxes, schema: Schema) -> TextColumns:
    """`NAME_lo` and `NAME_hi` for a numeric column, and `NAME` as `a|b` for a category column."""
    columns = {}
    for column, at in schema.layout():
        if isinstance(column, NumericColumn):
            columns[f"{column.name}_lo"] = format_numbers(boxes.lo[:, at.start])
            columns[f"{column.name}_hi"] = format_numbers(boxes.hi[:, at.start])
        else:
            columns[column.name] = name_sets(boxes.hi[:, at], column.categories)
    return columns


def release_columns(release: Release, schema: Schema) -> tuple[TextColumns, TextColumns]:
    """D_EN and D_IN: a line for each group, or for each record if the release has label sets."""
    sets, coarse, fine = release.sets, release.coarse, release.fine
    if not len(sets):
        return _group_columns(coarse, schema), _group_columns(fine, schema)
    in_fine = np.where(sets.boxes < len(fine), sets.boxes, -1)
    return (
        _record_columns(coarse, release.coarse_rows()[sets.boxes], sets, schema),
        _record_columns(fine, in_fine, sets, schema),
    )


def _group_columns(groups: Groups, schema: Schema) -> TextColumns:
    columns = _apart(box_columns(groups.boxes, schema), "label", "count")
    columns["label"] = [schema.classes[code] for code in groups.labels.codes]
    columns["count"] = format_numbers(groups.counts)
    return columns


def _record_columns(
    groups: Groups, box_of: np.ndarray, sets: RecordSets, schema: Schema
) -> TextColumns:
    """Write a line for each record. `box_of` is each set's row of `groups`, or -1.

    The boxes of `bins` overlap, and one that is no record's smallest still gets a line.
    """
    is_setless = ~np.isin(np.arange(len(groups)), box_of)
    classed = np.repeat(
        np.arange(len(groups)), np.where(groups.labels.codes < 0, is_setless, groups.counts)
    )
    order = np.flatnonzero(box_of >= 0)
    order = order[np.argsort(box_of[order], kind="stable")]
    labels = LabelSets.concatenate([groups.labels[classed], sets.labels[order]])
    boxes = groups.boxes[np.concatenate([classed, box_of[order]])]
    columns = _apart(box_columns(boxes, schema), "epsilon", "pseudonym")
    columns[SET_COLUMN] = name_sets(labels.ruled_out, schema.classes)
    if labels.epsilon is not None:
        columns["epsilon"] = format_numbers(labels.epsilon)
    if sets.pseudonyms.any():
        named = [row.tobytes().hex() if row.any() else "" for row in sets.pseudonyms[order]]
        columns["pseudonym"] = [""] * len(classed) + named
    return columns


def _apart(columns: TextColumns, *ours: str) -> TextColumns:
    return {f"{name}_set" if name in ours else name: cells for name, cells in columns.items()}


def prediction_columns(
    probabilities: np.ndarray, classes: Sequence[str], calls: np.ndarray
) -> TextColumns:
    """`prediction`, from the codes in `calls`, and `p_CLASS` for each class."""
    columns = {"prediction": [classes[code] for code in calls.tolist()]}
    for name, shares in zip(classes, probabilities.T, strict=True):
        columns[f"p_{name}"] = [f"{share:.6g}" for share in shares.tolist()]
    return columns
