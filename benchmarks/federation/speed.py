"""Time a round on LETTER, beside stock Flower running the same app; and ten clients' memory."""

import os
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.federation.accuracy import PLAIN, SETS, held_rows
from benchmarks.federation.stock import seconds_a_round
from benchmarks.harness import NO_NOISE, arguments, print_table, simulate, split_files
from inpp.models.bundle.archive import Bundle

_KINDS = {"node": "inpp.parties.input.daemon.node", "daemon": "input"}


def watched(files: tuple[Path, Path], *options: str) -> dict[str, Any]:
    """A federated trial, with the most megabytes that any one node and daemon had resident."""
    peaks = dict.fromkeys(_KINDS, 0.0)
    with ThreadPoolExecutor(1) as pool:
        usual = *NO_NOISE, SETS, "--no-baselines", "--keep-tables"
        running = pool.submit(simulate, files, 0, *usual, *options)
        while wait([running], timeout=1).not_done:
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    for kind in (kind for kind, word in _KINDS.items() if word in child.cmdline()):
                        peaks[kind] = max(peaks[kind], child.memory_info().rss / 1e6)
    result = running.result()
    return result | peaks | {"times": [each["seconds"] for each in result["federation"]["rounds"]]}


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.1f} ({min(times):.1f} to {max(times):.1f})"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="with five clients")
    parser.add_argument("--only", choices=("stock", "ten"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        if options.only != "ten":
            five = "--owners=5", f"--rounds={options.rounds}"
            plain = watched(files, *five, PLAIN)
            rows, schema = held_rows(plain), Bundle.load(plain["model"]).schema
            stock = seconds_a_round(Path(folder) / "stock", schema, rows, options.rounds)
            runs = {
                "Stock Flower, plain": stock,
                "inpp, plain": plain["times"],
                "inpp, secure": watched(files, *five)["times"],
            }
            ratios = (statistics.median(stock) / statistics.median(t) for t in runs.values())
            print_table(
                ("Five clients", "Seconds a round: median (range)", "Times faster"),
                zip(runs, map(summary, runs.values()), (f"{r:.1f}" for r in ratios), strict=True),
            )
        if options.only != "stock":
            ten = watched(files, "--owners=10")
            figures = f"{100 * ten['accuracy']:.1f}", summary(ten["times"])
            print_table(
                ("Ten clients", "Accuracy", "Seconds a round", "MB a node", "MB a daemon"),
                [("secure", *figures, f"{ten['node']:.0f}", f"{ten['daemon']:.0f}")],
            )
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
