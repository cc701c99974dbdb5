"""Public tables as an owner's records, and made-up repeat visits."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import data_file
from inpp.tables import Records, Schema
from inpp.tables.reading import InferOptions, ReadOptions, infer_schema, read_records, read_table

VISITS = 6


def shuffled_table(data: Path, name: str) -> pd.DataFrame:
    frame = pd.read_csv(data_file(data, name)).drop(columns="site", errors="ignore")
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def with_visits(frame: pd.DataFrame) -> pd.DataFrame:
    """Six rows each. Numbers move by a fifth of their spread; a tenth of the rest are redrawn."""
    rng, rows = np.random.default_rng(0), frame.loc[frame.index.repeat(VISITS)].copy()
    for name, column in frame.drop(columns="label").items():
        if column.dtype.kind in "if" and column.nunique() > 10:
            rows[name] = (rows[name] + rng.normal(0, column.std() / 5, len(rows))).round()
        else:
            rows[name] = np.where(
                rng.random(len(rows)) < 0.1, rng.choice(column, len(rows)), rows[name]
            )
    return rows.reset_index(names="patient")


def load(frame: pd.DataFrame, path: Path, schema: Schema | None = None) -> tuple[Records, Schema]:
    """A column `patient` is the person column."""
    frame.to_csv(path, index=False)
    reading = ReadOptions(person_column="patient" if "patient" in frame else None)
    if schema is None:
        options = InferOptions("label", reading=reading, fine=True)
        schema = infer_schema([read_table(path, ["label"], reading)], options)[0]
    return read_records(path, schema, reading), schema
