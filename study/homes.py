"""A party's home folder: where it is, who it belongs to, and joining a study with it."""

import os
from pathlib import Path

from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol import joining
from inpp.protocol.identity import Invite, Membership, Role
from inpp.storage.errors import InputError
from inpp.study.arguments import AnyPath, as_path, public
from inpp.study.results import Result

_NEXT = {
    "input": "Read {home}/policy.toml, then run `inpp input serve FILE --home {home}`.",
    "labeller": "Get an owner's key, then run `inpp labels submit FILE --key KEY --home {home}`.",
    "results": "Next: `inpp results list --home {home}`.",
    "operator": "Next: `inpp compute status --home {home}`.",
}
_FURTHER = (
    "This home's studies share its table, policy, ledger and budget, and one daemon serves them. "
    "Next: `inpp input status --home {home}`."
)


def home_at(home: AnyPath | None) -> Path:
    return as_path(home or os.environ.get("INPP_HOME") or "~/.inpp")


def membership_in(home: Path, *roles: Role) -> Membership:
    """A computation party's own home acts as its operator. A certificate that is due is renewed."""
    if Role.OPERATOR in roles and ComputeHome.exists(home):
        return ComputeHome(home).operator()
    return joining.renew_if_due(Membership.of(home, *roles), home)


@public
def join(invite: AnyPath, *, home: AnyPath | None = None, replace: bool = False) -> Result:
    """Join a study with the invite that its operator sent."""
    home = home_at(home)
    if ComputeHome.exists(home):
        raise InputError(f"{home} is a computation party's home. Give each party its own --home.")
    joined = joining.join(Invite.load(Path(invite)), home, replace=replace)
    step = _NEXT.get(joined.role, "")
    if joined.role == Role.INPUT:
        from inpp.home.owner import OwnerHome

        # A new home gets the default policy, for the steward to read.
        if OwnerHome(home).other_studies():
            step = _FURTHER
    lines = [
        f"Joined {joined.study!r} as {joined.name!r}, with the role {joined.role}.",
        f"Its models are signed by {joined.signer}.",
        step.format(home=home),
    ]
    fields = joined.model_dump(mode="json", include={"study", "name", "role", "address", "signer"})
    return Result(fields, lines, ())
