"""Searching and fine-tuning networks on a GPU, beside the same work on this machine's CPU.

The boxes are made up, so it needs no data and no network. Times are on the clock.
"""

import argparse
import time
from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np
import torch
from sklearn.datasets import make_classification

from benchmarks.harness import print_table
from inpp.models import MvIIIEClassifier
from inpp.models.nn.gpu import try_gpu

_TEST_ROWS = 5_000
_WARMING_BOXES = 200
_GROUP = 5

Rows = tuple[np.ndarray, np.ndarray]


def made_up(boxes: int) -> tuple[Rows, Rows]:
    """Boxes of 20 columns and five classes, each about a hidden record; and exact rows to test."""
    x, y = make_classification(
        boxes + _TEST_ROWS, 20, n_informative=12, n_classes=5, random_state=0
    )
    below, above = np.random.default_rng(0).uniform(0, 1, (2, boxes, x.shape[1]))
    ends = np.stack([x[:boxes] - below, x[:boxes] + above], axis=2)
    return (ends, y[:boxes]), (x[boxes:], y[boxes:])


def search(rows: Rows, boxes: int, device: str, **options: object) -> MvIIIEClassifier:
    model = MvIIIEClassifier(intervals="private", device=device, random_state=0, **options)
    return model.fit(rows[0][:boxes], rows[1][:boxes], np.full(boxes, _GROUP))


def fine_tune(first: MvIIIEClassifier, rows: Rows, device: str) -> MvIIIEClassifier:
    model = copy(first).set_params(device=device)
    return model.fine_tune(*rows, np.full(len(rows[1]), _GROUP))


def timed(work: Callable[[], MvIIIEClassifier]) -> tuple[MvIIIEClassifier, float]:
    """A model comes back as arrays on the host, so the device has finished by then."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searched", type=int, default=4_000, help="boxes for the search")
    parser.add_argument("--boxes", type=int, default=1_000_000, help="boxes for fine-tuning")
    parser.add_argument("--cpu-only", action="store_true", help="time only the CPU's half")
    options, gpu = parser.parse_args(), try_gpu()
    devices = ("cpu",) if options.cpu_only else ("cuda", "cpu")
    rows, test = made_up(options.boxes)
    for device in devices:  # the first use of a device loads its libraries
        search(rows, _WARMING_BOXES, device, search="none", settings={"steps": 20})

    table = []

    def compare(title: str, work: Callable[[str], MvIIIEClassifier]) -> MvIIIEClassifier:
        runs = {device: timed(partial(work, device)) for device in devices}
        for device, (model, seconds) in runs.items():
            assert model.report_.device == device
            speed, accuracy = runs["cpu"][1] / seconds, 100 * model.score(*test)
            table.append((title, device, f"{seconds:.1f}", f"{speed:.1f} ×", f"{accuracy:.1f}"))
        return runs["cpu"][0]

    first = compare(
        f"The search, on {options.searched:,} boxes", partial(search, rows, options.searched)
    )
    compare(f"Fine-tuning, on {options.boxes:,} boxes", partial(fine_tune, first, rows))
    print(f"{gpu.name or 'No GPU'}, and up to {torch.get_num_threads()} CPU threads\n")
    print_table(("Work", "Device", "Seconds", "Speed", "Accuracy"), table)


if __name__ == "__main__":
    main()
