"""The `inpp compute` commands that work on the home folder itself: audit, backup and restore."""

from pathlib import Path
from typing import Annotated

import typer

from inpp import study
from inpp.cli import output
from inpp.cli.options import DEFAULT_HOME, Home, Json, Overwrite
from inpp.cli.output import report, show, warn


def audit(
    party: Annotated[str | None, typer.Option(help="Only what this party did.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest entries.")] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check its hash chain and signatures.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Export it, as audit.json and audit.csv.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(help="Verify an exported audit.json. No home is needed.")
    ] = None,
    head: Annotated[
        str | None,
        typer.Option(
            metavar="HASH", help="A head from an earlier check, which it must still have."
        ),
    ] = None,
    signer: Annotated[
        str | None, typer.Option(metavar="KEY", help="The key that must have signed it.")
    ] = None,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Show, verify or export the log of who did what."""
    result = study.Operator(home).audit(
        party=party,
        last=last,
        verify=verify,
        out=out,
        file=file,
        head=head,
        signer=signer,
        overwrite=overwrite,
    )
    show(as_json, result)


def backup(
    out: Annotated[Path, typer.Option(help="Where to write the archive.")],
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Save the study in one file, even while it serves. The file is a secret."""
    show(as_json, study.Operator(home).backup(out=out, overwrite=overwrite))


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
    result = study.Operator(home).restore(archive, yes=yes, ask=output.confirm, on_note=warn)
    report(as_json, result.summary, *result.parts)


def confirm(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Let parties of a restored study back in."""
    show(as_json, study.Operator(home).confirm(names))
