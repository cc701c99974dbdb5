"""`inpp results`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.commands.predicting import Predicting, with_predicting
from inpp.cli.options import DEFAULT_HOME, Home, Json, ModelId, Overwrite, with_reading
from inpp.cli.output import report, warn

if TYPE_CHECKING:
    from inpp.parties.results.party import Fetched, ResultsParty
    from inpp.protocol.v1.models_pb2 import Model
    from inpp.tables.reading import ReadOptions

app = typer.Typer(help="Use a study's models.")

Which = Annotated[str, typer.Argument(show_default=False)]

_FOR_A_BOX = (
    "With --remote, each answer is for a box of ranges around the row, and not for the patient's "
    "own values, so it can differ widely. Leave out --remote for the patient's own answer."
)


@app.command("list")
def list_models(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """List the study's models."""
    from inpp.reports.status import describe_models, model_fields

    models = _party(home).models()
    report(as_json, {"models": [model_fields(model) for model in models]}, *describe_models(models))


@app.command()
def fetch(
    model: Which = "",
    out: Annotated[Path, typer.Option(help="The card is written beside it.")] = Path("model.inpp"),
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Download and verify a model, and write its card.

    MODEL is an id. By default it is the newest Model 2.
    """
    from inpp.reports.card import write_card
    from inpp.storage.files import write_atomically
    from inpp.study.destinations import check_outputs, kinds

    card = out.parent / f"{out.name.removesuffix('.inpp')}.html"
    check_outputs({out: kinds.MODEL, card: kinds.CARD}, overwrite=overwrite)
    fetched = _fetch(home, model)
    write_atomically(out, fetched.content)
    write_card(card, fetched.bundle, fetched.record)
    report(
        as_json,
        {"id": fetched.record.id, "model": str(out), "card": str(card)},
        f"Wrote {fetched.record.id} to {out}, and its card to {card}. The study signed it.",
    )


@app.command()
@with_reading
@with_predicting
def predict(
    file: Path,
    predicting: Predicting,
    reading: "ReadOptions",
    model: ModelId = "",
    remote: Annotated[
        bool,
        typer.Option("--remote", help="Ask the computation party, sending only `window` ranges."),
    ] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Predict a table's rows with the study's model. By default no row leaves."""
    predicting.check_out(file)
    party = _party(home)
    if remote:
        schema, record = party.schema(), party.record(model)
        boxes, table = predicting.read(file, schema, reading, lambda: party.fetch(record.id).bundle)
        probabilities = party.predict_remotely(boxes, schema, record.id)
    else:
        fetched = party.fetch(model)
        bundle, record = fetched.bundle, fetched.record
        boxes, table = predicting.read(file, bundle.schema, reading, lambda: bundle)
        probabilities = bundle.predict_proba(boxes)
    warn(f"Predicted with {record.id}.", *[_FOR_A_BOX] * remote)
    _warn_of_withdrawals(record)
    predicting.write(table, probabilities, model=record.id, remote=remote)


@app.command()
def export(
    model: Which = "",
    out: Annotated[Path, typer.Option(help="Where to write it.")] = Path("model.onnx"),
    double: Annotated[
        bool, typer.Option("--double", help="Take float64 input, for values that float32 rounds.")
    ] = False,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX.

    MODEL is an id or a file, by default the newest Model 2. The result is run in onnxruntime, and
    checked against `inpp predict`.
    """
    from inpp.models import Bundle
    from inpp.models.bundle.onnx_export import TOLERANCE, export_onnx, feature_names
    from inpp.storage.errors import quoted
    from inpp.storage.files import write_atomically
    from inpp.study.destinations import check_outputs, kinds

    is_file = Path(model).is_file() or model.endswith(".inpp")
    check_outputs({out: kinds.ONNX}, overwrite=overwrite, inputs=[Path(model)] * is_file)
    bundle = Bundle.load(model) if is_file else _fetch(home, model).bundle
    made = export_onnx(bundle, double=double)
    write_atomically(out, made.content)
    agreement = f" onnxruntime gives the same probabilities to within {made.difference:.1g}."
    if made.difference > TOLERANCE:
        agreement = ""
        warn(
            f"The file takes float32, which rounds {quoted(made.rounded) or 'some values'} too "
            f"coarsely for this model: its probabilities differ from those of `inpp predict` by up "
            f"to {made.difference:.2g}. Export it again with --double, and feed it float64."
        )
    report(
        as_json,
        {"out": str(out), "largest_difference": made.difference, "rounded_columns": made.rounded}
        | {"features": feature_names(bundle.schema), "classes": bundle.schema.classes},
        f"Wrote {out}.{agreement}",
    )


def _party(home: Path) -> "ResultsParty":
    from inpp.parties.results.party import ResultsParty
    from inpp.protocol.identity import Role
    from inpp.study.homes import membership_in

    return ResultsParty(home, membership_in(home, Role.RESULTS, Role.OPERATOR, Role.INPUT))


def _fetch(home: Path, model: str) -> "Fetched":
    fetched = _party(home).fetch(model)
    _warn_of_withdrawals(fetched.record)
    return fetched


def _warn_of_withdrawals(record: "Model") -> None:
    if record.withdrawn:
        warn(f"Warning: {record.id} learned from {', '.join(record.withdrawn)}, who withdrew.")
    if record.erased:
        warn(
            f"Warning: {record.id} needs retraining. It learned from {', '.join(record.erased)}, "
            "who erased people since."
        )
