"""A demo's tables, written as files so that they are read as any user's are."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs, kinds
from inpp.tables.writing import to_csv


def write_split(
    stem: Path, columns: Mapping[str, list[str]], is_test: np.ndarray, overwrite: bool
) -> tuple[Path, Path]:
    """Write STEM-train.csv and STEM-test.csv."""
    train, test = (stem.with_name(f"{stem.name}-{part}.csv") for part in ("train", "test"))
    kind = kinds.csv_table("a demo's table", list(columns))
    check_outputs({train: kind, test: kind}, overwrite=overwrite)
    for path, rows in ((train, ~is_test), (test, is_test)):
        part = {name: np.array(cells)[rows].tolist() for name, cells in columns.items()}
        write_atomically(path, to_csv(part))
    return train, test
