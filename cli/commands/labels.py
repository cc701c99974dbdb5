"""`inpp labels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.options import DEFAULT_HOME, Home, Json, with_reading
from inpp.cli.output import report, warn

if TYPE_CHECKING:
    from inpp.parties.labeller.party import Labeller
    from inpp.tables.reading import ReadOptions

app = typer.Typer(help="Say what an owner's records are not, as a labeller.")


@app.command()
@with_reading
def submit(
    file: Path,
    key_file: Annotated[Path, typer.Option("--key", help="The key that the owner shared.")],
    reading: "ReadOptions",
    id_column: Annotated[str, typer.Option(metavar="COL", help="It is never sent.")] = "id",
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Send label sets for an owner's records, by pseudonym.

    FILE is a table of ids, with a column `not_label` such as cat|dog.
    """
    from inpp.privacy.pseudonyms import LabellingKey
    from inpp.protocol.messages import as_dict
    from inpp.storage.errors import plural

    key = LabellingKey.load(key_file)
    receipt, notes = _labeller(home).submit(file, id_column, key, reading)
    warn(*notes)
    if receipt.unmatched:
        warn(
            f"{plural(receipt.unmatched, 'pseudonym')} matched no record that {key.owner!r} has "
            "released. The owner may hold those rows out or have yet to release them; if not, "
            "check the ids. They are kept for a later release."
        )
    sets = f"{plural(receipt.records, 'set')} for {key.owner!r}"
    said = f"The study had these {sets} already." if receipt.repeated else f"Submitted {sets}."
    report(as_json, as_dict(receipt) | {"owner": key.owner}, said)


@app.command()
def retract(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Delete all your submissions, so that you can correct them. Trained models stay."""
    from inpp.storage.errors import plural

    deleted = _labeller(home).retract()
    report(as_json, {"submissions_deleted": deleted}, f"Deleted {plural(deleted, 'submission')}.")


def _labeller(home: Path) -> "Labeller":
    from inpp.parties.labeller.party import Labeller
    from inpp.protocol.identity import Role
    from inpp.study.homes import membership_in

    return Labeller(home, membership_in(home, Role.LABELLER))
