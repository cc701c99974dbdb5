"""Checks of what the computation party stores. Every file is read whole."""

from collections.abc import Iterator

from inpp.cli.checks.check import Check
from inpp.parties.computation.store import files, integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import plural

_SUBJECT = "stored files"


def examine(home: ComputeHome) -> Iterator[Check]:
    faults = integrity.faults(home, thorough=True)
    yield from (Check("problem", _SUBJECT, each.found, each.fix) for each in faults)
    yield from (Check("warning", _SUBJECT, *found) for found in files.strays(home))
    if not faults and (stored := integrity.listed_in(home.database)):
        yield Check("ok", _SUBJECT, f"{plural(len(stored), 'file')} read, and found whole.")
