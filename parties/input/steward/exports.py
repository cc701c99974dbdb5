"""The ledger, and a release in it, as files for people."""

from collections.abc import Sequence

from inpp.disclosures.boxes.owner.risk_reports import recorded_report
from inpp.disclosures.boxes.wording.document import review_document
from inpp.disclosures.boxes.wording.review import box_files, review_files
from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import Entry, ReceiptEntry, Released, ReleaseEntry, TalliesEntry
from inpp.rendering.html import page_of
from inpp.storage.errors import InputError
from inpp.tables import Release
from inpp.tables.tallies import Tallies, TallyLayout
from inpp.tables.tallies.writing import tallies_csv
from inpp.tables.writing import to_csv

_NO_REPORT = "The ledger has no risk report for this release. `inpp preview` measures one like it."


def ledger_csv(entries: Sequence[Entry]) -> str:
    """Write entries as a table that a spreadsheet opens as text."""
    columns = {
        "entry": [str(each.number) for each in entries],
        "time": [each.time for each in entries],
        "study": [each.study for each in entries],
        "kind": [each.KIND for each in entries],
        "by": [each.by for each in entries],
        "what": [each.describe() for each in entries],
        "hash": [each.hash for each in entries],
    }
    return to_csv(columns)


def export_release(ledger: Ledger, number: int) -> tuple[dict[str, str], list[str]]:
    """Give what an entry released and its report, as texts by their names, and any notes."""
    releases = {e.number: e for e in ledger.verify() if isinstance(e, Released)}
    if number not in releases:
        raise InputError(f"Entry {number} is not a release. The releases are {sorted(releases)}.")
    if isinstance(entry := releases[number], ReleaseEntry):
        return _boxes(ledger, entry)
    return _tallies(ledger, entry), []


def _boxes(ledger: Ledger, entry: ReleaseEntry) -> tuple[dict[str, str], list[str]]:
    release, schema = Release.from_bytes(ledger.attachment(entry)), entry.study_schema
    if (report := recorded_report(ledger, entry.digest, entry.number)) is None:
        return box_files(release, schema), [_NO_REPORT]
    page = report.page or page_of(review_document(report.assessment))
    return review_files(report.assessment, page, release, schema), []


def _tallies(ledger: Ledger, entry: TalliesEntry) -> dict[str, str]:
    received = {receipt.of for receipt in ledger.entries(ReceiptEntry)}
    sent = {draw for e in ledger.entries(TalliesEntry) if e.number in received for draw in e.draws}
    if not {*entry.draws} <= sent:
        raise InputError(
            "The study has not confirmed these tallies yet. To see them and then decide whether "
            "they leave would break their guarantee, so export them once the daemon has sent them."
        )
    with ledger.opened(entry) as file:
        counts = Tallies.read(file).counts.sum(axis=0)
    files = {"tallies.csv": tallies_csv(counts, TallyLayout(entry.study_schema))}
    if entry.report:
        with ledger.opened(entry, entry.report) as file:
            files["report.html"] = file.read().decode()
    return files
