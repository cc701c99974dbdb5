"""Writing the files that a steward reviews or exports."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from inpp.cli.output import warn
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs, kinds


def write_files(
    out: Path, files: Mapping[str, str], *, overwrite: bool, table: Path | None
) -> list[str]:
    """Write texts into a folder by their names, and give their paths."""
    known = kinds.review_in(out) | kinds.tallies_in(out)
    known[out / "plan.html"] = kinds.page("a plan's review", "What this plan asks for")
    outputs = {path: kind for path, kind in known.items() if path.name in files}
    check_outputs(outputs, overwrite=overwrite, inputs=[table])
    if "report.html" in files:
        _set_page_aside(out, files["report.html"])
    for name, text in files.items():
        write_atomically(out / name, text, private=True)
    return [str(out / name) for name in files]


def _set_page_aside(out: Path, page: str) -> None:
    """Keep a different risk report that `page` is about to replace: someone may have read it."""
    path = out / "report.html"
    if kinds.page_in(out)[path].describes(path) and (read := path.read_bytes()) != page.encode():
        aside = out / f"report-{hashlib.sha256(read).hexdigest()[:12]}.html"
        write_atomically(aside, read, private=True, keep_existing=True)
        warn(f"{path} was a different report, which is now {aside.name}. Read the new one.")
