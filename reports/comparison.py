"""What has changed since a steward's last approval, for a terminal and for a page."""

from typing import Any

from inpp.disclosures.boxes.wording.summary import figures_of
from inpp.disclosures.releases.comparison import Comparison
from inpp.privacy.risk import Risk
from inpp.storage.errors import plural

TITLE = "What has changed since the last approval?"


def changes_since(last: Comparison | None, risk: Risk | None = None) -> list[str]:
    """`risk` is that of the release which waits."""
    if last is None:
        return []
    lines = [
        f"That was {last.digest[:12]}, at {last.time} (entry {last.entry} of the ledger)."
        + " It was withdrawn since, so the study holds nothing now." * last.was_withdrawn
    ]
    lines += [
        f"{name[0].upper()}{name[1:]} was {was}, and is now {now}."
        for name, (was, now) in last.settings.items()
    ]
    lines.append(f"Rows that are in it for the first time: {last.new_rows:,}.")
    if last.recounted_rows:
        lines.append(f"Counted again, at a further cost: {plural(last.recounted_rows, 'row')}.")
    lines += [
        f"The {name}: {part.same:,} the same, {part.new:,} new, {part.gone:,} gone."
        for name, part in last.parts.items()
    ]
    if risk and last.risk:
        was = {figure.name: figure.estimate for figure in figures_of(last.risk)}
        moved = [
            f"{now.title}: {then.value:.0%} then, and {now.estimate.value:.0%} now."
            for now in figures_of(risk)
            if (then := was.get(now.name))
            and (now.estimate.low > then.high or now.estimate.high < then.low)
        ]
        lines += moved or ["No measured risk has moved by more than its margin of error."]
    return lines


def describe_changes(lines: list[str]) -> list[str]:
    return ["", TITLE, *(f"  {line}" for line in lines)] if lines else []


def comparison_fields(last: Comparison | None, lines: list[str]) -> dict[str, Any]:
    fields = last and last.model_dump(mode="json", exclude={"risk"}) | {"sentences": lines}
    return {"since_last_approval": fields}
