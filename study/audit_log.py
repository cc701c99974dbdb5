"""Reading, verifying and exporting the audit log."""

import re
from pathlib import Path

from inpp.parties.computation.store.audit import Event
from inpp.parties.computation.store.audit_log import ADVICE, AuditLog
from inpp.rendering.figures import Grid
from inpp.rendering.text import Part
from inpp.storage.errors import InppError, InputError, plural
from inpp.storage.files import write_atomically
from inpp.study.destinations import kinds
from inpp.study.results import Result
from inpp.tables.writing import to_csv

_COLUMNS = tuple(Event.model_fields)


def outputs_in(folder: Path) -> dict[Path, kinds.Kind]:
    return {
        folder / "audit.json": kinds.json_object("an audit log", "signer", "head", "events"),
        folder / "audit.csv": kinds.csv_table("an audit log", _COLUMNS),
    }


def listed(events: list[Event]) -> Result:
    grid = Grid(
        ("Entry", "Time", "Who", "Did", ""),
        [(e.number, e.time, e.who, e.action, e.detail) for e in events],
    )
    shown = grid if events else "The audit log has no such entry."
    return Result({"events": [event.model_dump() for event in events]}, [shown], ())


def exported(log: AuditLog, folder: Path) -> list[str]:
    """The JSON is exact, and so can be verified. The CSV is safe to open in a spreadsheet."""
    columns = {name: [str(getattr(event, name)) for event in log.events] for name in _COLUMNS}
    for path, text in zip(outputs_in(folder), (log.to_json(), to_csv(columns)), strict=True):
        write_atomically(path, text)
    return list(map(str, outputs_in(folder)))


def verified(
    log: AuditLog, *, head: str | None, signer: str | None, is_export: bool, files: list[str]
) -> Result:
    """Raises unless it holds. `files` were just written, which a failure must not hide."""
    problems, wrote = log.problems(head), [f"Wrote {' and '.join(files)}."] * bool(files)
    if signer and signer != log.signer:
        problems.insert(0, f"Its key is {log.signer[:16]}…, and not {signer[:16]}….")
    if problems:
        lines = [f"  - {problem}" for problem in problems]
        raise InppError("\n".join(["The audit log fails its check:", *lines, ADVICE, *wrote]))

    size, latest = plural(len(log.events), "entry", "entries"), log.events[-1].hash
    parts: list[Part] = [
        f"Verified: the chain of {size} of {log.study!r}, and their signatures.",
        f"Key   {log.signer}",
        f"Head  {latest}",
        *wrote,
    ]
    notes = [
        "The file names its own key. Compare that with the study's, which every model's card "
        "shows, or give it as --signer."
    ] * (is_export and not signer)
    if carried := log.carried_over:
        notes.append(
            f"The entries before {carried.number} were written by the first release, and signed "
            f"only at {carried.time}. The chain shows that they have not changed since then."
        )
    fields = {"verified": True, "entries": len(log.events), "signer": log.signer, "head": latest}
    return Result(fields | {"files": files}, parts, notes)


def hex_of(text: str | None, flag: str) -> str | None:
    """A hash or key as someone may have copied it from a letter."""
    if text is not None and not re.fullmatch("[0-9a-f]{64}", text := "".join(text.lower().split())):
        raise InputError(f"{flag} must be the 64 hexadecimal digits that an earlier check printed.")
    return text
