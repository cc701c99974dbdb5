"""Which table a home serves, and how it is read."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inpp.storage.errors import InputError
from inpp.storage.formats import Fields, Format
from inpp.storage.toml_files import TomlFile
from inpp.tables.reading import ReadOptions, read_table
from inpp.tables.reading.files import check_readable
from inpp.tables.reading.flags import forget
from inpp.tables.reading.whose.repeats import WHOSE_ROWS, check_one_answer

TABLE_FILE, READING_FILE = "table.toml", "reading.toml"


def _rows_were_people(fields: Fields) -> Fields:
    return fields | {"one_row_per_person": not fields.get("reading", {}).get("person_column")}


class Source(TomlFile):
    """The owner's table, how to read it, and the steward's word that nobody has two rows."""

    WHAT = "table settings"
    FORMAT = Format(_rows_were_people)

    path: str
    one_row_per_person: bool = False
    reading: ReadOptions = ReadOptions()


class StudyReading(TomlFile):
    """Reading options that hold for one study alone, such as its own names for the columns."""

    WHAT = "reading options"

    reading: ReadOptions = ReadOptions()


def remember_table(
    file: Path, table: Path, reading: ReadOptions, unsaid: Sequence[str], one_row_per_person: bool
) -> None:
    """Save a `Source`. Earlier options stand unless given anew or `unsaid`: keys need them."""
    check_readable(table)
    earlier = Source.load(file) if file.exists() else None
    if earlier:
        of_one_file = [] if earlier.path == str(table) else ["sheet", "columns"]
        reading = reading.over(forget(earlier.reading, [*unsaid, *of_one_file]))
        one_row_per_person |= earlier.one_row_per_person and not reading.person_column
    check_one_answer(reading, one_row_per_person)
    if not (one_row_per_person or reading.person_column or _names_its_people(table, reading)):
        raise InputError(f"Can a person have several rows in {table.name}? {WHOSE_ROWS}")
    source = Source(path=str(table), one_row_per_person=one_row_per_person, reading=reading)
    if source != earlier:  # so that the daemon starts on a full disk too
        source.save(file, private=True)


def remember_reading(file: Path, reading: ReadOptions, unsaid: Sequence[str]) -> None:
    """Save a `StudyReading`, over the earlier one."""
    if reading.person_column or reading.id_column or reading.sheet or reading.columns:
        raise InputError(
            "A home has one table, and one person column and one id column for all its studies, "
            "since each person has one budget. Give --person-column, --id-column, --sheet and "
            "--columns without --study.",
            code="one-table",
        )
    earlier = StudyReading.load(file) if file.exists() else StudyReading()
    own = StudyReading(reading=reading.over(forget(earlier.reading, unsaid)))
    if own != earlier:
        own.save(file, private=True)


def _names_its_people(path: Path, reading: ReadOptions) -> bool:
    """Say whether it is an export of REDCap's events or repeats, which names each row's person."""
    with suppress(InputError):
        headers = ["redcap_event_name", "redcap_repeat_instrument"]
        return read_table(path, headers, reading).person_column is not None
    return False
