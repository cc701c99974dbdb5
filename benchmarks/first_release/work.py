"""The work that is timed. Either version runs this file, with its own `tests` on the path.

It reads the name of a piece of work from each line of its input, and prints its CPU seconds.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from inpp.federated.network import new_model
from inpp.models import MvIIIEClassifier
from inpp.tables.reading import read_records
from tests.federated import local
from tests.support.tables import infer

CLIENTS = 5
SEARCHED_ROWS = 400


def main(table: Path) -> None:
    torch.set_flush_denormal(True)  # as a node and a worker do
    schema = infer(table, "label")[0]
    records = read_records(table, schema)
    local.clinic_schema = lambda: schema

    def search(learner: str) -> None:
        values, codes = records.boxes.lo[:SEARCHED_ROWS], records.labels.codes[:SEARCHED_ROWS]
        widths = np.random.default_rng(0).random((2, *values.shape))
        ends = np.stack([values - widths[0], values + widths[1]], axis=2)
        MvIIIEClassifier(learner, search="quick", n_jobs=1, random_state=0).fit(ends, codes)

    def federate() -> None:
        clients = [records[np.arange(first, len(records), CLIENTS)] for first in range(CLIENTS)]
        model = new_model(schema, np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as name:
            local.LocalFederation(Path(name), clients, model=model, rounds=1, local_epochs=5).run()

    for line in sys.stdin:
        start = time.process_time()
        federate() if (name := line.strip()) == "round" else search(name)
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
