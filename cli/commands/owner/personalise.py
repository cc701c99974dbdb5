"""`inpp input personalise`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.commands.owner.options import StudyName
from inpp.cli.options import (
    DEFAULT_HOME,
    Device,
    Home,
    Json,
    ModelId,
    Overwrite,
    Seed,
)
from inpp.cli.output import progress_bar, report, warn


def personalise(
    model: ModelId = "",
    out: Annotated[Path | None, typer.Option(help="[default: HOME/personalised.inpp]")] = None,
    overwrite: Overwrite = False,
    test: Annotated[
        Path | None, typer.Option(help="Compare on this table, not on the held-out rows.")
    ] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Fit only an intercept and a slope, on all rows.")
    ] = False,
    device: Device = "auto",
    seed: Seed = None,
    study: StudyName = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Tune the joint model on your raw rows. Sends nothing."""
    from inpp.parties.input.steward import personalisation, recalibration
    from inpp.parties.input.steward.steward import Steward
    from inpp.reports.scores import comparisons
    from inpp.reports.scores.evaluation import describe_guessing
    from inpp.reports.scores.recalibration import describe_recalibration
    from inpp.storage.files import write_atomically
    from inpp.study.destinations import check_outputs, kinds

    owner = Steward.of(home, study).home
    out = out or owner.study_folder / "personalised.inpp"
    check_outputs({out: kinds.MODEL}, overwrite=overwrite, inputs=[owner.table_path, test])
    result: personalisation.Personalised | recalibration.Recalibrated
    if recalibrate:
        result = recalibration.recalibrate(owner, model, test=test, seed=seed)
        parts = [*describe_recalibration(result)]
    else:
        with progress_bar() as progress:
            result = personalisation.personalise(
                owner, model, test=test, device=device, seed=seed, progress=progress
            )
        joint, tuned = result.scores["joint"], result.scores["personalised"]
        parts = [
            *comparisons.describe_test(joint),
            comparisons.model_grid(result.scores),
            describe_guessing(joint),
            *comparisons.describe_loss(tuned, joint, result.worse_by),
        ]
    write_atomically(out, result.bundle.seal(owner.ledger.signing_key), private=True)
    warn(*result.notes)
    wrote = f"Wrote {out}. It has learned from raw rows, so guard it as you guard them."
    report(as_json, result.summary | {"model": str(out)}, *parts, wrote)
