"""Telling a simulation's homes from real ones."""

from pathlib import Path

from inpp.protocol.identity import Membership

MARKER = ".inpp-trial"


def is_in_a_trial(home: Path) -> bool:
    return (home.resolve().parent / MARKER).exists()


def is_simulated(home: Path) -> bool:
    """Whether a party's home lies in a simulation, and is still in that simulation's own study."""
    authority = home.resolve().parent / "compute" / "ca.crt"
    if not (is_in_a_trial(home) and authority.exists()):
        return False
    return authority.read_text() == Membership.of(home).authority
