"""The process that trains one job. It reports to the runner in lines of JSON."""

import json
import os
import sys
import traceback
from pathlib import Path

from inpp.models import Bundle
from inpp.models.card import Card
from inpp.models.progress import Progress
from inpp.parties.computation.catalogue import model_id
from inpp.parties.computation.home import ComputeHome
from inpp.parties.computation.jobs import ORDER_FILE, Order
from inpp.parties.lifetime import when_stdin_closes
from inpp.tables import InppError, Release
from inpp.tables.storage import timestamp, write_atomically


def train(home: ComputeHome, folder: Path, progress: Progress) -> bool:
    """Write both bundles into the job's folder, and say whether they contain released boxes."""
    from inpp.models.joint import train_jointly  # torch loads only once the lifeline is set

    order = Order.model_validate_json((folder / ORDER_FILE).read_text())
    paths = (folder / f"{number}.release" for number in range(len(order.contributions)))
    releases = [Release.from_bytes(path.read_bytes()) for path in paths]
    training, study = order.training, home.study
    stages = train_jointly(releases, study.schema, progress=progress, **training.options())
    for stage, (model, report) in enumerate(stages, 1):
        card = Card(
            model=model_id(order.job, stage),
            study=study.name,
            stage=stage,
            created=timestamp(),
            training=training,
            contributions=order.contributions,
            fit=report,
        )
        bundle = Bundle(model, card)
        write_atomically(folder / f"{stage}.inpp", bundle.seal(home.signing_key), private=True)
    return bundle.contains_boxes


def main() -> None:
    when_stdin_closes(lambda: os._exit(1))
    # Whatever a library prints goes to the log, and not into the reports.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(**fields: object) -> None:
        print(json.dumps(fields), file=reports)

    home, folder = map(Path, sys.argv[1:])
    try:
        report(
            contains_boxes=train(
                ComputeHome(home), folder, lambda *progress: report(progress=progress)
            )
        )
    except (InppError, OSError) as error:
        report(error=str(error))
    except Exception as error:
        traceback.print_exc()
        report(error=f"Training failed with {type(error).__name__}. The server's log has more.")
    os._exit(0)  # tearing torch down takes a second, and nothing is left to flush


if __name__ == "__main__":
    main()
