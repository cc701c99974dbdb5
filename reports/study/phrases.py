"""Lists and ranges as a paper writes them."""

from collections.abc import Collection, Iterable

from inpp.storage.errors import plural
from inpp.tables import Schema
from inpp.tables.statuses import time_in_words


def listed(items: Iterable[str], most: int = 8) -> str:
    """Join items as a sentence lists them.

    >>> listed("abc"), listed("a"), listed("abcd", most=2)
    ('a, b and c', 'a', 'a, b and 2 more')
    """
    *first, last = shown = list(items)
    if len(shown) > most + 1:
        first, last = shown[:most], f"{len(shown) - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def named(name: str) -> str:
    """Quote a user's name for a column or a class."""
    return f"“{name}”"


def spanning(values: Collection[float], spec: str = "g") -> str:
    """Write the range of some values.

    >>> spanning([5, 5]), spanning([11, 5])
    ('5', '5 to 11')
    """
    return " to ".join(dict.fromkeys(format(end(values), spec) for end in (min, max)))


def chance(delta: float) -> str:
    """Write a small probability as a power of ten.

    >>> chance(1e-6), chance(2.5e-7)
    ('10⁻⁶', '2.5 × 10⁻⁷')
    """
    digits, power = f"{delta:.2e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{float(digits):g} × 10{raised}".removeprefix("1 × ")


def checklist(items: str) -> str:
    """Name the items of TRIPOD+AI that a heading speaks to."""
    return f"items {items}" if "," in items else f"item {items}"


def some_sites(count: int, total: int) -> str:
    """Give the subject of a sentence about `count` sites of `total`."""
    if count < total:
        return f"Of the {total} sites, {count}"
    return "Each site" if total > 1 else "The site"


def sites(names: Collection[str]) -> str:
    return plural(len(names), "site")


def predicted(schema: Schema) -> str:
    """Say what a model of this schema predicts."""
    if schema.time:
        return f"the risk of {named(schema.label)} by {time_in_words(schema.time)}"
    return named(schema.label)
