"""`inpp --help`, against importing torch."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import print_table

COMMANDS = {
    '`python -c "import torch"`': [sys.executable, "-c", "import torch"],
    "`inpp --help`": [str(Path(sys.executable).with_name("inpp")), "--help"],
}


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    turns = [[seconds(command) for command in COMMANDS.values()] for _ in range(7)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    print_table(
        ("Command", "Seconds, median of 7", "Share"),
        ((n, f"{m:.2f}", f"{m / medians[0]:.2f}") for n, m in zip(COMMANDS, medians, strict=True)),
    )


if __name__ == "__main__":
    main()
