import sqlite3
from contextlib import closing

import pytest

from inpp.privacy.ledger.chain import BrokenLedger, Ledger
from inpp.privacy.ledger.entries import (
    Entry,
    KeyEntry,
    ReceiptEntry,
    ReleaseEntry,
    WithdrawalEntry,
)
from inpp.storage.errors import InppError
from tests.support.tables import clinic_records, clinic_schema, release_of


@pytest.fixture
def ledger(tmp_path):
    Ledger.create(tmp_path / "ledger")
    book = Ledger(tmp_path / "ledger")
    release = ReleaseEntry.of(
        release_of(clinic_records(60)), book.attach(b"boxes"), clinic_schema(), "auto"
    )
    book.append(release, ReceiptEntry(of=1))
    book.append(WithdrawalEntry())
    return book


def test_entries_survive_reopening_and_verify(ledger):
    entries = Ledger(ledger.folder).verify()
    assert [entry.KIND for entry in entries] == ["release", "receipt", "withdrawal"]
    assert ledger.attachment(entries[0]) == b"boxes"


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        ("UPDATE entries SET body = '{\"of\":2}' WHERE number = 2", "entry 2 was changed"),
        ("UPDATE entries SET time = '2001' WHERE number = 1", "entry 1 was changed"),
        ("DELETE FROM entries WHERE number = 2", "entry 2 was changed or removed"),
        ("DELETE FROM entries WHERE number = 3", "latest entries were removed"),
        ("UPDATE entries SET signature = hash || hash", "bad signature"),
    ],
)
def test_tampering_is_found_and_stops_further_entries(ledger, tampering, problem):
    with closing(sqlite3.connect(ledger.folder / "entries.db")) as connection, connection:
        connection.execute(tampering)
    with pytest.raises(BrokenLedger, match=problem):
        ledger.verify()
    with pytest.raises(BrokenLedger):
        ledger.append(KeyEntry())


def test_a_changed_attachment_or_a_lost_key_is_found(ledger):
    next((ledger.folder / "files").iterdir()).write_bytes(b"other boxes")
    with pytest.raises(BrokenLedger, match="file of entry 1"):
        ledger.verify()
    (ledger.folder / "secret.key").unlink()
    with pytest.raises(BrokenLedger, match=r"secret\.key"):
        Ledger(ledger.folder)


def test_a_ledger_is_private_to_its_user(ledger):
    assert all(path.stat().st_mode & 0o077 == 0 for path in ledger.folder.rglob("*"))


def test_an_entry_from_a_later_version_is_not_passed_over(ledger):
    class Later(Entry):
        KIND = "later"

    ledger.append(Later())
    with pytest.raises(InppError, match=r"Entry 4 .* Upgrade inpp"):
        ledger.entries(ReleaseEntry)
