"""Finding out who a home folder belongs to."""

from pathlib import Path

from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.identity import Membership, Role
from inpp.protocol.joining import renew_if_due


def membership_in(home: Path, *roles: Role) -> Membership:
    """A computation party's own home acts as its operator. A certificate that is due is renewed."""
    if Role.OPERATOR in roles and ComputeHome.exists(home):
        return ComputeHome(home).operator()
    return renew_if_due(Membership.of(home, *roles), home)
