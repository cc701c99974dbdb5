"""`inpp simulate` and `inpp demo`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.federation import FederationFlags
from inpp.cli.options import (
    Category,
    Device,
    Drop,
    EncodingFlags,
    Json,
    Keep,
    Label,
    LabelFlags,
    OneRowPerPerson,
    PersonColumn,
    ReadingFlags,
    Seed,
    TrainingFlags,
    option_group,
)
from inpp.cli.output import progress_bar, report, warn

if TYPE_CHECKING:
    from inpp.study.simulation import SimulateKeywords

ReplaceTrial = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier trial in DIR.")]


@option_group("options", EncodingFlags, LabelFlags, TrainingFlags, FederationFlags, ReadingFlags)
def simulate(
    files: Annotated[list[Path], typer.Argument(metavar="TRAIN...")],
    label: Label,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the model, its card and the homes.")
    ],
    options: "SimulateKeywords",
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
    schema: Annotated[
        Path | None, typer.Option(help="Use this schema instead of inferring one.")
    ] = None,
    drop: Drop = None,
    keep: Keep = None,
    category: Category = None,
    person_column: PersonColumn = None,
    one_row_per_person: OneRowPerPerson = False,
    unlabelled: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Rows whose owners lack the label.")
    ] = 0.0,
    labellers: Annotated[
        int, typer.Option(min=0, max=20, help="Parties that each give every record a set.")
    ] = 0,
    baselines: Annotated[
        bool, typer.Option(help="Also train on raw rows: each owner alone, and pooled.")
    ] = True,
    by_outcome: Annotated[
        bool, typer.Option("--by-outcome", help="As --describe, with Table 1 split by the outcome.")
    ] = False,
    describe: Annotated[
        bool,
        typer.Option("--describe", help="Also tabulate the sites' people, and write a report."),
    ] = False,
    validate: Annotated[
        bool,
        typer.Option(
            "--validate",
            help="The same, and leave each site out in turn.",
        ),
    ] = False,
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="The event. [default: yes, true or 1; or the rarer of two]"
        ),
    ] = None,
    keep_tables: Annotated[
        bool, typer.Option("--keep-tables", help="Leave each site's raw rows in DIR afterwards.")
    ] = False,
    overwrite: ReplaceTrial = False,
    as_json: Json = False,
) -> None:
    """Try a study on your own table, on this machine.

    Every party is a process of its own. Given several files, each is an owner.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress_bar() as progress:
        result = study.simulate(
            files,
            label=label,
            out=out,
            test=test,
            owners=owners,
            owner_column=owner_column,
            skew=skew,
            schema=schema,
            drop=drop,
            keep=keep,
            category=category,
            person_column=person_column,
            one_row_per_person=one_row_per_person,
            unlabelled=unlabelled,
            labellers=labellers,
            baselines=baselines,
            describe=describe,
            by_outcome=by_outcome,
            validate=validate,
            positive=positive,
            keep_tables=keep_tables,
            overwrite=overwrite,
            progress=progress,
            on_note=warn,
            **options,
        )
    report(as_json, result.summary, *result.parts)


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: a new temporary folder]")
    ] = None,
    digits: Annotated[
        bool, typer.Option("--digits", help="Train a digit reader on groups, with no guarantee.")
    ] = False,
    device: Device = "auto",
    seed: Seed = None,
    overwrite: ReplaceTrial = False,
    as_json: Json = False,
) -> None:
    """Watch twelve hospitals train one model together.

    Their patients are made up, and each hospital sends only noisy counts.
    """
    import tempfile

    from inpp.models.bundle.card import Training
    from inpp.study.demos import digit_reader, hospitals
    from inpp.study.results import Notes

    training = Training.parse({"device": device, "seed": seed}, "The choice of options")
    out = out or Path(tempfile.mkdtemp(prefix="inpp-demo-"))
    run = digit_reader.run if digits else hospitals.run
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress_bar() as progress:
        result = run(out, training, overwrite, progress, Notes(warn))
    report(as_json, result.summary, *result.parts)
