"""Finding out who a home folder belongs to."""

from pathlib import Path

from inpp.parties.computation.home import ComputeHome
from inpp.protocol.identity import Membership, Role


def membership_in(home: Path, *roles: Role) -> Membership:
    """A computation party's own home acts as its operator."""
    if Role.OPERATOR in roles and ComputeHome.exists(home):
        return ComputeHome(home).operator()
    return Membership.of(home, *roles)
