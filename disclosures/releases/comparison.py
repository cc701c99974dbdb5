"""What a request adds to the last that the steward approved for this study. It stays at home."""

from collections import Counter
from typing import Any, Self, TypeVar

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Entry, Released, WithdrawalEntry
from inpp.protocol.messages import Study
from inpp.storage.errors import plural
from inpp.storage.values import Value

T = TypeVar("T")


class Difference(Value):
    same: int
    new: int
    gone: int

    @classmethod
    def of(cls, before: Counter[T], after: Counter[T]) -> Self:
        same = (before & after).total()
        return cls(same=same, new=after.total() - same, gone=before.total() - same)


class Comparison(Value):
    """A request beside the ledger's `entry`. Each of `settings` has what it was, and what it is.

    `new_rows` are sent for the first time, and `recounted_rows` are charged again. `parts` are the
    coarse and the finer boxes, or the draws of tallies.
    """

    entry: int
    time: str
    digest: str
    was_withdrawn: bool
    settings: dict[str, tuple[str, str]]
    new_rows: int
    recounted_rows: int = 0
    parts: dict[str, Difference]

    @classmethod
    def since(cls, home: OwnerHome, last: Released, study: Study, **found: Any) -> Self:
        asked = {
            "the request": (str(last.encoding), str(study.encoding)),
            "the schema": (last.study_schema.hash[:12], study.schema.hash[:12]),
        }
        settings = asked | found.pop("settings", {})
        return cls(
            entry=last.number,
            time=last.time,
            digest=last.digest,
            was_withdrawn=any(each.number > last.number for each in home.sent(WithdrawalEntry)),
            settings={name: (was, now) for name, (was, now) in settings.items() if was != now},
            **found,
        )

    def sentences(self) -> list[str]:
        lines = [f"That was {self.digest[:12]}, at {self.time} (entry {self.entry} of the ledger)."]
        if self.was_withdrawn:
            lines[0] += " It was withdrawn since, so the study holds nothing now."
        lines += [
            f"{name[0].upper()}{name[1:]} was {was}, and is now {now}."
            for name, (was, now) in self.settings.items()
        ]
        lines.append(f"Rows that are in it for the first time: {self.new_rows:,}.")
        if self.recounted_rows:
            lines.append(f"Counted again, at a further cost: {plural(self.recounted_rows, 'row')}.")
        lines += [
            f"The {name}: {part.same:,} the same, {part.new:,} new, {part.gone:,} gone."
            for name, part in self.parts.items()
        ]
        return lines


def last_approved(home: OwnerHome) -> Released | None:
    approved = [entry for entry in home.sent(Entry) if isinstance(entry, Released)]
    return approved[-1] if approved else None


def comparison_fields(last: Comparison | None, lines: list[str]) -> dict[str, Any]:
    return {"since_last_approval": last and last.model_dump(mode="json") | {"sentences": lines}}
