"""Setting a home up without a terminal: joining a study, and naming the table and its people."""

from pathlib import Path
from typing import NamedTuple

from inpp.home.owner import OwnerHome
from inpp.home.source import TABLE_FILE, Source
from inpp.parties.input.steward import upkeep
from inpp.privacy.ledger.entries import BatchEntry, PeopleEntry
from inpp.protocol import joining
from inpp.protocol.channel import connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import MEMBERSHIP_FILE, Invite, Role
from inpp.storage.errors import InputError, quoted
from inpp.tables.options import as_path
from inpp.tables.reading import RawTable, ReadOptions, read_table
from inpp.tables.reading.flags import options_of
from inpp.tables.reading.whose.identifiers import find_identifiers
from inpp.tables.spelling import Vocabulary

# What a file cannot always say of itself, by the names of the commands' options.
LAYOUT = ("sheet", "skip_rows", "decimal", "encoding", "columns")

_MOST_LISTED = 20
_TABLES = (
    *(".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    *(".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"),
)


class Columns(NamedTuple):
    """A table's `rows` and column `names`. Ids repeat in those that are `likely` the patient's."""

    rows: int
    names: list[str]
    likely: list[str]


def has_joined(folder: Path) -> bool:
    return (folder / MEMBERSHIP_FILE).exists()


def has_table(folder: Path) -> bool:
    return (folder / TABLE_FILE).exists()


def join(folder: Path, content: bytes, name: str) -> str:
    """Join as an owner with the `content` of an invite, and give the study's name."""
    invite = Invite.from_toml(content, name)
    if invite.role != Role.INPUT:
        raise InputError(
            f"{name} is an invite for the role {invite.role}. Ask the operator for a data owner's."
        )
    joining.join(invite, folder)
    OwnerHome(folder)  # which writes a new home's policy
    return invite.study


def hear(home: OwnerHome) -> None:
    """Ask for the study's schema, unless the daemon has heard it."""
    if not home.has_heard_of_study:
        with connect(home.membership) as channel:
            home.hear(get_study(channel))


def tables_near(home: OwnerHome) -> list[Path]:
    """List the tables in the working folder, and beside the one in use."""
    folders = {Path.cwd(), (home.table_path or Path.cwd() / "table").parent}
    found = sorted(path for each in folders for path in each.glob("*") if _is_table(path))
    return found[:_MOST_LISTED]


def path_of(typed: str) -> Path:
    """Read a path as it is pasted. Only a table may be named, since its headers are shown."""
    path = as_path(typed.strip().strip("\"'")).absolute()
    if "\0" in typed or not _is_table(path):
        raise InputError(
            f"{typed!r} is not the name of a table, which ends in {quoted(_TABLES, 20)}."
        )
    return path


def layout_of(home: OwnerHome) -> dict[str, str]:
    """Give how the table in use is read, as it would be typed."""
    reading = home.source.reading
    names = ",".join('"{}"'.format(name.replace('"', '""')) for name in reading.columns or ())
    return {name: str(getattr(reading, name) or "") for name in LAYOUT} | {"columns": names}


def columns_of(home: OwnerHome, path: Path, layout: dict[str, str]) -> Columns:
    """Read a table's headers. Those that the study does not use come first."""
    hear(home)
    schema = home.study.schema
    table = read_table(path, schema, _reading(layout))
    used = Vocabulary([*schema.with_outcomes().names, *schema.outcome_names], headers=True)
    names = sorted(filter(None, table.names), key=lambda name: bool(used.matches(name)))
    return Columns(len(table), names, _likely_people(table, schema.label))


def name_table(home: OwnerHome, path: Path, layout: dict[str, str], person: str | None) -> None:
    """Use a table. Without a `person` column, the steward says that nobody has two rows."""
    if person and person not in columns_of(home, path, layout).names:
        raise InputError(f"{path.name} has no column {person!r}. Choose again.")
    with home.lock:
        if not person and home.table_path:
            _forget_person(home)
        reading = _reading(layout).model_copy(update={"person_column": person})
        unsaid = [name.replace("_", "-") for name in LAYOUT]
        upkeep.use_table(home, path, reading, unsaid, one_row_per_person=not person)


def _forget_person(home: OwnerHome) -> None:
    source = Source.load(home.folder / TABLE_FILE)
    if not (person := source.reading.person_column):
        return
    if home.ledger.entries(BatchEntry, PeopleEntry):
        raise InputError(
            f"Patients were counted by the column {person!r}, and only by that can they be found "
            "and erased. Choose it again."
        )
    reading = source.reading.model_copy(update={"person_column": None})
    changes = {"reading": reading, "one_row_per_person": True}
    source.model_copy(update=changes).save(home.folder / TABLE_FILE, private=True)


def _reading(layout: dict[str, str]) -> ReadOptions:
    return options_of({name: layout.get(name) or None for name in LAYOUT})


def _likely_people(table: RawTable, label: str) -> list[str]:
    if table.person_column:
        return [table.person_column]
    return find_identifiers(table, label, ReadOptions())


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES
