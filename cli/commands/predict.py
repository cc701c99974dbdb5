"""`inpp predict` and `inpp card`, which need only a model's file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.commands.predicting import show_predictions, with_predicting
from inpp.cli.options import Json, Overwrite
from inpp.cli.output import report, warn

if TYPE_CHECKING:
    from inpp.study.options import PredictKeywords

Signer = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Accept only this signing key, as `inpp join` printed it."),
]


@with_predicting
def predict(
    model: Path,
    file: Path,
    options: "PredictKeywords",
    signer: Signer = None,
    as_json: Json = False,
) -> None:
    """Predict a table with a model's file. Sends nothing.

    FILE may hold exact values or intervals.
    """
    show_predictions(as_json, study.predict(model, file, signer=signer, on_note=warn, **options))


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
    from inpp.models.bundle.archive import Bundle
    from inpp.reports.card import write_card
    from inpp.study.destinations import check_outputs, kinds

    out = out or model.parent / f"{model.stem}.html"
    check_outputs({out: kinds.CARD}, overwrite=overwrite, inputs=[model])
    bundle = Bundle.load(model, signer)
    write_card(out, bundle)
    fields = bundle.card.model_dump(mode="json") | {"card": str(out), "signer": bundle.signer}
    report(as_json, fields, f"Wrote {out}. The model is signed by {bundle.signer}.")
