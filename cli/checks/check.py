"""One finding of `inpp doctor`."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    """All but a verdict of "ok" come with a `fix`."""

    verdict: Literal["ok", "warning", "problem"]
    subject: str
    found: str
    fix: str = ""
