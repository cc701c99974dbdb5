"""Reading, verifying and exporting the audit log."""

import re
from pathlib import Path

from inpp.parties.computation.store.audit import Event, events
from inpp.parties.computation.store.audit_log import ADVICE, AuditLog
from inpp.parties.computation.store.home import ComputeHome
from inpp.rendering.figures import Grid
from inpp.rendering.text import Part
from inpp.storage.errors import InppError, InputError, plural
from inpp.storage.files import write_atomically
from inpp.study.arguments import path_or_none
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.operator import (
    Audit,
)
from inpp.study.results import Result
from inpp.tables.writing import to_csv

_COLUMNS = tuple(Event.model_fields)
_OUTPUTS = {
    "audit.json": kinds.json_object("an audit log", "signer", "head", "events"),
    "audit.csv": kinds.csv_table("an audit log", _COLUMNS),
}


def audit(home: Path, options: Audit) -> Result:
    """List the log's entries, or else verify it. With `out` it is exported first."""
    head, signer = _hex_of(options.head, "--head"), _hex_of(options.signer, "--signer")
    out, file = path_or_none(options.out), path_or_none(options.file)
    if not (options.verify or out or file or head or signer):
        return _listed(events(ComputeHome(home).database, who=options.party, last=options.last))
    if options.party or options.last:
        raise InputError(
            "Only the whole log is verified or exported. Leave out --party and --last."
        )
    outputs = {out / name: kind for name, kind in _OUTPUTS.items()} if out else {}
    check_outputs(outputs, overwrite=options.overwrite, inputs=[file])
    log = AuditLog.load(file) if file else AuditLog.of(ComputeHome(home))
    if out:  # the JSON is exact, and so can be verified; the CSV is safe in a spreadsheet
        columns = {name: [str(getattr(event, name)) for event in log.events] for name in _COLUMNS}
        write_atomically(out / "audit.json", log.to_json())
        write_atomically(out / "audit.csv", to_csv(columns))
    return _verified(log, head, signer, is_export=bool(file), files=list(map(str, outputs)))


def _listed(entries: list[Event]) -> Result:
    grid = Grid(
        ("Entry", "Time", "Who", "Did", ""),
        [(e.number, e.time, e.who, e.action, e.detail) for e in entries],
    )
    shown = grid if entries else "The audit log has no such entry."
    return Result({"events": [event.model_dump() for event in entries]}, [shown], ())


def _verified(
    log: AuditLog, head: str | None, signer: str | None, *, is_export: bool, files: list[str]
) -> Result:
    """Raise unless the log holds. `files` were just written, which a failure must not hide."""
    problems = log.problems(head)
    wrote = [f"Wrote {' and '.join(files)}."] if files else []
    if signer and signer != log.signer:
        problems.insert(0, f"Its key is {log.signer[:16]}…, and not {signer[:16]}….")
    if problems:
        lines = ["The audit log fails its check:", *(f"  - {problem}" for problem in problems)]
        raise InppError("\n".join([*lines, ADVICE, *wrote]), code="broken-audit-log")

    size, latest = plural(len(log.events), "entry", "entries"), log.events[-1].hash
    parts: list[Part] = [
        f"Verified: the chain of {size} of {log.study!r}, and their signatures.",
        f"Key   {log.signer}",
        f"Head  {latest}",
        *wrote,
    ]
    notes = []
    if is_export and not signer:
        notes.append(
            "The file names its own key. Compare that with the study's, which every model's card "
            "shows, or give it as --signer."
        )
    if carried := log.carried_over:
        notes.append(
            f"The entries before {carried.number} were written by the first release, and signed "
            f"only at {carried.time}. The chain shows that they have not changed since then."
        )
    fields = {"verified": True, "entries": len(log.events), "signer": log.signer, "head": latest}
    return Result(fields | {"files": files}, parts, notes)


def _hex_of(text: str | None, flag: str) -> str | None:
    """Read a hash or a key as someone may have copied it from a letter."""
    if text is None:
        return None
    digits = "".join(text.lower().split())
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise InputError(f"{flag} must be the 64 hexadecimal digits that an earlier check printed.")
    return digits
