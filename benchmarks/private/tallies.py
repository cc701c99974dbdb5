"""Tables with real sites under the preset private, beside pooled raw rows and a site alone."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, run_all, spread, trial_inputs
from benchmarks.intervals.real_sites import TABLES, peer_aurocs, split
from inpp.models.evaluation import auroc, calibration_slope
from inpp.study.tally_preview import trial_fit
from inpp.study.trial.inputs import TrialInputs
from inpp.tables import Encoding

EPSILONS = (3, 1)
DRAWS = 3  # of the noise, for each split


def inputs_of(files: tuple[Path, Path], seed: int, *, fine: bool = False) -> TrialInputs:
    return trial_inputs(files[0], seed, fine=fine, test=files[1], owner_column="site")


def tallied(inputs: TrialInputs, epsilon: float, seed: int) -> tuple[float, float, float]:
    """Model 1's AUROC, and Model 2's with its slope. Each owner adds all its own noise."""
    assert inputs.test
    asked = Encoding.of("private", record_epsilon=epsilon)
    fit, sent = trial_fit([*inputs.owners.values()], inputs.schema, asked, seed)
    is_positive, models = inputs.test.labels.codes == 1, (fit.first, fit.second(sent))
    first, second = (fit.ensemble(m).predict_proba(inputs.test.boxes)[:, 1] for m in models)
    return (
        auroc(is_positive, first),
        auroc(is_positive, second),
        calibration_slope(is_positive, second),
    )


def one_run(data: Path, name: str, seed: int, peers: bool) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        inputs = inputs_of(files := split(data, name, seed, Path(folder)), seed)
        others = [np.nan] * 4
        if peers:  # a site alone need not round its ranges, or leave out its rare categories
            others = peer_aurocs(files, inputs_of(files, seed, fine=True), seed)
    ours = [[tallied(inputs, e, DRAWS * seed + draw) for draw in range(DRAWS)] for e in EPSILONS]
    run = np.concatenate([np.mean(ours, axis=1).ravel(), others])
    print(name, seed, run.round(4), file=sys.stderr)
    return run


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--no-peers", action="store_true", help="real_sites has the same ones")
    options, rows, gaps = parser.parse_args(), [], []
    for name in options.tables:
        cases = [(options.data, name, seed, not options.no_peers) for seed in range(options.seeds)]
        first, at_3, slopes, _, at_1, slopes_at_1, *others = np.transpose(
            run_all(one_run, cases, options.jobs)
        )
        pooled, alone = (max(pair, key=np.mean) for pair in (others[:2], others[2:]))
        gaps.append([100 * (pooled - each).mean() for each in (at_3, at_1)])
        ours = spread(first), spread(at_3), f"{slopes.mean():.2f}"
        rows.append(
            (name, *ours, spread(at_1), f"{slopes_at_1.mean():.2f}", *map(spread, (pooled, alone)))
        )
    ours = "ε = 3: Model 1", "Model 2", "Slope", "ε = 1: Model 2", "Slope"
    print_table(("Table", *ours, "Pooled raw rows", "A site alone"), rows)
    for epsilon, gap in zip(EPSILONS, np.mean(gaps, axis=0), strict=True):
        print(f"At ε = {epsilon}, Model 2 is {gap:.4f} points below pooled raw rows in the mean.")


if __name__ == "__main__":
    main()
