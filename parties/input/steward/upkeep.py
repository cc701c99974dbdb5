"""A steward's other work: naming the table, the labellers' key, and checking the ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from inpp.home import served_tables
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.home.source import READING_FILE, remember_reading
from inpp.parties.input.continuity import marks_in, remembered_by_study
from inpp.parties.input.steward import settings
from inpp.privacy.ledger.entries import Entry, KeyEntry
from inpp.privacy.ledger.expected import name_marks
from inpp.storage.errors import InputError
from inpp.tables.guarantee import Spending
from inpp.tables.reading import ReadOptions
from inpp.tables.reading.files import check_readable

_PATIENCE_SECONDS = 5


def use_table(
    home: OwnerHome,
    table: Path | None,
    reading: ReadOptions,
    unsaid: Sequence[str] = (),
    *,
    one_row_per_person: bool = False,
    for_one_study: bool = False,
    is_simulated: bool = False,
) -> None:
    """Remember a table and how to read it, unless another of this user's homes has served it."""
    if table and table.absolute() != home.table_path and not is_simulated:
        check_readable(table)
        served_tables.check_unserved(home, table)
    if for_one_study:
        remember_reading(home.study_folder / READING_FILE, reading, unsaid)
        reading, unsaid = ReadOptions(), ()
    home.use_table(table, reading, unsaid, one_row_per_person=one_row_per_person)
    if not is_simulated:
        served_tables.note_served(home, Path(home.source.path))


def accept_misfits(home: OwnerHome, columns: Sequence[str]) -> None:
    """Use some columns from now on, though they do not fit this study's schema."""
    reading = ReadOptions(accept_misfits=tuple(columns))
    use_table(home, None, reading, for_one_study=bool(home.other_studies()))


def allow_regressions(home: OwnerHome, by: str) -> None:
    """Set `regression = true` in the policy, and record who did. The file keeps its comments."""
    with home.lock:
        if home.policy.terms.hidden:
            raise InputError(
                f"{home.policy_file} hides `labels`, and a regression reads exact ones. "
                "Leave out --allow-regression.",
                code="hidden-labels",
            )
        settings.change(home, {"regression": True}, by)


def share_key(home: OwnerHome, out: Path, by: str = "") -> None:
    """Write the key with which labellers name this owner's records in this study."""
    if not home.policy.pseudonyms:
        raise InputError(
            f"No record is sent with a pseudonym, so labellers' sets could match none. "
            f"Set `pseudonyms = true` in {home.policy_file}."
        )
    with home.lock:
        home.check_ledger()
        home.record(KeyEntry(), by=by)
    home.labelling_key.save(out, private=True)


class Audit(NamedTuple):
    """A verified ledger. `unknown` names what was sent without its knowing, if anything."""

    entries: Sequence[Entry]
    public_key: str
    spending: Spending | None
    unknown: str
    was_compared: bool


def audit(home: OwnerHome) -> Audit:
    """Verify the ledger, and compare it with what each study remembers."""
    entries = home.ledger.verify()
    memories = [(each, remembered_by_study(each, _PATIENCE_SECONDS)) for each in home.studies()]
    marks = [mark for each, memory in memories if memory for mark in marks_in(each, memory)]
    unknown = name_marks(home.unaccounted(marks))
    spending = budget_of(home).spending() if home.policy_file.exists() and not unknown else None
    was_compared = all(memory for _, memory in memories)
    return Audit(entries, home.ledger.public_key, spending, unknown, was_compared)
