"""A release of the ledger as files for people, and the pages that they have read."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from inpp.disclosures.boxes.owner.reviews import recorded_review
from inpp.disclosures.boxes.wording.page import risk_page
from inpp.disclosures.boxes.wording.review import write_boxes, write_review
from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import Entry, ReceiptEntry, ReleaseEntry, TalliesEntry
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs, kinds
from inpp.tables import Release
from inpp.tables.tallies import Tallies, TallyLayout
from inpp.tables.tallies.writing import tallies_csv


def export_release(
    ledger: Ledger, number: int, out: Path, *, overwrite: bool, inputs: Iterable[Path | None]
) -> tuple[list[str], list[str]]:
    """Write the very boxes that an entry released, and its report. Returns the files and notes."""
    releases = {
        entry.number: entry
        for entry in ledger.entries(Entry)
        if isinstance(entry, ReleaseEntry | TalliesEntry)
    }
    if number not in releases:
        raise InputError(f"Entry {number} is not a release. The releases are {sorted(releases)}.")
    if isinstance(entry := releases[number], TalliesEntry):
        outputs = kinds.tallies_in(out) | (kinds.page_in(out) if entry.report else {})
        check_outputs(outputs, overwrite=overwrite, inputs=inputs)
        return list(map(str, outputs)), _export_tallies(ledger, entry, out)
    review = recorded_review(ledger, entry.digest, number)
    outputs = kinds.review_in(out) if review else kinds.boxes_in(out)
    check_outputs(outputs, overwrite=overwrite, inputs=inputs)
    schema = entry.study_schema
    release = Release.from_bytes(ledger.attachment(entry))
    if review is None:
        note = (
            "The ledger has no risk report for this release. `inpp preview` measures one like it."
        )
        return write_boxes(out, release, schema), [note]
    page = review.page or risk_page(review.assessment)
    notes = set_page_aside(out, page)
    write_review(out, review.assessment, page, release, schema)
    return list(map(str, outputs)), notes


def _export_tallies(ledger: Ledger, entry: TalliesEntry, out: Path) -> list[str]:
    received = {receipt.of for receipt in ledger.entries(ReceiptEntry)}
    sent = {draw for e in ledger.entries(TalliesEntry) if e.number in received for draw in e.draws}
    if not {*entry.draws} <= sent:
        raise InputError(
            "The study has not confirmed these tallies yet. To see them and then decide whether "
            "they leave would break their guarantee, so export them once the daemon has sent them."
        )
    with ledger.opened(entry) as file:
        counts = Tallies.read(file).counts.sum(axis=0)
    write_atomically(out / "tallies.csv", tallies_csv(counts, TallyLayout(entry.study_schema)))
    if not entry.report:
        return []
    with ledger.opened(entry, entry.report) as file:
        notes = set_page_aside(out, page := file.read().decode())
    write_atomically(out / "report.html", page, private=True)
    return notes


def set_page_aside(out: Path, page: str) -> list[str]:
    """Keep a different risk report that `page` is about to replace: someone may have read it."""
    path = out / "report.html"
    if not kinds.page_in(out)[path].describes(path) or (read := path.read_bytes()) == page.encode():
        return []
    aside = out / f"report-{hashlib.sha256(read).hexdigest()[:12]}.html"
    write_atomically(aside, read, private=True, keep_existing=True)
    return [f"{path} was a different report, which is now {aside.name}. Read the new one."]
