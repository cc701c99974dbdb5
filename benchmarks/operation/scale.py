"""How an owner's work and training grow from 100,000 rows to a million, with 20 columns.

Each step runs in a process of its own, on one thread. Times are CPU seconds.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from threadpoolctl import threadpool_limits

from inpp.disclosures.boxes.owner.assessment import Assessor
from inpp.disclosures.boxes.owner.drafting import draft_for
from inpp.disclosures.boxes.owner.proposals import BoxProposal
from inpp.disclosures.kind import Asked
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.tables import Release

SIZES = (100_000, 1_000_000)

Step = Callable[[OwnerHome], Callable[[], object]]


def release(home: OwnerHome) -> Callable[[], object]:
    return lambda: home.record(*BoxProposal(home, Asked(home.study)).commit("auto"))


def report(home: OwnerHome) -> Callable[[], object]:
    proposal, schema = draft_for(home, home.study), home.study.schema
    assessor = Assessor(proposal.matched.records, schema, proposal.safeguards, home.policy.terms)
    return lambda: assessor.assess(proposal.draft, ())


def train(home: OwnerHome) -> Callable[[], object]:
    from inpp.models.mviiie.joint import train_jointly

    release(home)()
    released = Release.from_bytes(home.ledger.attachment(home.sent(ReleaseEntry)[-1]))
    return lambda: list(train_jointly([released], home.study.schema, random_state=0))


STEPS = {
    "release": ("Read, encode and record", release),
    "report": ("The risk report", report),
    "train": ("Training", train),
}


def measure(step: Step, folder: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    with threadpool_limits(1):
        work, start = step(OwnerHome(folder)), time.process_time()
        work()
    peak = next(n for n in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in n)
    return time.process_time() - start, int(peak.split()[1]) * 1_024 / 1e9


def main() -> None:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv
    from sklearn.datasets import make_classification

    from benchmarks.harness import print_table
    from tests.support.study import LocalStudy
    from tests.support.tables import infer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", choices=STEPS, action="append", help="by default, all")
    chosen = parser.parse_args().step or STEPS
    x, y = make_classification(max(SIZES), 20, n_informative=12, n_classes=5, random_state=0)
    frame = pd.DataFrame(x.round(3)).add_prefix("x").assign(label=y)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame[:20_000].to_csv(folder / "sample.csv", index=False)
        with LocalStudy(folder, infer(folder / "sample.csv", "label")[0]) as study:
            homes = [study.owner(f"owner-{size}", frame[:1]).folder for size in SIZES]
        for home, size in zip(homes, SIZES, strict=True):
            pyarrow.csv.write_csv(pa.table(frame[:size]), home.with_suffix(".csv"))
        rows = []
        for title, step in (STEPS[name] for name in STEPS if name in chosen):
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
                (small, _), (large, peak) = fresh.map(measure, [step] * 2, homes)
            rows.append(
                (title, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f} ×", f"{peak:.2f}")
            )
    print_table(("Step", "100,000 rows", "1,000,000 rows", "Ratio", "Peak GB"), rows)


if __name__ == "__main__":
    main()
