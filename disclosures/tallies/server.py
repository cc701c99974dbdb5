"""Checking an upload of tallies. Noise can make a count anything, so only their form is known."""

import numpy as np

from inpp.models.bundle.card import Contribution
from inpp.protocol.arrays import check_values, declared
from inpp.protocol.messages import Study
from inpp.protocol.v1.releases_pb2 import ReleaseHeader
from inpp.storage.errors import InputError
from inpp.storage.packing import Layout, PackedFile
from inpp.tables import Encoding, Schema
from inpp.tables.release import file_header
from inpp.tables.tallies import SumQuestion, TallyLayout, earlier
from inpp.tables.tallies.release import ARRAY_TYPES

_MOST_DRAWS = 1_000
_LARGEST = 2**53  # far beyond any table or noise, and still exact in floating point


def tallies_layout(header: ReleaseHeader, study: Study) -> Layout:
    layout = declared(header.arrays, ARRAY_TYPES, file_header(study.schema.hash, study.encoding))
    lines = TallyLayout(study.schema)
    question, answer = SumQuestion.sizes(lines)
    if not lines.outcome and layout.arrays["in.question"][1][1:] == earlier.sizes(lines)[:1]:
        question, answer = earlier.sizes(lines)
    widths = {
        "en.tally": (lines.size,),
        "in.question": (question,),
        "in.tally": (answer,),
    }
    rows = {part: layout.arrays[f"{part}.scale"][1][0] for part in ("en", "in")}
    if not (1 <= rows["en"] <= _MOST_DRAWS and rows["in"] <= rows["en"]):
        raise InputError(
            f"An upload has from 1 to {_MOST_DRAWS:,} draws of D_EN, and no more of D_IN."
        )
    for name, (_, shape) in layout.arrays.items():
        if shape != (wanted := (rows[name[:2]], *widths.get(name, ()))):
            raise InputError(f"Array {name} must be declared with shape {wanted}, by the schema.")
    return layout


def inspect_tallies(file: PackedFile, schema: Schema, owner: str, digest: str) -> Contribution:
    arrays = {name: check_values(name, file.read(name)) for name in ARRAY_TYPES}
    for name, array in arrays.items():
        least = 0 if name.endswith("scale") else -_LARGEST
        if not np.all((least < array) & (array < _LARGEST)):
            raise InputError(f"Array {name} holds a number that no table or noise could give.")
    for vector in arrays["in.question"]:
        earlier.read_question(vector, TallyLayout(schema))
    return Contribution(
        owner=owner,
        encoding=Encoding(**file.layout.header["encoding"]),
        digest=digest,
        en_boxes=arrays["en.tally"].size,
        in_boxes=arrays["in.tally"].size,
        min_group=0,
    )
