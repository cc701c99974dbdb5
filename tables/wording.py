"""Shares and options, as the check's messages spell them."""

import difflib
import re
import shlex
from collections.abc import Sequence

from inpp.tables.spelling import fold_header


def share(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.01 else "Under 1%"


def option(flag: str, value: str) -> str:
    """Ready to be pasted into a shell."""
    return f"--{flag} {shlex.quote(value)}"


def renaming(name: str, headers: Sequence[str]) -> str:
    """The option that gives a column its `name`, with the one of the `headers` most like it."""
    by_stem = {_stem(header): header for header in headers}
    close = difflib.get_close_matches(_stem(name), by_stem, n=1, cutoff=0.75)
    return option("map-column", f"{by_stem[close[0]] if close else 'YOURS'}={name}")


def _stem(header: str) -> str:
    return fold_header(re.sub(r"(?<=.)[(\[].*", "", header))
