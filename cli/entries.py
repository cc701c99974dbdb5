"""A release of the ledger as files for people, and the pages that they have read."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from inpp.parties.input.approval.reviews import recorded_review
from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.reports.review import write_boxes, write_review
from inpp.reports.risk.page import risk_page
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs, kinds
from inpp.tables import InputError, Release


def export_release(
    ledger: Ledger, number: int, out: Path, *, overwrite: bool, inputs: Iterable[Path | None]
) -> tuple[list[str], list[str]]:
    """Write the very boxes that an entry released, and its report. Returns the files and notes."""
    releases = {entry.number: entry for entry in ledger.entries(ReleaseEntry)}
    if number not in releases:
        raise InputError(f"Entry {number} is not a release. The releases are {sorted(releases)}.")
    entry = releases[number]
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


def set_page_aside(out: Path, page: str) -> list[str]:
    """Keep a different risk report that `page` is about to replace: someone may have read it."""
    path = out / "report.html"
    if (
        not kinds.review_in(out)[path].describes(path)
        or (read := path.read_bytes()) == page.encode()
    ):
        return []
    aside = out / f"report-{hashlib.sha256(read).hexdigest()[:12]}.html"
    write_atomically(aside, read, keep_existing=True)
    return [f"{path} was a different report, which is now {aside.name}. Read the new one."]
