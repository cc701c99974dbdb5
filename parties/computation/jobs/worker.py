"""The process that trains one job. It reports to the runner in lines of JSON."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from inpp.models.bundle.archive import Bundle, signer_of
from inpp.models.bundle.card import Card, FitReport
from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress
from inpp.parties.computation.evidence.job import validate
from inpp.parties.computation.federation import job as federated_job
from inpp.parties.computation.jobs.merging import merge
from inpp.parties.computation.jobs.orders import Order, Outcome
from inpp.parties.computation.store import spending
from inpp.parties.computation.store.catalogue import bundle_path, model_id
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.integrity import Damaged
from inpp.parties.lifetime import when_stdin_closes
from inpp.parties.loading import long_imports
from inpp.storage.errors import InputError, known_cause
from inpp.storage.files import write_atomically
from inpp.storage.values import timestamp
from inpp.tables import Release, Schema

# A model, its report, and what else its card says, with any `population` for its bundle.
Stage = tuple[Ensemble, FitReport, dict[str, Any]]

_SOFTWARE = "inpp", "numpy", "scipy", "scikit-learn", "torch", "flwr"


def train(home: ComputeHome, folder: Path, progress: Progress) -> Outcome:
    """Write both bundles into the job's folder. Those already there are its checkpoints."""
    order = Order.read(folder)
    if order.validation:
        validate(home, folder, order, order.validation, progress)
        return Outcome(contains_boxes=False)
    paths = [folder / f"{stage}.inpp" for stage in (1, 2)]
    for path in filter(Path.exists, paths):
        _check_checkpoint(path)
    if not paths[1].exists():
        run = _federated if order.training.federation else _on_releases
        for stage, (model, report, about) in enumerate(run(home, folder, order, progress), 1):
            population = about.pop("population", None)
            card = Card(
                model=model_id(order.job, stage),
                study=home.study.name,
                stage=stage,
                created=timestamp(),
                training=order.training,
                fit=report,
                contributions=order.contributions,
                software={name: version(name) for name in _SOFTWARE},
            ).model_copy(update=about)
            owners = {each.owner for each in card.contributions}
            owners |= {*(card.federation.clients if card.federation else ())}
            spent = {name: each for name, each in spending.by_owner(home).items() if name in owners}
            card = card.model_copy(update={"privacy": spent})
            content = Bundle(model, card, population=population).seal(home.signing_key)
            write_atomically(paths[stage - 1], content, private=True, keep_existing=True)
    bundles = [Bundle.load(path, home.signer) for path in paths]
    card = bundles[1].card
    return Outcome(
        contains_boxes=any(bundle.contains_boxes for bundle in bundles),
        labels=None if card.federation else card.labels,
        clients=card.federation.clients if card.federation else (),
        learner=FROM_TALLIES if card.tallies else "",
    )


def _check_checkpoint(path: Path) -> None:
    try:
        signer_of(path.read_bytes())
    except InputError:
        raise Damaged("The job's checkpoint is damaged. Run the job again.") from None


def _on_releases(
    home: ComputeHome, folder: Path, order: Order, progress: Progress
) -> Iterator[Stage]:
    if order.draws_boxes:
        with long_imports():
            from inpp.parties.computation.jobs.tallying import on_tallies

        return on_tallies(home, folder, order, progress)
    training, start, releases = order.training, None, {}
    schema = home.schema.without(training.leave_out)
    for number, contribution in enumerate(order.contributions):
        with order.open_release(folder, number) as file:
            releases[contribution.owner] = Release.read(file).of_columns(home.schema, schema)
    if (folder / "1.inpp").exists():
        first = Bundle.load(folder / "1.inpp", home.signer)
        start = first.model, first.card.fit
    if not any(len(release.sets) for release in releases.values()):
        with long_imports():  # torch loads only now, once the lifeline is set
            from inpp.models.mviiie.joint import train_jointly

        given = list(releases.values())
        stages = train_jointly(given, schema, start=start, progress=progress, **training.options())
        about = {"rarer_class": _rarer_class(given, schema)}
        return ((*stage, about) for stage in stages)

    training.check(label_sets=True)
    coarse, finest, summary = merge(releases, order.submissions(folder), schema)
    with long_imports():
        from inpp.models.mcul.joint import train_on_sets

    stages = train_on_sets(
        coarse,
        finest,
        schema,
        measured=all(release.encoding.mechanism.measured for release in releases.values()),
        loss=training.loss,
        balance_classes=training.balance_classes,
        search=training.search != "none",
        device=training.device,
        seed=training.seed,
        start=start,
        progress=progress,
    )
    return ((*stage, {"labels": summary}) for stage in stages)


def _rarer_class(releases: list[Release], schema: Schema) -> str | None:
    """Name the rarer of two classes. With a tie it is the second, as in an evaluation."""
    if len(schema.classes) != 2:
        return None
    counts = [each.coarse.counts @ ~each.coarse.labels.ruled_out for each in releases]
    first, second = map(sum, zip(*counts, strict=True))
    return schema.classes[int(second <= first)]


def _federated(
    home: ComputeHome, folder: Path, order: Order, progress: Progress
) -> Iterator[Stage]:
    first, last, report, run = federated_job.train(home, folder, order, progress)
    about: dict[str, Any] = {"federation": run}
    schema = last.space.schema
    if run.regression and len(schema.classes) == 2 and schema.event is None:
        # Its reference is then the commoner class.
        about["rarer_class"] = run.regression.coefficients[0].outcome
    if run.started_from:
        card = Bundle.load(bundle_path(home, run.started_from), home.signer).card
        about |= {"contributions": card.contributions, "labels": card.labels}
    return ((model, report, about) for model in (first, last))


def main() -> None:
    when_stdin_closes(lambda: os._exit(1))
    # Whatever a library prints goes to the log, and not into the reports.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(**fields: object) -> None:
        try:
            print(json.dumps(fields), file=reports)
        except BrokenPipeError:  # the server has just died
            os._exit(1)

    home, folder = map(Path, sys.argv[1:])
    try:
        outcome = train(ComputeHome(home), folder, lambda *progress: report(progress=progress))
        report(outcome=outcome.model_dump(mode="json"))
    except Damaged as error:
        report(damaged=str(error))
    except Exception as error:
        if not (cause := known_cause(error)):
            traceback.print_exc()
        unknown = f"Training failed with {type(error).__name__}. The server's log has more."
        report(error=cause or unknown)
    os._exit(0)  # tearing torch down takes a second, and nothing is left to flush


if __name__ == "__main__":
    main()
