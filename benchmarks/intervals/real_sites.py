"""Tables with real sites: the joint model of groups, beside pooled raw rows and a site alone."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.harness import arguments, data_file, fit_peer, print_table, run_all, spread
from benchmarks.intervals.in_process import Study
from inpp.models.evaluation import auroc, calibration_slope
from inpp.models.evaluation.baselines import fit_baselines
from inpp.study.trial.inputs import TrialInputs

TABLES = ("ist_hospitals", "ist", "gusto", "covid_mx", "acs_gov", "heart_4sites")


def split(data: Path, name: str, seed: int, out: Path) -> tuple[Path, Path]:
    """A 70/30 split of its own for each seed."""
    path = data_file(data, name)
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=seed)
    files, cut = (out / "train.csv", out / "test.csv"), round(0.7 * len(frame))
    for file, part in zip(files, (frame[:cut], frame[cut:]), strict=True):
        part.to_csv(file, index=False)
    return files


def peer_aurocs(files: tuple[Path, Path], inputs: TrialInputs, seed: int) -> list[float]:
    """Of logistic regression and of boosting: pooled, and then as the mean site alone."""
    assert inputs.test
    pooled, is_positive = [], inputs.test.labels.codes == 1
    for peer in (peers.LOGISTIC, peers.BOOSTING):
        model, x, y = fit_peer(files, *peer, ["site"], None, "neg_log_loss")
        pooled.append(auroc(np.asarray(y == model.classes_[1]), model.predict_proba(x)[:, 1]))
    sites = [
        fit_baselines(own, inputs.test.boxes, inputs.schema, seed).values()
        for own in inputs.owners.values()
    ]
    alone = np.mean([[auroc(is_positive, each[:, 1]) for each in site] for site in sites], axis=0)
    return [*pooled, *alone]


def one_run(data: Path, name: str, seed: int) -> tuple[float, ...]:
    """Our slope and AUROC, and then the peers'."""
    with tempfile.TemporaryDirectory() as folder:
        files = split(data, name, seed, Path(folder))
        study = Study.of(files, seed, "site")
        others = peer_aurocs(files, study.inputs, seed)
    is_positive, chances = study.test.labels.codes == 1, study.answers()[:, 1]
    run = calibration_slope(is_positive, chances), auroc(is_positive, chances), *others
    print(name, seed, np.round(run, 4), file=sys.stderr)
    return run


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options, rows = parser.parse_args(), []
    for name in options.tables:
        cases = [(options.data, name, seed) for seed in range(options.seeds)]
        slopes, ours, *others = np.transpose(run_all(one_run, cases, options.jobs))
        pooled, alone = (max(pair, key=np.mean) for pair in (others[:2], others[2:]))
        slope = f"{slopes.mean():.2f} ({slopes.min():.2f} to {slopes.max():.2f})"
        gap = f"{100 * (ours - pooled).mean():+.1f}"
        rows.append((name, spread(ours), spread(pooled), gap, spread(alone), slope))
    print_table(
        ("Table", "inpp", "Pooled raw rows", "Difference", "A site alone", "Calibration slope"),
        rows,
    )


if __name__ == "__main__":
    main()
