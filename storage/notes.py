"""Sentences that a program can tell apart without reading them."""

from typing import Self


class Note(str):
    """A sentence for people, with a `code` for programs and the `action` that answers it, if any.

    An action is the words of an inpp command.

    >>> note = Note("Two people have gone.", "people-gone", "input erase")
    >>> note, note.code
    ('Two people have gone.', 'people-gone')
    """

    code: str
    action: str

    def __new__(cls, text: str, code: str = "", action: str = "") -> Self:
        note = super().__new__(cls, text)
        note.code, note.action = code, action
        return note
