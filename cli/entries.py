"""A release of the ledger, as tables for people."""

from pathlib import Path

from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.reports.review import write_boxes
from inpp.tables import InputError, Release, Schema


def export_release(ledger: Ledger, number: int, out: Path) -> list[str]:
    """Write the very boxes that an entry released."""
    releases = {entry.number: entry for entry in ledger.entries(ReleaseEntry)}
    if number not in releases:
        raise InputError(f"Entry {number} is not a release. The releases are {sorted(releases)}.")
    entry = releases[number]
    schema = Schema.from_toml(entry.schema_toml, "in the ledger")
    return write_boxes(out, Release.from_bytes(ledger.attachment(entry)), schema)
