"""A ledger's entries, for people."""

from pathlib import Path

from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.chain import Entry, Ledger
from inpp.reports.review import write_boxes
from inpp.tables import Encoding, InputError, Release, Schema


def describe_entry(entry: Entry) -> str:
    body = entry.body
    match entry.kind:
        case "batch":
            vouched = "; the steward vouched that they are new" * body["vouched"]
            return (
                f"grouped {body['records']:,} records, with {LabelTerms(**body['labels'])}; "
                f"held {body['held_out']:,} out{vouched}"
            )
        case "release":
            return (
                f"{body['digest'][:12]}: {body['en_boxes']:,} + {body['in_boxes']:,} boxes "
                f"({Encoding(**body['encoding'])}), approval {body['approval']}"
                + f"; {body['label_sets']:,} label sets" * bool(body["label_sets"])
                + " with pseudonyms" * body["pseudonyms"]
            )
        case "receipt":
            return f"the computation party confirmed entry {body['of']}"
        case "score" if "counts" in body:
            return f"{body['model']}: {body['counts']['correct']} of {body['counts']['rows']} right"
        case "score":
            return f"{body['model']}: {body['declined']}"
        case "notice":
            return f"told the operator: {body['state']}. {body['reason']}".strip()
        case "key":
            return "wrote the key for labellers"
        case "return":
            return "took part again"
    return str(body.get("summary", ""))


def export_release(ledger: Ledger, number: int, out: Path) -> list[str]:
    """Write the very boxes that an entry released."""
    releases = {entry.number: entry for entry in ledger.entries("release")}
    if number not in releases:
        raise InputError(f"Entry {number} is not a release. The releases are {sorted(releases)}.")
    entry = releases[number]
    schema = Schema.from_toml(entry.body["schema"], "in the ledger")
    return write_boxes(out, Release.from_bytes(ledger.attachment(entry)), schema)
