"""Time each command, Python call and console page beside a peer, and sort them by the gap.

Times are CPU seconds on one thread, with all that the server and the daemons spend on the step.
"""

import argparse
import os
import re
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.wide.scenes import SCENES
from benchmarks.wide.stage import Cost, Notebook, Stage
from benchmarks.wide.steps import Peer, Scene, Step

Measured = dict[str, list[tuple[Cost, Cost]]]  # for each step and size, ours and the peer's

_HEADER = "Work", "Peer", "Small, s", "Peer's", "Large, s", "Peer's", "Gap", "MB", "Peer's"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.wide", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the rows' names")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    parser.add_argument("--table", default="ist", help="whose rows the tables are drawn from")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 1_000_000])
    return parser.parse_args()


def steps_to_run(scene: Scene, only: str) -> list[tuple[Step, bool]]:
    """List the chosen steps and those that they rest on, each with whether it was chosen."""
    steps, later = [], list[str]()
    for step in reversed(scene.steps):
        is_chosen = bool(step.name and re.search(only, step.name))
        if is_chosen or (step.needed_by and any(re.search(step.needed_by, n) for n in later)):
            steps.insert(0, (step, is_chosen))
        if is_chosen:
            later.append(step.name)
    return steps


def play(steps: list[tuple[Step, bool]], stage: Stage, measured: Measured) -> None:
    peers: dict[Peer, Cost] = {}
    for step, is_chosen in steps:
        ours = stage.measure(step.work)
        if is_chosen and step.peer:
            if step.peer not in peers:
                turns = [stage.measure(step.peer.work) for _ in range(step.peer.turns)]
                peers[step.peer] = min(turns)
            measured.setdefault(step.name, []).append((ours, peers[step.peer]))
            print(f"{step.name}: {ours} beside {peers[step.peer]}", file=sys.stderr)


def measure(options: argparse.Namespace, source: Path, root: Path) -> Measured:
    measured: Measured = {}
    with Notebook() as notebook:

        def table_of(rows: int, seed: int = 0) -> Path:
            if not (path := root / f"{rows}-{seed}.csv").exists():
                notebook.run(f"make_table({str(source)!r}, {rows}, {str(path)!r}, {seed})", root)
            return path

        for scene in SCENES:
            if not (steps := steps_to_run(scene, options.only)):
                continue
            small, *larger = options.rows
            for rows in filter(None, [small, *(round(each * scene.share) for each in larger)]):
                folder = Path(tempfile.mkdtemp(dir=root))
                (folder / "table.csv").hardlink_to(table_of(rows))
                (folder / "south.csv").hardlink_to(table_of(2_000, seed=1))
                (folder / "west.csv").hardlink_to(table_of(2_000, seed=2))
                os.environ["XDG_STATE_HOME"] = str(folder)
                with Stage(folder, notebook) as stage:
                    play(steps, stage, measured)
    return measured


def print_table(measured: Measured) -> None:
    """The gap is the ratio of the times. It, and the memory, are those at the largest size."""
    peers = {step.name: step.peer.name for scene in SCENES for step in scene.steps if step.peer}
    gaps = {name: sizes[-1][0].seconds / sizes[-1][1].seconds for name, sizes in measured.items()}
    rows = [_HEADER, ("---",) * len(_HEADER)]
    for name in sorted(gaps, key=gaps.__getitem__, reverse=True):
        small, large = measured[name][0], measured[name][-1]
        times = [f"{cost.seconds:.2f}" for cost in small]
        times += [f"{cost.seconds:.2f}" if measured[name][1:] else "" for cost in large]
        memory = ["" if cost.megabytes is None else f"{cost.megabytes:.0f}" for cost in large]
        rows.append((name, peers[name], *times, f"{gaps[name]:.1f}", *memory))
    for row in rows:
        print("|" + "|".join(row) + "|")


def main() -> None:
    options = arguments()
    if not (source := next(options.data.glob(f"{options.table}.csv*"), None)):
        sys.exit(f"{options.data} has no {options.table}.csv. Name the folder with --data.")
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile inpp anew
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons are stopped
    with tempfile.TemporaryDirectory() as root:
        print_table(measure(options, source.resolve(), Path(root)))


if __name__ == "__main__":
    main()
