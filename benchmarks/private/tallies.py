"""The preset private at its defaults, beside pooled raw rows and DP-EBM (from interpret-core)."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from benchmarks import peers
from benchmarks.harness import (
    arguments,
    fit_peer,
    print_table,
    run_all,
    spread,
    trial_inputs,
)
from benchmarks.intervals.real_sites import TABLES, split
from benchmarks.private import dp_ebm
from inpp.models.bundle.card import Training
from inpp.models.evaluation import accuracy, auroc, calibration_slope
from inpp.models.tallies.training import train_on_tallies
from inpp.study.tally_preview import trial_fit
from inpp.study.trial.inputs import TrialInputs
from inpp.tables import Encoding, Records
from inpp.tables.tallies import Tallies

EPSILONS = (3, 1)
DRAWS = 3  # of the noise, for each split
OTHERS = {"adult": 1, "letter": 3, "pendigits": 3, "satimage": 3, "digits": 3}  # with their ε


def inputs_of(files: tuple[Path, Path], seed: int) -> TrialInputs:
    return trial_inputs(files[0], seed, test=files[1], owner_column="site")


def released(inputs: TrialInputs, epsilon: float, seed: int) -> list[Tallies]:
    """Each owner adds all its own noise."""
    asked = Encoding.of("private", record_epsilon=epsilon)
    return trial_fit([*inputs.owners.values()], inputs.schema, asked, seed)[1]


def tallied(
    inputs: TrialInputs, epsilon: float, seed: int, leave_out: Sequence[str] = ()
) -> tuple[float, float, float]:
    """Score Models 1 and 2, by AUROC or else by accuracy, and say how well 2 is calibrated.

    That is its slope, or with more than two classes its mean confidence.
    """
    assert inputs.test
    schema, codes = inputs.schema, inputs.test.labels.codes
    stages = train_on_tallies(
        released(inputs, epsilon, seed), schema, Training(seed=seed, leave_out=leave_out)
    )
    boxes = schema.select(inputs.test.boxes, schema.without(leave_out))
    first, second = (model.predict_proba(boxes) for model, _ in stages)
    if len(schema.classes) > 2:
        return accuracy(codes, first), accuracy(codes, second), second.max(axis=1).mean()
    areas = auroc(codes == 1, first[:, 1]), auroc(codes == 1, second[:, 1])
    return *areas, calibration_slope(codes == 1, second[:, 1])


def pooled_aurocs(files: tuple[Path, Path], drop: Sequence[str]) -> list[float]:
    """Score logistic regression and boosting on the pooled raw rows."""
    found = []
    for peer in (peers.LOGISTIC, peers.BOOSTING):
        model, x, y = fit_peer(files, *peer, ["site", *drop], None, "neg_log_loss")
        found.append(auroc(np.asarray(y == model.classes_[1]), model.predict_proba(x)[:, 1]))
    return found


def one_split(data: Path, name: str, seed: int) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        files = split(data, name, seed, Path(folder))
        inputs = inputs_of(files, seed)
        left_out = inputs.schema.names[1::2]
        run = {"pooled": pooled_aurocs(files, ()), "pooled half": pooled_aurocs(files, left_out)}
    assert inputs.test
    seeds, owners = range(DRAWS * seed, DRAWS * (seed + 1)), [*inputs.owners.values()]
    is_positive = inputs.test.labels.codes == 1
    for epsilon in EPSILONS:
        run[f"ours {epsilon}"] = np.mean([tallied(inputs, epsilon, each) for each in seeds], axis=0)
        for title, holders in (("sites", owners), ("curator", [Records.concatenate(owners)])):
            about = holders, inputs.test.boxes, inputs.schema, epsilon
            areas = [auroc(is_positive, dp_ebm.log_odds(*about, each)) for each in seeds]
            run[f"{title} {epsilon}"] = np.mean(areas)
    run["half"] = np.mean([tallied(inputs, 3, each, left_out)[1] for each in seeds])
    print(name, seed, {key: np.round(value, 4) for key, value in run.items()}, file=sys.stderr)
    return run


def real_sites(data: Path, seeds: int, jobs: int) -> None:
    figures: dict[str, list[np.ndarray]] = {}
    for name in TABLES:
        runs = run_all(one_split, [(data, name, seed) for seed in range(seeds)], jobs)
        found = {key: np.transpose([run[key] for run in runs]) for key in runs[0]}
        columns = {"Pooled raw rows": max(found["pooled"], key=np.mean)}
        for e in EPSILONS:
            first, second, slope = found[f"ours {e}"]
            columns |= {f"ε = {e}: Model 1": first, f"ε = {e}: Model 2": second}
            columns[f"ε = {e}: slope"] = slope
            columns[f"ε = {e}: DP-EBM at each site"] = found[f"sites {e}"]
            columns[f"ε = {e}: DP-EBM with a curator"] = found[f"curator {e}"]
        columns["Half: pooled raw rows"] = max(found["pooled half"], key=np.mean)
        columns["Half: ε = 3"] = found["half"]
        for title, values in columns.items():
            figures.setdefault(title, []).append(values)
    rows = []
    for title, tables in figures.items():
        if title.endswith("slope"):
            rows.append((title, *(f"{each.mean():.2f}" for each in tables), ""))
        else:
            rows.append((title, *map(spread, tables), f"{100 * np.mean(tables):.2f}"))
    print_table(("AUROC", *TABLES, "Mean"), rows)


def one_other(data: Path, name: str, seed: int) -> np.ndarray:
    """Split a table between three owners at random."""
    with tempfile.TemporaryDirectory() as folder:
        misfits = []
        if name == "digits":  # a pixel that is seldom inked looks like a code for missing
            data, digits = Path(folder), load_digits(as_frame=True)
            misfits = digits.feature_names
            table = digits.frame.rename(columns={"target": "label"}).astype(int)
            table.to_csv(data / "digits.csv", index=False)
        files = split(data, name, seed, Path(folder))
        inputs = trial_inputs(files[0], seed, test=files[1], misfits=misfits)
    seeds = range(DRAWS * seed, DRAWS * (seed + 1))
    run = np.mean([tallied(inputs, OTHERS[name], each) for each in seeds], axis=0)
    print(name, seed, run.round(4), file=sys.stderr)
    return run


def other_tables(data: Path, seeds: int, jobs: int) -> None:
    rows = []
    for name in OTHERS:
        runs = run_all(one_other, [(data, name, seed) for seed in range(seeds)], jobs)
        rows.append((name, OTHERS[name], *map(spread, np.transpose(runs))))
    print_table(("Table", "ε", "Model 1", "Model 2", "Slope or confidence"), rows)


def main() -> None:
    parts = {"sites": real_sites, "others": other_tables}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.data, options.seeds, options.jobs)


if __name__ == "__main__":
    main()
