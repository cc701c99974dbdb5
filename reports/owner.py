"""Where an owner stands, in a steward's words, and what to run next."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from inpp.disclosures.guarantee import exceptions
from inpp.disclosures.tallies.owner.advice import RECOUNT
from inpp.parties.input.steward.overview import Overview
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
_ALLOWANCES = {
    "max_scores": "Scores on held-out rows",
    "max_summaries": "Summaries",
    "max_validations": "Validations",
    "max_regressions": "Pooled regressions",
}
_DECLINED = {
    "release": "a release",
    "federated": "federated runs",
    "describe": "a summary",
    "validate": "a validation",
}


class Step(NamedTuple):
    command: str
    why: str


def command(words: str, home: Path) -> str:
    """To paste into a shell."""
    return f"inpp {words} --home {shlex.quote(str(home))}"


def overview_fields(found: Overview, home: Path) -> dict[str, Any]:
    fields = found.model_dump(mode="json", exclude={"waiting": {"__all__": {"key"}}})
    if found.rows:
        fields["rows"]["held_back"] = [
            {"cause": cause, "rows": len(rows), "why": _CAUSES[cause], "numbers": rows}
            for cause, rows in found.rows.held_back.items()
        ]
    return fields | {"next": [step._asdict() for step in next_steps(found, home)]}


def describe_overview(found: Overview, home: Path) -> list[str]:
    asks = f", which asks for {found.asks_for}" if found.asks_for else ""
    told = f" The operator was last told: {found.state}." if found.state else ""
    if found.state == "blocked":
        told += f" {found.reason}"
    steps = [f"  {step.command}\n      {step.why}" for step in next_steps(found, home)]
    return [
        f"{found.owner} is in the study {found.study!r} at {found.address}{asks}.",
        f"Its daemon is {'running' if found.daemon_is_running else 'not running'}.{told}",
        *_section("What has left", _sent(found)),
        *_section("What waits", _waiting(found, home)),
        *_section(f"The rows of {found.table}", _rows(found)),
        *_section("Budget", _budget(found)),
        *_section("Next", iter(steps or ["  Nothing needs you."])),
    ]


def next_steps(found: Overview, home: Path) -> list[Step]:
    """The most pressing first."""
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
            any(RECOUNT in note for note in found.notes),
            "input approve --recount",
            "Count the table as it stands now, at the cost that is given above.",
        ),
        (
            any("`inpp input erase`" in note for note in found.notes),
            "input erase",
            "Take out of the study what should no longer stand.",
        ),
        (found.has_withdrawn, "input approve", "Only if you want to take part again."),
    ]
    return [Step(command(words, home), why) for applies, words, why in cases if applies]


def _section(title: str, parts: Iterator[str]) -> list[str]:
    return ["", title, *found] if (found := list(parts)) else []


def _sent(found: Overview) -> Iterator[str]:
    for each in found.sent:
        times = f" (the latest of {each.times})" * (each.times > 1)
        due = "It is approved, and the study has not confirmed it yet." * each.is_on_its_way
        yield f"  {each.kind.capitalize()}{times}: entry {each.entry} of the ledger, {each.time}"
        yield from (f"      {line}" for line in (each.what, due) if line)
    if not found.sent:
        yield "  Nothing, to this study."
    if found.other_studies:
        yield f"  `inpp input ledger` also lists what went to: {', '.join(found.other_studies)}."


def _waiting(found: Overview, home: Path) -> Iterator[str]:
    lines = [
        f"Your answer to the request for {each.what}{f': {each.digest[:12]}' * bool(each.digest)}."
        for each in found.waiting
    ]
    lines += [
        f"You declined {_DECLINED[each.topic]}{' under an earlier request' * each.is_outdated} "
        f"at {each.time}: “{each.reason}”\n"
        f"      To take that back: {command(f'input decline {each.topic} --undo', home)}"
        for each in found.declined
    ]
    lines += filter(None, (found.refusal, found.problem and f"Problem: {found.problem}"))
    lines += ["Nothing: this owner has withdrawn."] * found.has_withdrawn
    lines += ["The daemon is busy with the table or an upload. Ask again shortly."] * found.is_busy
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
        yield "  None leaves for this request."
    yield from (f"  {note}" for note in (*found.misfits, *found.notes))


def _budget(found: Overview) -> Iterator[str]:
    if spending := found.spending:
        yield f"  Differential privacy: {spending}."
        yield from (f"  {line}" for line in exceptions({"this home": spending}))
    for setting, each in found.allowances.items():
        left = max(each.most - each.used, 0)
        yield f"  {_ALLOWANCES[setting]}: {left} of {each.most} left (`{setting}`)."
