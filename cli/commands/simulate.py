"""`inpp simulate` and `inpp demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.federation import with_federation
from inpp.cli.options import (
    Category,
    Device,
    Drop,
    Json,
    Keep,
    Label,
    PersonColumn,
    Seed,
    with_encoding,
    with_reading,
    with_terms,
    with_training,
)
from inpp.cli.output import progress_bar, report, warn

if TYPE_CHECKING:
    from inpp.models.bundle.card import Training
    from inpp.models.bundle.federation import Federation
    from inpp.privacy.label_sets import LabelTerms
    from inpp.tables import Encoding
    from inpp.tables.reading import ReadOptions

ReplaceTrial = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier trial in DIR.")]


@with_reading
@with_federation
@with_training
@with_terms
@with_encoding
def simulate(
    files: Annotated[list[Path], typer.Argument(metavar="TRAIN...")],
    label: Label,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the model, its card and the homes.")
    ],
    encoding: "Encoding",
    terms: "LabelTerms",
    training: "Training",
    federation: "Federation | None",
    reading: "ReadOptions",
    test: Annotated[
        Path | None, typer.Option(help="Rows to test on. [default: each owner holds 10% out]")
    ] = None,
    owners: Annotated[
        int | None,
        typer.Option(min=1, help="Deal one file's people (or rows) out at random. [default: 3]"),
    ] = None,
    owner_column: Annotated[
        str | None, typer.Option(metavar="COL", help="Make an owner of each of its values.")
    ] = None,
    skew: Annotated[
        float | None,
        typer.Option(
            metavar="ALPHA", help="Deal each class by Dirichlet(ALPHA); lower is more uneven."
        ),
    ] = None,
    schema_file: Annotated[
        Path | None, typer.Option("--schema", help="Use this schema instead of inferring one.")
    ] = None,
    drop: Drop = None,
    keep: Keep = None,
    category: Category = None,
    person_column: PersonColumn = None,
    unlabelled: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Rows whose owners lack the label.")
    ] = 0.0,
    labellers: Annotated[
        int, typer.Option(min=0, max=20, help="Parties that each give every record a set.")
    ] = 0,
    baselines: Annotated[
        bool, typer.Option(help="Also train on raw rows: each owner alone, and pooled.")
    ] = True,
    overwrite: ReplaceTrial = False,
    as_json: Json = False,
) -> None:
    """Try a study on your own table, on this machine.

    Every party is a process of its own. Given several files, each is an owner.
    """
    from inpp.cli.trial.inputs import prepare
    from inpp.cli.trial.labelling import Labelling
    from inpp.cli.trial.run import Simulation
    from inpp.cli.trial.summary import describe_trial
    from inpp.tables.reading import InferOptions

    training = training.model_copy(update={"federation": federation})
    labelling = Labelling(terms, unlabelled, labellers)
    read = *files, test, schema_file
    trial = Simulation(out, encoding, training, labelling=labelling, overwrite=overwrite, read=read)
    reading = reading.model_copy(update={"person_column": person_column})
    options = InferOptions(label, encoding.k, drop or (), keep or (), category or (), reading)
    inputs = prepare(
        files,
        options,
        test=test,
        owners=owners,
        owner_column=owner_column,
        schema_file=schema_file,
        skew=skew,
        seed=training.seed,
    )
    warn(*inputs.notes)
    with progress_bar() as progress:
        result = trial.run(inputs, progress, baselines=baselines)
    report(as_json, result.summary, *describe_trial(result))


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: a new temporary folder]")
    ] = None,
    device: Device = "auto",
    seed: Seed = None,
    overwrite: ReplaceTrial = False,
    as_json: Json = False,
) -> None:
    """Watch three owners train a digit reader together.

    None of them shows the others an image.
    """
    import tempfile

    from inpp.cli.trial import digits
    from inpp.cli.trial.run import Simulation
    from inpp.cli.trial.summary import describe_trial
    from inpp.models.bundle.card import Training
    from inpp.tables import Encoding

    training = Training.parse({"device": device, "seed": seed}, "The choice of options")
    out = out or Path(tempfile.mkdtemp(prefix="inpp-demo-"))
    trial = Simulation(out, Encoding.of(), training, overwrite=overwrite)
    with progress_bar() as progress:
        result = trial.run(digits.prepare_digits(out, seed, overwrite), progress, baselines=False)
    lines = digits.show_one_record(Path(result.summary["homes"][0]))
    report(as_json, result.summary, *lines, "", *describe_trial(result))
