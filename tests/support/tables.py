"""A made-up clinic's table, with every kind of column."""

import io
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inpp.disclosures.boxes.server.inspection import inspect_release
from inpp.privacy.encoders import assemble, encode
from inpp.privacy.randomness import Randomness
from inpp.storage.packing import PackedFile
from inpp.tables import Encoding
from inpp.tables.merge.drafts import merge_drafts
from inpp.tables.reading import InferOptions, ReadOptions, infer_schema, read_records, read_table

PUBLIC_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
CLASSES = ("asthma", "flu", "well")


def public(name):
    if not (PUBLIC_DATA / name).exists():
        pytest.skip(f"the public file {name} is not here")
    return PUBLIC_DATA / name


def clinic(rows, seed=0, classes=CLASSES):
    rng = np.random.default_rng(seed)
    diagnosis = rng.choice(classes, rows)
    code = np.searchsorted(CLASSES, diagnosis)
    pulse = np.round(60 + 8 * code + rng.normal(0, 5, rows))
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "temperature (C)": np.round(36 + 1.5 * code + rng.normal(0, 0.35, rows), 2),
            "weight": np.where(
                rng.random(rows) < 0.1, np.nan, np.round(rng.normal(75, 12, rows), 1)
            ),
            "pulse_lo": pulse,
            "pulse_hi": pulse + rng.integers(5, 20, rows),
            "ward": rng.choice(["east", "north", "south", "west"], rows),
            "diagnosis": diagnosis,
        }
    )


def save(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def infer(path, label="diagnosis", **options):
    """A fine draft, unless asked otherwise, since that needs few rows and has no random part."""
    options = InferOptions(label, **{"fine": True} | options)
    return infer_schema([read_table(path, [label], options.reading)], options)


def merge_schemas(drafts):
    merged = merge_drafts({f"draft {number}": draft for number, draft in enumerate(drafts, 1)})
    return merged.schema, merged.sentences()


@cache
def clinic_schema(fine=True):
    with tempfile.TemporaryDirectory() as folder:
        return infer(save(clinic(900, seed=99), Path(folder) / "all.csv"), fine=fine, seed=0)[0]


def as_records(frame, schema=None, options=None):
    with tempfile.TemporaryDirectory() as folder:
        return read_records(
            save(frame, Path(folder) / "rows.csv"), schema or clinic_schema(), options
        )


def clinic_records(rows, seed=0, classes=CLASSES):
    return as_records(clinic(rows, seed, classes))


def release_of(records, schema=None, encoding=None, seed=0, **options):
    schema, encoding = schema or clinic_schema(), encoding or Encoding.of("balanced")
    batch = encode(records, schema, encoding, randomness=Randomness(seed), **options)
    return assemble([batch], schema, encoding)


def check_release(release, schema):
    """As the computation party would."""
    file = PackedFile(io.BytesIO(release.to_bytes()), "The release")
    return inspect_release(file, schema, "north", release.digest())


PEOPLE = ReadOptions(person_column="patient")


def visits(people, each=4, seed=0, first=0):
    """`each` rows for every patient, or a list of how many. A patient's rows are much alike."""
    rng = np.random.default_rng(seed)
    frame = clinic(people, seed).assign(patient=[f"P{first + n}" for n in range(people)])
    frame = frame.loc[frame.index.repeat(each)].reset_index(drop=True)
    frame["temperature (C)"] = np.round(
        frame["temperature (C)"] + rng.normal(0, 0.1, len(frame)), 3
    )
    changes = rng.random(len(frame)) < 0.1
    frame.loc[changes, "diagnosis"] = rng.choice(CLASSES, changes.sum())
    return frame
