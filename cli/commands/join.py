"""`inpp join`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report

_NEXT = {
    "input": "Read {home}/policy.toml, then run `inpp input serve FILE --home {home}`.",
    "labeller": "Get an owner's key, then run `inpp labels submit FILE --key KEY --home {home}`.",
    "results": "Next: `inpp results list --home {home}`.",
    "operator": "Next: `inpp compute status --home {home}`.",
}


def join(
    invite: Path,
    home: Home = DEFAULT_HOME,
    replace: Annotated[
        bool, typer.Option("--replace", help="Leave this home's study. Its ledger is kept.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Join a study with the invite that its operator sent."""
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.parties.input.home import OwnerHome
    from inpp.protocol import joining
    from inpp.protocol.identity import Invite, Role
    from inpp.tables import InputError

    if ComputeHome.exists(home):
        raise InputError(f"{home} is a computation party's home. Give each party its own --home.")
    joined = joining.join(Invite.load(invite), home, replace=replace)
    if joined.role == Role.INPUT:
        OwnerHome(home)  # writes the default policy, for the steward to read
    report(
        as_json,
        joined.model_dump(mode="json", include={"study", "name", "role", "address", "signer"}),
        f"Joined {joined.study!r} as {joined.name!r}, with the role {joined.role}.",
        f"Its models are signed by {joined.signer}.",
        _NEXT.get(joined.role, "").format(home=home),
    )
