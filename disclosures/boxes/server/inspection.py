"""Holding an upload to all that is promised of it and can be seen from outside.

Files are read a block at a time, so memory does not grow with the width of a table.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from inpp.disclosures.boxes.server.edges import Edges
from inpp.models.bundle.card import Contribution
from inpp.protocol.arrays import check_values
from inpp.storage.errors import InputError, Problems, name_rows
from inpp.storage.packing import PackedFile
from inpp.tables import Boxes, Encoding, Groups, LabelSets, Schema
from inpp.tables.limits import MAX_EPSILON, MAX_ROWS
from inpp.tables.release import unrefined

T = TypeVar("T")

_BLOCK_CELLS = 60_000
_THREADS = 2
_OUTSIDE = "outside the schema's domain. Clip to its ends."
_NO_NESTING = (
    "D_IN does not nest in D_EN. A refined box must be exactly its finer groups, which are listed "
    "in the order of their boxes."
)


def inspect_release(file: PackedFile, schema: Schema, owner: str, digest: str) -> Contribution:
    encoding = Encoding(**file.layout.header["encoding"])
    mechanism = encoding.mechanism
    counts = {part: file.read(f"{part}.count") for part in ("en", "in")}
    if not len(counts["en"]) + len(counts["in"]):
        raise InputError("The upload has no boxes. Send it once a group can be formed.")

    least = dict(zip(counts, mechanism.least_counts(encoding.k), strict=True))
    codes = _check_groups(file, schema, counts, least, on_grid=mechanism.on_grid)
    parents = file.read("in.parent")
    if mechanism.nests:
        _check_nesting(file, schema, parents, counts, codes)
    elif (parents != -1).any():
        raise InputError(_NO_NESTING)
    whole = unrefined(len(counts["en"]), parents)
    due = [counts["in"] * (codes["in"] < 0), (counts["en"] * (codes["en"] < 0))[whole]]
    _check_sets(file, schema, np.concatenate(due), may_overlap=mechanism.overlaps)
    return Contribution(
        owner=owner,
        encoding=encoding,
        digest=digest,
        en_boxes=len(counts["en"]),
        in_boxes=len(counts["in"]),
        min_group=int(min(each.min(initial=MAX_ROWS) for each in counts.values())),
        label_sets=file.rows("sets.box"),
        rows=None if mechanism.overlaps else int(counts["in"].sum() + counts["en"][whole].sum()),
    )


def inspect_submission(file: PackedFile, schema: Schema) -> None:
    if not (records := file.rows("ruled_out")):
        raise InputError("The submission has no sets. Send at least one.")
    for rows in _blocks(records, schema):
        sizes = _read(file, "ruled_out", rows).sum(axis=1)
        if (wrong := (sizes < 1) | (sizes > len(schema.classes) - 2)).any():
            raise InputError(
                f"The submission, {name_rows(rows.start + np.flatnonzero(wrong) + 1)}: a set must "
                "rule out a class, and leave at least two open."
            )


def outside_domain(boxes: Boxes, schema: Schema) -> np.ndarray:
    """Which rows stray outside the schema's ends, or hold no proper set of categories."""
    return ~schema.domain().contains(boxes) | _improper_categories(boxes, schema)


def _improper_categories(boxes: Boxes, schema: Schema) -> np.ndarray:
    wrong = np.zeros(len(boxes), bool)
    for _, at in schema.categorical():
        proper = Boxes.of_categories(boxes.hi[:, at] > 0)
        same = (proper.lo == boxes.lo[:, at]) & (proper.hi == boxes.hi[:, at])
        wrong |= ~same.all(axis=1) | ~proper.hi.any(axis=1)
    return wrong


def _check_groups(
    file: PackedFile,
    schema: Schema,
    counts: dict[str, np.ndarray],
    least: dict[str, int],
    *,
    on_grid: bool,
) -> dict[str, np.ndarray]:
    """Returns the class of each part's boxes."""
    edges = Edges(schema) if on_grid else None
    codes = {part: np.empty(len(counts[part]), np.int16) for part in counts}

    def faults_in(part: str, rows: slice) -> list[tuple[str, np.ndarray]]:
        labels = LabelSets(_read(file, f"{part}.ruled_out", rows))
        groups = Groups(_boxes(file, part, rows), labels, counts[part][rows])
        codes[part][rows] = labels.codes
        return [
            (problem, rows.start + np.flatnonzero(wrong) + 1)
            for wrong, problem in _faults(groups, schema, least[part], edges)
            if wrong.any()
        ]

    problems = Problems("The upload")
    for part in counts:
        faults: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        for block in _each_block(partial(faults_in, part), len(counts[part]), schema):
            for problem, rows in block:
                faults[problem].append(rows)
        for problem, found in faults.items():
            problems.add(f"D_{part.upper()}, {name_rows(np.concatenate(found))}: {problem}")
    problems.raise_if_any()
    return codes


def _faults(
    groups: Groups, schema: Schema, least: int, edges: Edges | None
) -> Iterator[tuple[np.ndarray, str]]:
    boxes, labels = groups.boxes, groups.labels
    sizes = labels.sizes
    yield (sizes > 0) & (sizes < labels.classes - 1), "the label is not one class, or none."
    yield groups.counts < least, f"the box stands for fewer than {least} records. Withhold it."
    yield groups.counts > MAX_ROWS, "the count is larger than any table."
    off_grid = edges.are_off_grid(boxes) if edges else None
    if off_grid is not None and not off_grid.any():  # so every number is within the ends too
        yield _improper_categories(boxes, schema), _OUTSIDE
        return
    yield (strays := outside_domain(boxes, schema)), _OUTSIDE
    if off_grid is not None:
        yield off_grid & ~strays, "an edge is not on the schema's grid. Snap it outward."


def _check_nesting(
    file: PackedFile,
    schema: Schema,
    parents: np.ndarray,
    counts: dict[str, np.ndarray],
    codes: dict[str, np.ndarray],
) -> None:
    boxes = len(counts["en"])
    if (
        ((parents < 0) | (parents >= boxes)).any()
        or (np.diff(parents) < 0).any()
        or (codes["en"][parents] != codes["in"]).any()
        or (np.bincount(parents, counts["in"], boxes) != counts["en"])[parents].any()
    ):
        raise InputError(_NO_NESTING)

    def check_inside(rows: slice) -> None:
        first, last = np.searchsorted(parents, [rows.start, rows.stop]).tolist()
        if first < last:
            lo, hi = file.read("en.lo", rows), file.read("en.hi", rows)
            for inner in _blocks(last, schema, first):
                around = parents[inner] - rows.start
                if (lo[around] > file.read("in.lo", inner)).any() or (
                    hi[around] < file.read("in.hi", inner)
                ).any():
                    raise InputError(_NO_NESTING)

    _each_block(check_inside, boxes, schema)


def _check_sets(file: PackedFile, schema: Schema, due: np.ndarray, *, may_overlap: bool) -> None:
    """`due` is how many sets each of the finest boxes should have."""
    boxes, epsilon = file.read("sets.box"), _read(file, "sets.epsilon", slice(None))
    if not ((boxes < 0) | (boxes >= len(due))).any():
        found = np.bincount(boxes, minlength=len(due))
        if ((found <= due) if may_overlap else (found == due)).all():
            if (epsilon > MAX_EPSILON).any():
                raise InputError(
                    f"A label set has an epsilon above {MAX_EPSILON}. Use a lower one."
                )
            for rows in _blocks(len(boxes), schema):
                LabelSets(_read(file, "sets.ruled_out", rows), epsilon[rows])
            return
    raise InputError(
        "The label sets do not fit the boxes. A box without a class needs one for each record, "
        "and a box with a class needs none."
    )


def _blocks(end: int, schema: Schema, start: int = 0) -> Iterator[slice]:
    step = max(_BLOCK_CELLS // max(schema.features, len(schema.classes)), 256)
    return (slice(first, min(first + step, end)) for first in range(start, end, step))


def _each_block(check: Callable[[slice], T], rows: int, schema: Schema) -> list[T]:
    """The results in order. The first error cancels the blocks that have not begun."""
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(check, _blocks(rows, schema)))


def _read(file: PackedFile, name: str, rows: slice) -> np.ndarray:
    return check_values(name, file.read(name, rows))


def _boxes(file: PackedFile, part: str, rows: slice) -> Boxes:
    lo, hi = file.read(f"{part}.lo", rows), file.read(f"{part}.hi", rows)
    try:
        return Boxes(lo, hi)
    except InputError:  # name the array, if it is one that is not finite
        check_values(f"{part}.lo", lo)
        check_values(f"{part}.hi", hi)
        raise
