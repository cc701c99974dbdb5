"""Checking an upload. Nothing is stored unless all of it passes."""

from collections.abc import Iterable

import numpy as np

from inpp.protocol.arrays import receive_arrays
from inpp.protocol.messages import QUERY_TYPES, Study, read_encoding
from inpp.protocol.v1.arrays_pb2 import Chunk
from inpp.protocol.v1.models_pb2 import QueryHeader
from inpp.protocol.v1.releases_pb2 import ReleaseHeader
from inpp.tables import Boxes, Groups, InputError, Preset, Release, Schema
from inpp.tables.errors import Problems, name_rows, quoted
from inpp.tables.limits import MAX_ROWS
from inpp.tables.release import ARRAY_TYPES


def _check_schema_hash(found: str, schema: Schema) -> None:
    if found != schema.hash:
        raise InputError(
            f"The schema hash is not this study's ({schema.hash[:12]}…). "
            "Fetch the study again, and use its schema."
        )


def receive_release(header: ReleaseHeader, chunks: Iterable[Chunk], study: Study) -> Release:
    """The header is checked before any chunk is read."""
    schema = study.schema
    _check_schema_hash(header.schema_hash, schema)
    if (encoding := read_encoding(header.encoding)) != study.encoding:
        raise InputError(f"The upload is {encoding}, and the study asks for {study.encoding}.")
    if sorted(header.classes) != sorted(schema.classes):
        raise InputError(
            "The upload has an unknown class, or lacks one. "
            f"List exactly the schema's: {quoted(schema.classes)}."
        )
    _check_shapes(header, schema)

    arrays = receive_arrays(header.arrays, chunks, ARRAY_TYPES)
    position = {name: code for code, name in enumerate(header.classes)}
    for name in ("en.ruled_out", "in.ruled_out"):
        arrays[name] = arrays[name][:, [position[name] for name in schema.classes]]
    release = Release.from_arrays(schema.hash, encoding, arrays)
    check_release(release, schema)
    return release


def receive_query(header: QueryHeader, chunks: Iterable[Chunk], schema: Schema) -> Boxes:
    _check_schema_hash(header.schema_hash, schema)
    boxes = Boxes(**receive_arrays(header.arrays, chunks, QUERY_TYPES))
    if boxes.features != schema.features or _outside_domain(boxes, schema).any():
        raise InputError("The query does not fit the schema's columns and ends. Clip it to them.")
    return boxes


def check_release(release: Release, schema: Schema) -> None:
    """Hold a release to all that its encoder promises and that can be seen from outside."""
    preset, k = release.encoding.preset, release.encoding.k
    problems = Problems("The upload")
    if not len(release.coarse) + len(release.fine):
        problems.add("it has no boxes. Send it once a group can be formed.")
    for name, groups, least in (
        ("D_EN", release.coarse, 1 if preset == Preset.AS_IS else k),
        ("D_IN", release.fine, k if preset.is_grouped else 1),
    ):
        for wrong, problem in _faults(groups, schema, least, on_grid=preset != Preset.AS_IS):
            if wrong.any():
                problems.add(f"{name}, {name_rows(np.flatnonzero(wrong) + 1)}: {problem}")
    if not _nests(release):
        problems.add("D_IN does not nest in D_EN. A refined box must be exactly its finer groups.")
    problems.raise_if_any()


def _outside_domain(boxes: Boxes, schema: Schema) -> np.ndarray:
    """Which rows stray outside the schema's ends, or hold no proper set of categories."""
    wrong = ~schema.domain().contains(boxes)
    for _, at in schema.categorical():
        proper = Boxes.of_categories(boxes.hi[:, at] > 0)
        same = (proper.lo == boxes.lo[:, at]) & (proper.hi == boxes.hi[:, at])
        wrong |= ~same.all(axis=1) | ~proper.hi.any(axis=1)
    return wrong


def _check_shapes(header: ReleaseHeader, schema: Schema) -> None:
    shapes = {spec.name: tuple(spec.shape) for spec in header.arrays}
    widths = {
        "lo": (schema.features,),
        "hi": (schema.features,),
        "ruled_out": (len(schema.classes),),
    }
    for name in ARRAY_TYPES:
        part, field = name.split(".")
        wanted = (*shapes.get(f"{part}.count", ())[:1], *widths.get(field, ()))
        if shapes.get(name) != wanted:
            raise InputError(
                f"Array {name} must be declared with shape {wanted}: a row for each box, a column "
                "for each feature or class of the schema, and no unknown class."
            )


def _faults(
    groups: Groups, schema: Schema, least: int, *, on_grid: bool
) -> Iterable[tuple[np.ndarray, str]]:
    boxes = groups.boxes
    yield groups.labels.codes < 0, "the label is not one class. Send exact labels."
    yield groups.counts < least, f"the box stands for fewer than {least} records. Withhold it."
    yield groups.counts > MAX_ROWS, "the count is larger than any table."
    yield (
        (strays := _outside_domain(boxes, schema)),
        "outside the schema's domain. Clip to its ends.",
    )
    if on_grid:
        off_grid = np.zeros(len(groups), bool)
        for column, at in schema.numeric():
            off_grid |= ~np.isin(boxes.lo[:, at], column.starts) | ~np.isin(
                boxes.hi[:, at], column.ends
            )
        yield off_grid & ~strays, "an edge is not on the schema's grid. Snap it outward."


def _nests(release: Release) -> bool:
    coarse, fine, parents = release.coarse, release.fine, release.parents
    if release.encoding.preset == Preset.PAPER:
        return bool((parents == -1).all())
    if ((parents < 0) | (parents >= len(coarse))).any():
        return False
    totals = np.bincount(parents, fine.counts, len(coarse))
    return bool(
        coarse.boxes[parents].contains(fine.boxes).all()
        and (coarse.labels.codes[parents] == fine.labels.codes).all()
        and (totals[parents] == coarse.counts[parents]).all()
    )
