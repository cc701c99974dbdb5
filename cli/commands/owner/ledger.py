"""`inpp input ledger` and `share-key`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    Json,
    Overwrite,
)
from inpp.cli.output import report, warn
from inpp.rendering.text import table

_PATIENCE_SECONDS = 5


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
    """List and verify all that has left this home."""
    from inpp.disclosures.guarantee import exceptions
    from inpp.home.charges import budget_of
    from inpp.home.owner import OwnerHome
    from inpp.parties.input.continuity import marks_in, remembered_by_study
    from inpp.parties.input.steward.exports import export_release
    from inpp.privacy.ledger.expected import name_marks

    owner = OwnerHome(home)
    book = owner.ledger
    entries = book.verify()
    if export is not None:
        inputs = [owner.table_path]
        written, notes = export_release(book, export, out, overwrite=overwrite, inputs=inputs)
        warn(*notes)
        report(as_json, {"files": written}, f"Wrote {', '.join(written)}.")
        return
    remembered = remembered_by_study(owner, _PATIENCE_SECONDS)
    unknown = owner.unaccounted(marks_in(owner, remembered) if remembered else ())
    spending = budget_of(owner).spending() if owner.policy_file.exists() and not unknown else None
    budget = [f"Budget: {spending}.", *exceptions({"this home": spending}), ""] if spending else []
    verdict = f"Verified: the chain of {len(entries)} entries, their signatures and their files."
    if unknown:
        verdict = (
            f"Not verified: this ledger is an older copy, which does not know of "
            f"{name_marks(unknown)}. Restore the latest, or run `inpp input start-afresh`."
        )
    elif not remembered:
        verdict += "\nThe study could not be asked, so this may still be an older copy."
    head = entries[-1].hash if entries else None
    rows = ((e.number, e.time, e.study, e.KIND, e.describe()) for e in entries)
    report(
        as_json,
        {"verified": not unknown, "compared_with_study": bool(remembered)}
        | {"public_key": book.public_key, "head": head}
        | {"spending": spending and spending.model_dump(mode="json")}
        | {"entries": [entry.as_stored() for entry in entries]},
        table(("Entry", "Time", "Study", "Kind", ""), rows),
        "",
        *budget,
        *verdict.splitlines(),
        f"Key   {book.public_key}",
        f"Head  {head or '-'}",
    )
    if unknown:
        raise typer.Exit(1)


def share_key(
    out: Annotated[Path | None, typer.Option(help="[default: NAME.labelkey]")] = None,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Write the key with which your labellers name your records. The file is a secret."""
    from inpp.home.owner import OwnerHome
    from inpp.parties.input import labelling_key
    from inpp.study.destinations import check_outputs, kinds

    owner = OwnerHome(home)
    out = out or Path(f"{owner.membership.name}.labelkey")
    check_outputs({out: kinds.LABELLING_KEY}, overwrite=overwrite, inputs=[owner.table_path])
    labelling_key.share_key(owner, out)
    report(
        as_json,
        {"key": str(out)},
        f"Wrote {out}. Send it privately to your labellers, and never to the operator: with it, "
        "whoever knows an id can find that record in your release.",
    )
