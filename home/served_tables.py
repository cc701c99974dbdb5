"""Which of this user's homes serves which table. A second home would give it a second budget."""

import hashlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from inpp.home.owner import OwnerHome
from inpp.home.source import TABLE_FILE
from inpp.storage.errors import InppError, InputError, unless_disk_is_full
from inpp.storage.toml_files import TomlFile


class _Served(TomlFile):
    """A home, and the paths and SHA-256s of the tables that it was started on."""

    WHAT = "list of served tables"

    home: Path
    marks: tuple[str, ...]


def check_unserved(home: OwnerHome, table: Path) -> None:
    """Refuse a table, or a copy of it, that another home which still exists has served."""
    marks = _marks(table)
    for file in {*_folder().glob("*.toml")} - {_file_of(home)}:
        other = _Served.load(file)
        is_there = other.home != home.folder.resolve() and (other.home / TABLE_FILE).exists()
        if is_there and marks & {*other.marks}:
            raise InputError(
                f"{table} has been served from {other.home}, whose ledger knows what its people "
                "have spent. A second home would give them a second budget. Join the study there, "
                f"with `inpp join INVITE --home {other.home}` and a new invite.",
                code="table-served",
            )


def note_served(home: OwnerHome, table: Path) -> None:
    # A service's user may have nowhere to write, and a broken ledger is reported by the daemon.
    with suppress(OSError, InppError), unless_disk_is_full():
        file = _file_of(home)
        earlier = _Served.load(file).marks if file.exists() else ()
        marks = tuple(sorted(_marks(table).union(earlier)))
        _Served(home=home.folder.resolve(), marks=marks).save(file, private=True)


def _file_of(home: OwnerHome) -> Path:
    """Name a home's file by its ledger's key, which stays when it is moved or restored."""
    return _folder() / f"{home.ledger.public_key}.toml"


def _folder() -> Path:
    return user_state_path("inpp") / "served"


def _marks(table: Path) -> set[str]:
    with table.open("rb") as file:
        return {str(table.resolve()), hashlib.file_digest(file, "sha256").hexdigest()}
