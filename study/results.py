"""What a call returns, and the notes that it gathers on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inpp.reports.text import Part

# Hears each note as it arises.
OnNote = Callable[[str], None]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`summary` is what the command prints with `--json`, and `parts` what it prints without.

    `notes` are its warnings.
    """

    summary: dict[str, Any]
    parts: Sequence[Part]
    notes: Sequence[str]


class Notes(list[str]):
    """Kept for the result, and passed on at once to whoever listens."""

    def __init__(self, on_note: OnNote | None = None) -> None:
        self._on_note = on_note

    def add(self, *notes: str) -> None:
        self.extend(notes)
        if self._on_note:
            for note in notes:
                self._on_note(note)
