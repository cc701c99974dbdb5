"""`inpp input ledger` and `share-key`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.commands.owner.options import StudyName
from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    Json,
    Overwrite,
)
from inpp.cli.output import report, warn


def ledger(
    export: Annotated[
        int | None,
        typer.Option(
            metavar="ENTRY", help="Write a release's boxes or tallies, and its report, into --out."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where --export writes.")] = Path(),
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """List and verify what was sent, and who approved it."""
    from inpp.parties.input.steward.steward import Steward
    from inpp.parties.input.steward.upkeep import audit
    from inpp.reports.owner import audit_fields, describe_audit

    owner = Steward.of_each(home)[0].home
    if export is not None:
        from inpp.cli.commands.owner.review_files import write_files
        from inpp.parties.input.steward.exports import export_release

        files, notes = export_release(owner.ledger, export)
        written = write_files(out, files, overwrite=overwrite, table=owner.table_path)
        warn(*notes)
        report(as_json, {"files": written}, f"Wrote {', '.join(written)}.")
        return
    found = audit(owner)
    report(as_json, audit_fields(found), *describe_audit(found))
    if found.unknown:
        raise typer.Exit(1)


def share_key(
    out: Annotated[Path | None, typer.Option(help="[default: NAME.labelkey]")] = None,
    overwrite: Overwrite = False,
    study: StudyName = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Write the key with which your labellers name your records. The file is a secret."""
    from inpp.parties.input.steward import upkeep
    from inpp.parties.input.steward.steward import Steward, this_user
    from inpp.study.destinations import check_outputs, kinds

    owner = Steward.of(home, study).home
    out = out or Path(f"{owner.membership.name}.labelkey")
    check_outputs({out: kinds.LABELLING_KEY}, overwrite=overwrite, inputs=[owner.table_path])
    upkeep.share_key(owner, out, this_user())
    report(
        as_json,
        {"key": str(out)},
        f"Wrote {out}. Send it privately to your labellers, and never to the operator: with it, "
        "whoever knows an id can find that record in your release.",
    )
