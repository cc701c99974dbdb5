"""Shares, options and hints, as the messages about a table spell them."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterable

from inpp.tables.spelling import fold_header

# What `option` writes, less the punctuation that follows it in a sentence.
OPTION = re.compile(r"""--([a-z-]+) ((?:'[^']*'|"'")+|[\w@%+=:,./-]*[\w@%+=/-])""")


def share(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.01 else "Under 1%"


def option(flag: str, value: str) -> str:
    """Write an option so that it can be pasted into a shell."""
    return f"--{flag} {shlex.quote(value)}"


def options_in(message: str) -> list[tuple[str, str]]:
    """Read back each option that a message gives, as a flag and a value.

    >>> options_in(f"Pass {option('missing', 'ward=not known')} or --scale age=0.1.")
    [('missing', 'ward=not known'), ('scale', 'age=0.1')]
    """
    return [(flag, shlex.split(value)[0]) for flag, value in OPTION.findall(message)]


def missing_options(column: str, codes: Iterable[str]) -> str:
    """Write the options that make each code a missing value of a column."""
    return " ".join(option("missing", f"{column}={code}") for code in codes)


def value_options(column: str, pairs: Iterable[str] = ()) -> str:
    """Write the options that translate a column's values, from pairs such as `M=Male`."""
    return " ".join(
        option("map-value", f"{column}:{pair}") for pair in [*pairs] or ["YOURS=THEIRS"]
    )


def renaming(name: str, headers: Iterable[str]) -> str:
    """Write the option that gives a column its `name`, with the header that is most like it."""
    return option("map-column", f"{_closest(name, headers, _stem) or 'YOURS'}={name}")


def suggestion(name: str, headers: Iterable[str]) -> str:
    """Ask whether the header that is most like `name` was meant, if any is like it."""
    close = _closest(name, headers, fold_header)
    return f"Is it {close!r}? " if close else ""


def _closest(name: str, headers: Iterable[str], spell: Callable[[str], str]) -> str | None:
    by_spelling = {spell(header): header for header in headers}
    close = difflib.get_close_matches(spell(name), by_spelling, n=1, cutoff=0.75)
    return by_spelling[close[0]] if close else None


def _stem(header: str) -> str:
    return fold_header(re.sub(r"(?<=.)[(\[].*", "", header))
