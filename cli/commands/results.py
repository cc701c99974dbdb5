"""`inpp results`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.commands.predicting import show_predictions, with_predicting
from inpp.cli.options import DEFAULT_HOME, Home, Json, ModelId, Overwrite
from inpp.cli.output import show, warn

if TYPE_CHECKING:
    from inpp.study.options import PredictKeywords

app = typer.Typer(help="Use a study's models.")

Which = Annotated[str, typer.Argument(show_default=False)]


@app.command("list")
def list_models(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """List the study's models."""
    show(as_json, study.Analyst(home).models())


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
    show(as_json, study.Analyst(home).download(model, out=out, overwrite=overwrite))


@app.command()
@with_predicting
def predict(
    file: Path,
    options: "PredictKeywords",
    model: ModelId = "",
    remote: Annotated[
        bool,
        typer.Option("--remote", help="Ask the computation party, sending only `window` ranges."),
    ] = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Predict a table's rows with the study's model. By default no row leaves."""
    made = study.Analyst(home).predict(file, model=model, remote=remote, on_note=warn, **options)
    show_predictions(as_json, made)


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
    show(as_json, study.Analyst(home).export(model, out=out, double=double, overwrite=overwrite))
