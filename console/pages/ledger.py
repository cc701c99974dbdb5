"""Ledger: who approved what and when, to read, verify and export."""

import io
import json
import math
import zipfile

from starlette.responses import RedirectResponse, Response

from inpp.console.views import download
from inpp.console.visit import Page, Visit
from inpp.parties.input.steward import exports, turns
from inpp.parties.input.steward.upkeep import audit
from inpp.reports.owner import audit_fields, audit_verdict

_PER_PAGE = 50


def show(visit: Visit) -> Response:
    is_whole, typed = visit.query("show") == "all", visit.query("page")
    decisions = turns.decisions(visit.steward.home)
    entries = (visit.steward.entries() if is_whole else decisions)[::-1]
    pages = max(math.ceil(len(entries) / _PER_PAGE), 1)
    page = min(max(int(typed), 1), pages) if typed.isdecimal() else 1
    return visit.render(
        "ledger.html",
        entries=entries[(page - 1) * _PER_PAGE : page * _PER_PAGE],
        decided={each.number for each in decisions},
        is_whole=is_whole,
        page=page,
        pages=pages,
    )


def verify(visit: Visit) -> Response:
    found = audit(visit.steward.home)
    if found.unknown:
        visit.warn(*audit_verdict(found))
        return RedirectResponse("/ledger", 303)
    return visit.done("/ledger", *audit_verdict(found))


def as_csv(visit: Visit) -> Response:
    text = exports.ledger_csv(visit.steward.home.ledger.verify())
    return download("ledger.csv", text.encode("utf-8-sig"), "text/csv")  # the mark is for Excel


def as_json(visit: Visit) -> Response:
    text = json.dumps(audit_fields(audit(visit.steward.home)), indent=2)
    return download("ledger.json", text, "application/json")


def release(visit: Visit) -> Response:
    number, archive = visit.request.path_params["entry"], io.BytesIO()
    files, _ = exports.export_release(visit.steward.home.ledger, number)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, text in files.items():
            zipped.writestr(name, text)
    return download(f"entry-{number}.zip", archive.getvalue(), "application/zip")


PAGES = [
    Page("/ledger", show, {"verify": verify}),
    Page("/ledger/ledger.csv", as_csv),
    Page("/ledger/ledger.json", as_json),
    Page("/ledger/{entry:int}.zip", release),
]
