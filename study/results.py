"""What a call returns, and the notes that it gathers on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from inpp.rendering.text import Part, lines_of

# Hears each note as it arises.
OnNote = Callable[[str], None]


class Shown:
    """What prints, in a notebook too, as its `parts` (sentences and tables) and its `notes`."""

    parts: Sequence[Part]
    notes: Sequence[str]

    def __repr__(self) -> str:
        return "\n".join(lines_of([*self.parts, "", *(f"Note: {note}" for note in self.notes)]))

    def _repr_html_(self) -> str:
        from inpp.rendering.html import fragment_of

        return fragment_of(self.parts, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Shown):
    """A call's result. `summary` is what its command prints with `--json`, and `parts` without."""

    summary: dict[str, Any]
    parts: Sequence[Part]
    notes: Sequence[str]


class Figures(Result):
    """The fields of the value that is named in `_FIGURES` are also attributes of the result."""

    _FIGURES: ClassVar[str]

    def __getattr__(self, name: str) -> Any:
        if name not in self._names():
            raise AttributeError(f"This result has no {name!r}.")
        return getattr(vars(self)[self._FIGURES], name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._names()]

    def _names(self) -> list[str]:
        """List the figures' names, of which there are none while it is being unpickled."""
        return list(getattr(type(vars(self).get(self._FIGURES)), "model_fields", ()))


class Notes(list[str]):
    """A call's notes, kept for its result and passed on at once to whoever listens."""

    def __init__(self, on_note: OnNote | None = None) -> None:
        self._on_note = on_note

    def add(self, *notes: str) -> None:
        self.extend(notes)
        if self._on_note:
            for note in notes:
                self._on_note(note)


def describe_queued(job: int) -> str:
    return f"Queued job {job}. It goes on if you leave; `inpp compute cancel {job}` ends it."
