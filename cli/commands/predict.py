"""`inpp predict` and `inpp card`, which need only a model's file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.commands.predicting import Predicting, with_predicting
from inpp.cli.options import Json, Overwrite, with_reading
from inpp.cli.output import report

if TYPE_CHECKING:
    from inpp.tables.reading import ReadOptions

Signer = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Accept only this signing key, as `inpp join` printed it."),
]


@with_reading
@with_predicting
def predict(
    model: Path, file: Path, predicting: Predicting, reading: "ReadOptions", signer: Signer = None
) -> None:
    """Predict a table with a model's file. Sends nothing.

    FILE may hold exact values or intervals.
    """
    from inpp.models import Bundle

    predicting.check_out(model, file)
    bundle = Bundle.load(model, signer)
    boxes, table = predicting.read(file, bundle.schema, reading, lambda: bundle)
    predicting.write(table, bundle.predict_proba(boxes))


def card(
    model: Path,
    out: Annotated[
        Path | None, typer.Option(help="Where to write it. [default: beside the model]")
    ] = None,
    overwrite: Overwrite = False,
    signer: Signer = None,
    as_json: Json = False,
) -> None:
    """Write a model's card as one HTML page."""
    from inpp.models import Bundle
    from inpp.reports.card import write_card
    from inpp.study.destinations import check_outputs, kinds

    out = out or model.with_suffix(".html")
    check_outputs({out: kinds.CARD}, overwrite=overwrite, inputs=[model])
    bundle = Bundle.load(model, signer)
    write_card(out, bundle)
    fields = bundle.card.model_dump(mode="json") | {"card": str(out), "signer": bundle.signer}
    report(as_json, fields, f"Wrote {out}. The model is signed by {bundle.signer}.")
