"""`inpp predict` and `inpp card`, which need only a model's file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.options import Json, Overwrite, with_reading
from inpp.cli.output import report, warn

if TYPE_CHECKING:
    import numpy as np

    from inpp.tables import Boxes, Schema
    from inpp.tables.reading import ReadOptions

Signer = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Accept only this signing key, as `inpp join` printed it."),
]
PredictionsOut = Annotated[
    Path | None, typer.Option("--out", help="Write the CSV here instead of printing it.")
]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing-columns", help="Treat absent columns as gaps.")
]


@with_reading
def predict(
    model: Path,
    file: Path,
    reading: "ReadOptions",
    out: PredictionsOut = None,
    overwrite: Overwrite = False,
    signer: Signer = None,
    allow_missing: AllowMissing = False,
    as_json: Json = False,
) -> None:
    """Predict a table with a model's file. Sends nothing.

    FILE may hold exact values or intervals.
    """
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.models import Bundle

    if out:
        check_outputs({out: kinds.predictions(())}, overwrite=overwrite, inputs=[model, file])
    bundle = Bundle.load(model, signer)
    boxes = read_queries(file, bundle.schema, reading, allow_missing)
    print_predictions(bundle.predict_proba(boxes), bundle.schema, reading, out, as_json)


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
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.models import Bundle
    from inpp.reports.card import write_card

    out = out or model.with_suffix(".html")
    check_outputs({out: kinds.CARD}, overwrite=overwrite, inputs=[model])
    bundle = Bundle.load(model, signer)
    write_card(out, bundle)
    fields = bundle.card.model_dump(mode="json") | {"card": str(out), "signer": bundle.signer}
    report(as_json, fields, f"Wrote {out}. The model is signed by {bundle.signer}.")


def read_queries(
    file: Path, schema: "Schema", reading: "ReadOptions", allow_missing: bool
) -> "Boxes":
    from inpp.tables.reading import read_records

    records = read_records(file, schema, reading, labelled=False, allow_absent=allow_missing)
    warn(*records.notes)
    return records.boxes


def print_predictions(
    probabilities: "np.ndarray",
    schema: "Schema",
    reading: "ReadOptions",
    out: Path | None,
    as_json: bool,
) -> None:
    from inpp.storage.files import write_atomically
    from inpp.tables.writing import prediction_columns, to_csv

    classes = reading.own_spellings(schema.classes)
    columns = prediction_columns(probabilities, classes)
    if out:
        write_atomically(out, to_csv(columns))
        fields = {"rows": len(probabilities), "out": str(out)}
        report(as_json, fields, f"Wrote {len(probabilities):,} predictions to {out}.")
    elif as_json:
        answers = {"predictions": columns["prediction"], "probabilities": probabilities.tolist()}
        report(True, {"classes": classes} | answers)
    else:
        sys.stdout.write(to_csv(columns))
