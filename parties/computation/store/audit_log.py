"""Checking the audit log, in a home or as it was exported."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import Field

from inpp.parties.computation.store.audit import (
    CARRIED_OVER,
    HEAD_FILE,
    SERVER,
    Event,
    events,
    read_head,
)
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage import chain
from inpp.storage.errors import InputError
from inpp.storage.files import read_bytes
from inpp.storage.formats import Format
from inpp.storage.values import Value

FORMAT = Format()
ADVICE = "Compare it with a backup or an earlier export, and find out who had access."

_MOST_NUMBERS = 6


class AuditLog(Value):
    """A whole log. `signer` is the study's public key, and `head` the hash noted beside it."""

    study: str
    signer: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    head: str
    events: tuple[Event, ...]

    @classmethod
    def of(cls, home: ComputeHome) -> Self:
        if not (head := read_head(home.folder)).number:
            with home.database.transaction():  # which carries over a log of the first release
                pass
            head = read_head(home.folder)
        found = tuple(events(home.database))
        return cls(study=home.study.name, signer=home.signer, head=head.hash, events=found)

    @classmethod
    def load(cls, path: Path) -> Self:
        content, subject = read_bytes(path, "the audit log"), f"The audit log {path}"
        try:
            fields = dict(json.loads(content))
        except (ValueError, TypeError, RecursionError):
            raise InputError(
                f"{path} is not an exported audit log. Give the audit.json that "
                "`inpp compute audit --out DIR` wrote: audit.csv is only for reading."
            ) from None
        return cls.parse(FORMAT.upgrade(fields, subject), subject)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT.version} | self.model_dump(mode="json"), indent=1)

    @property
    def carried_over(self) -> Event | None:
        """The entry with which those of the first release were signed."""
        return next((e for e in self.events if (e.who, e.action) == (SERVER, CARRIED_OVER)), None)

    def problems(self, lodged: str | None = None) -> list[str]:
        """List the signs of tampering. `lodged` is a head kept from an earlier check."""
        found, hashes = self._faults(), {event.hash for event in self.events}
        if not self.head:
            found.append(f"{HEAD_FILE} is missing or damaged, so the log may have been cut short.")
        elif self.head not in hashes:
            found.append("Its latest entries were removed, or the database is an older copy.")
        if lodged and lodged not in hashes:
            found.append(
                f"No entry has the hash {lodged[:16]}…, so since then the log was cut short, "
                "written anew, or restored from an earlier backup."
            )
        return found

    def _faults(self) -> list[str]:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.signer))
        # Nothing is known of gaps that a log had before it was first signed.
        counted_from = self.carried_over.number if self.carried_over else 0
        faults: dict[str, list[str]] = defaultdict(list)
        previous, expected = "", 1
        for event in self.events:
            number = event.number
            has_gap = number > max(expected, counted_from)
            if has_gap:
                gap = f"{expected} to {number - 1}" if number - 1 > expected else str(expected)
                faults["Missing"].append(gap)
            if not chain.is_signed(key, event.hash, event.signature):
                faults["Not signed by the study"].append(str(number))
            elif event.hash != chain.link(previous, *event.signed_fields):
                fault = "Not checked, for want of the entry before" if has_gap else "Changed"
                faults[fault].append(str(number))
            previous, expected = event.hash or previous, number + 1
        return [
            f"{fault}: entry {', '.join(numbers[:_MOST_NUMBERS])}"
            + (" and more." if len(numbers) > _MOST_NUMBERS else ".")
            for fault, numbers in faults.items()
        ]
