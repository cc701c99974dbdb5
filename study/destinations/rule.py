"""The one rule for every file that a command writes at a user's path."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from inpp.storage.errors import InputError
from inpp.study.destinations.home_files import home_that_keeps
from inpp.study.destinations.kinds import Kind


def check_outputs(
    outputs: Mapping[Path, Kind], *, overwrite: bool, inputs: Iterable[Path | None] = ()
) -> None:
    """Raise unless every path may be written. A command calls this before it does anything.

    An earlier output of the same kind may be replaced, and any other file only with `overwrite`.
    One of the `inputs`, a home's own file, a folder or a device never may.
    """
    read = [path for path in inputs if path and path.exists()]
    objections = []
    for path, kind in outputs.items():
        if obstacle := _obstacle(path, read):
            objections.append(f"{obstacle} Choose another --out.")
        elif not overwrite and _holds_something(path) and not kind.describes(path):
            objections.append(
                f"{path} exists, and is not {kind.name} as inpp writes it. "
                "Choose another --out, or replace it with --overwrite."
            )
    if objections:
        raise InputError("\n".join(dict.fromkeys(objections)))


def _obstacle(path: Path, inputs: list[Path]) -> str | None:
    """Say why not even --overwrite lets `path` be written, if that is so."""
    # Writing makes the folders on the way, after which `new/../table.csv` is `table.csv`.
    target = Path(os.path.realpath(path))
    if target.exists() and any(map(target.samefile, inputs)):
        return f"{path} is one of the inputs, and would be overwritten."
    if home := home_that_keeps(target) or home_that_keeps(_entry(path)):
        return f"{path} belongs to the home {home}, whose own files are never replaced."
    if target.is_dir():
        return f"{path} is a folder, and a file is to be written."
    if path.exists() and not path.is_file():
        return f"{path} is not a regular file."
    folder = next(parent for parent in _entry(path).parents if os.path.lexists(parent))
    if not folder.is_dir():
        return f"{folder} is not a folder."
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"You may not write in {folder}."
    return None


def _entry(path: Path) -> Path:
    """Find what a write replaces: a link itself, and not the file that it leads to."""
    return Path(os.path.realpath(path.parent), path.name)


def _holds_something(path: Path) -> bool:
    """Whether there is a file with content. An empty one, as `mktemp` makes, may be replaced."""
    entry = _entry(path)
    return os.path.lexists(entry) and entry.lstat().st_size > 0
