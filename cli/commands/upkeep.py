"""The `inpp compute` commands that work on the home folder itself: audit, backup and restore."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli import output
from inpp.cli.options import DEFAULT_HOME, Home, Json, Overwrite
from inpp.cli.output import report, warn
from inpp.reports.text import table

_NEXT = (
    "An owner's data stays unused until its daemon connects, and a labeller's until it submits any "
    "file again. Parties that joined after the backup need new invites."
)


def audit(
    party: Annotated[str | None, typer.Option(help="Only what this party did.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest entries.")] = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Show who did what, and when."""
    from inpp.parties.computation.store.audit import events
    from inpp.parties.computation.store.home import ComputeHome

    found = events(ComputeHome(home).database, who=party, last=last)
    report(
        as_json,
        {"events": [event.model_dump() for event in found]},
        table(("Time", "Who", "Did", ""), ((e.time, e.who, e.action, e.detail) for e in found)),
    )


def backup(
    out: Annotated[Path, typer.Option(help="Where to write the archive.")],
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Save the study in one file, even while it serves. The file is a secret."""
    from inpp.parties.computation.store.backup import back_up
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.study.destinations import check_outputs, kinds

    check_outputs({out: kinds.BACKUP}, overwrite=overwrite)
    files, warnings = back_up(ComputeHome(home), out, overwrite=overwrite)
    warn(*(f"Warning: {warning} The backup lacks it." for warning in warnings))
    report(
        as_json,
        {"backup": str(out), "files": files, "warnings": warnings},
        f"Wrote {out}. It holds the study's keys and every release, so guard it like the home.",
    )


def restore(
    archive: Path,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Confirm every party: none was revoked since.")
    ] = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Make a new home from a backup.

    You are asked to confirm its parties one by one.
    """
    from inpp.parties.computation.store import backup, members

    restored = backup.restore(archive, home)
    warn(f"Restored {restored.study.name!r}. Confirm only parties not revoked since the backup.")
    confirmed = []
    for name, role in members.unconfirmed(restored).items():
        if yes or output.confirm(f"Is {name!r} ({role}) still a party?"):
            members.confirm(restored, [name])
            confirmed.append(name)
    waiting = list(members.unconfirmed(restored))
    report(
        as_json,
        {"study": restored.study.name, "confirmed": confirmed, "unconfirmed": waiting},
        "Open invites are void. " + _NEXT,
        *[f"Shut out until `inpp compute confirm` or `revoke`: {', '.join(waiting)}."]
        * bool(waiting),
        f"Next: `inpp compute serve --home {home}`.",
    )


def confirm(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Let parties of a restored study back in."""
    from inpp.parties.computation.store import members
    from inpp.parties.computation.store.home import ComputeHome

    members.confirm(ComputeHome(home), names)
    report(as_json, {"confirmed": names}, f"Confirmed {', '.join(names)}. {_NEXT}")
