"""The MCUL paper's 784-500-10 network on Fashion-MNIST, as a module in `MCULClassifier`."""

import gzip
import math
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.labels.protocol import split
from inpp.models import MCULClassifier

_BATCH = 256


def read_images(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """All 70,000, as rows of 784 values from 0 to 1."""

    def read(kind: str, header: int) -> np.ndarray:
        paths = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        if not all(path.exists() for path in paths):
            sys.exit(f"{folder} has no images. Install dataset-fashion-mnist, or give --images.")
        parts = [gzip.decompress(path.read_bytes())[header:] for path in paths]
        return np.frombuffer(b"".join(parts), np.uint8)

    pixels = read("images-idx3", 16).reshape(-1, 784)
    return pixels / np.float32(255), read("labels-idx1", 8).astype(np.int64)


def one_trial(folder: Path, epochs: int, seed: int) -> tuple[float, float]:
    """Test accuracy, and the epoch that the held-out sets chose."""
    data = split(*read_images(folder), seed)
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(784, 500), nn.ReLU(), nn.Linear(500, 10))
    epoch = math.ceil(0.9 * len(data.y) / _BATCH)  # the classifier holds out a tenth
    paper = {"plain": True, "steps": epochs * epoch, "batch": _BATCH, "rate": 1e-4, "decay": 1e-4}
    model = MCULClassifier(network, loss="unbiased", settings=paper, random_state=seed)
    model.fit(data.x, data.sets(seed), progress=lambda _, s: print(f"{s:.0%}", file=sys.stderr))
    return model.score(data.x_test, data.y_test), model.report_.views[0].setting["steps"] / epoch


def main() -> None:
    parser = arguments(__doc__, seeds=1)
    parser.add_argument("--images", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=int, default=300)
    options = parser.parse_args()
    cases = [(options.images, options.epochs, seed) for seed in range(options.seeds)]
    accuracies, epochs = zip(*run_all(one_trial, cases, options.jobs), strict=True)
    print_table(
        ("Method", "Accuracy", "Epoch chosen", "The paper"),
        [("MCL", spread(accuracies), f"{np.mean(epochs):.0f} of {options.epochs}", "85.0")],
    )


if __name__ == "__main__":
    main()
