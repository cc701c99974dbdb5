"""Where an owner stands, in a steward's words, and what to run next."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from inpp.disclosures.guarantee import describe_budget, exceptions
from inpp.disclosures.tallies.owner.advice import ERASE, RECOUNT
from inpp.home.owner import OwnerHome
from inpp.parties.input.steward.overview import Overview
from inpp.parties.input.steward.upkeep import Audit
from inpp.rendering.text import table
from inpp.storage.errors import name_rows

_CAUSES = {
    "held_out": "Held out, to score models on. They stay here for good.",
    "withheld": "Too few of a class to form a group, or too little variety in a sensitive column. "
    "They are tried again beside new rows.",
    "later": "New or changed rows of people who were grouped before. Nobody is grouped twice.",
    "left_out": "Their boxes were erased, stood for someone who has gone, or hold too few people.",
    "waiting": "They may be edits of released rows, some of which can no longer be found.",
    "never_counted": "They came after the first count, and only you can have them counted.",
}


class Step(NamedTuple):
    command: str
    why: str


def overview_fields(found: Overview, home: OwnerHome) -> dict[str, Any]:
    fields = found.model_dump(
        mode="json", exclude={"waiting": {"__all__": {"key"}}, "actions": True}
    )
    if found.rows:
        fields["rows"]["held_back"] = [
            {"cause": cause, "rows": len(rows), "why": _CAUSES[cause], "numbers": rows}
            for cause, rows in found.rows.held_back.items()
        ]
    return fields | {"next": [step._asdict() for step in next_steps(found, home)]}


def describe_overview(found: Overview, home: OwnerHome) -> list[str]:
    asks = f", which asks for {found.asks_for}" if found.asks_for else ""
    told = f" The operator was last told: {found.state}." if found.state else ""
    if found.state == "blocked":
        told += f" {found.reason}"
    daemon = "running" if found.is_connected else "running, and not connected to the study"
    if not found.daemon_is_running:
        daemon = "not running"
    steps = [f"  {step.command}\n      {step.why}" for step in next_steps(found, home)]
    return [
        f"{found.owner} is in the study {found.study!r} at {found.address}{asks}.",
        f"Its daemon is {daemon}.{told}",
        *_section("What was sent", _sent(found)),
        *_section("What waits", _waiting(found, home)),
        *_section(f"The rows of {found.table}", _rows(found)),
        *_section("Budget", _budget(found)),
        *_section("Next", iter(steps or ["  Nothing needs you."])),
    ]


def next_steps(found: Overview, home: OwnerHome) -> list[Step]:
    """Give the commands to run, the most pressing first."""
    held_back = found.rows.held_back if found.rows else {}
    is_running, is_due = found.daemon_is_running, any(each.is_on_its_way for each in found.sent)
    is_stuck = found.problem or (is_running and found.state == "blocked")
    cases = [
        (is_stuck, "doctor", "It gives the cause and the fix."),
        (
            found.misfits,
            "input serve",
            "Start the daemon again with the options above. Nothing new is sent until then.",
        ),
        (found.waiting, "input approve", "Review what waits. `inpp input decline` says no."),
        (
            not is_running,
            "input serve" if found.table else "input serve FILE",
            "Start the daemon. Without it, nothing is sent and no request is heard.",
        ),
        (
            is_running and not is_stuck and (is_due or not found.asks_for),
            "doctor",
            "Run it if the study is still not reached in a minute.",
        ),
        (
            "waiting" in held_back,
            "input approve --new-rows",
            "Only if no row that waits is an edit of an earlier one.",
        ),
        (
            RECOUNT in found.actions,
            RECOUNT,
            "Count the table as it stands now, at the cost that is given above.",
        ),
        (
            ERASE in found.actions,
            ERASE,
            "Take out of the study what should no longer stand.",
        ),
        (found.has_withdrawn, "input approve", "Only if you want to take part again."),
    ]
    return [Step(home.command(words), why) for applies, words, why in cases if applies]


def _section(title: str, parts: Iterator[str]) -> list[str]:
    return ["", title, *found] if (found := list(parts)) else []


def _sent(found: Overview) -> Iterator[str]:
    for each in found.sent:
        times = f" (the latest of {each.times})" if each.times > 1 else ""
        yield f"  {each.kind.capitalize()}{times}: entry {each.entry} of the ledger, {each.time}"
        if each.what:
            yield f"      {each.what}"
        if each.is_on_its_way:
            yield "      It is approved, and the study has not confirmed it yet."
    if not found.sent:
        yield "  Nothing, to this study."
    if found.other_studies:
        yield f"  `inpp input ledger` also lists what went to: {', '.join(found.other_studies)}."


def _waiting(found: Overview, home: OwnerHome) -> Iterator[str]:
    lines = []
    for request in found.waiting:
        digest = f": {request.digest[:12]}" if request.digest else ""
        lines.append(f"Your answer to the request for {request.what}{digest}.")
    for no in found.declined:
        earlier = " under an earlier request" if no.is_outdated else ""
        lines.append(f"You declined {no.what}{earlier} at {no.time}: “{no.reason}”")
        lines.append(f"    To take that back: {home.command(f'input decline {no.topic} --undo')}")
    if found.refusal:
        lines.append(found.refusal)
    if found.problem:
        lines.append(f"Problem: {found.problem}")
    if found.has_withdrawn:
        lines.append("Nothing: this owner has withdrawn.")
    if found.is_busy:
        lines.append("The daemon is busy with the table or an upload. Ask again shortly.")
    yield from (f"  {line}" for line in lines or ["Nothing."])


def _rows(found: Overview) -> Iterator[str]:
    if rows := found.rows:
        is_declined = any(e.topic == "release" and not e.is_outdated for e in found.declined)
        waits = "Held back, since you declined" if is_declined else "Waiting for approval"
        counts = {"In what you have approved": rows.released, waits: rows.pending}
        yield from (f"  {fate}: {count:,}" for fate, count in counts.items() if count)
        for cause, numbers in rows.held_back.items():
            yield f"  Held back: {len(numbers):,} ({name_rows(numbers)})"
            yield f"      {_CAUSES[cause]}"
    elif not (found.releases_rows or found.has_withdrawn):
        yield "  The policy releases none, as boxes or as tallies."
    elif found.refusal:
        yield "  None is sent for this request."
    yield from (f"  {note}" for note in (*found.misfits, *found.notes))


def _budget(found: Overview) -> Iterator[str]:
    if spending := found.spending:
        yield f"  {describe_budget(spending)}"
        yield from (f"  {line}" for line in exceptions({"this home": spending}))
    for setting, each in found.allowances.items():
        left = max(each.most - each.used, 0)
        yield f"  {each.of.capitalize()}: {left} of {each.most} left (`{setting}`)."


def audit_fields(found: Audit) -> dict[str, Any]:
    return {
        "verified": not found.unknown,
        "compared_with_study": found.was_compared,
        "public_key": found.public_key,
        "head": found.entries[-1].hash if found.entries else None,
        "spending": found.spending and found.spending.model_dump(mode="json"),
        "entries": [entry.as_stored() for entry in found.entries],
    }


def describe_audit(found: Audit) -> Iterator[str]:
    entries = found.entries
    rows = ((e.number, e.time, e.study, e.KIND, e.by, e.describe()) for e in entries)
    yield from (table(("Entry", "Time", "Study", "Kind", "By", ""), rows), "")
    if spending := found.spending:
        yield from (describe_budget(spending), *exceptions({"this home": spending}), "")
    yield from audit_verdict(found)


def audit_verdict(found: Audit) -> Iterator[str]:
    """Say whether the ledger is verified, with the key and the hash that an auditor keeps."""
    entries = found.entries
    if found.unknown:
        yield (
            f"Not verified: this ledger is an older copy, which does not know of {found.unknown}. "
            "Restore the latest, or run `inpp input start-afresh`."
        )
    else:
        yield f"Verified: the chain of {len(entries)} entries, their signatures and their files."
        if not found.was_compared:
            yield "The study could not be asked, so this may still be an older copy."
    yield f"Key   {found.public_key}"
    yield f"Head  {entries[-1].hash if entries else '-'}"
