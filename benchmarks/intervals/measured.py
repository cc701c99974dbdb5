"""Mv-IIIE on measured ranges, beside the paper's four baselines, with its ablation by view.

Every method is a choice among the same trained base classifiers, made on the validation rows by
the library's own selection and fusion. So each classifier is trained once a split, not once a
method.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.stats import ranksums

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.intervals import synthetic
from inpp.models.ensemble import fuse, temper
from inpp.models.estimators.inputs import infer_columns, read_columns, to_boxes
from inpp.models.estimators.mviiie import BETAS
from inpp.models.examples import Examples
from inpp.models.learners import LEARNERS, Context, Learner
from inpp.models.learners.base import Screened
from inpp.models.mviiie.fusion import fit_fusion
from inpp.models.mviiie.oversampling import synthetic_rows
from inpp.models.mviiie.search import Candidate, choose, keep_best
from inpp.models.mviiie.validation import Truth, given_validation
from inpp.models.space import Space
from inpp.models.views import ALL_VIEWS, PAPER_VIEWS, View, distinct

OURS = "Mv-IIIE"
OFFERED = (*PAPER_VIEWS, "sampled", "ends")
METHODS = {
    "DF-SVM": (["mom"], ["svm"]),
    "DF-MLP": (["mom"], ["network"]),
    "Mv-IIIE-2": (["lower", "upper"], LEARNERS),
    "Mv-IIIE-3": (["lower", "upper", "midpoint"], LEARNERS),
    OURS: (OFFERED, LEARNERS),
}
IMBALANCED = ("mushroom",)


def one_split(data: Path, name: str, seed: int, search: str) -> dict[object, float]:
    chosen, rng = synthetic.load(data, name), np.random.default_rng(seed)
    train, validate, test = chosen.split(seed)
    columns = read_columns(chosen.X, None, None)
    schema = infer_columns(columns, train)
    boxes, ones = to_boxes(columns, schema), np.ones(len(chosen.y))
    space = Space.fit(schema, boxes[train], ones[train], measured=True)
    rows = Examples(space, chosen.y.max() + 1, *space.place(boxes), chosen.y, ones)

    def truth_of(part: np.ndarray) -> Truth:
        codes = chosen.y[part]
        weights = 1 / np.bincount(codes)[codes] if name in IMBALANCED else ones[part]
        return Truth(codes, weights, np.arange(len(part)))

    # The test rows ride along only to be predicted. Every choice below sees `judge` alone.
    fold = given_validation(rows[train], rows[np.concatenate([validate, test])])
    if name in IMBALANCED:
        fold = fold.rebalanced(lambda training: synthetic_rows(training, rng))
    judge, views = truth_of(validate), [View.of(v, b) for v in ALL_VIEWS for b in BETAS[search]]
    unseen: dict[object, np.ndarray] = {}

    def trials(learner: Learner) -> Iterator[Screened]:
        settings = learner.settings(search, len(train))
        for view, setting, shares in learner.screen(fold, distinct(views), settings):
            key = learner.name, view.identity, str(setting)
            seen, unseen[key] = np.split(shares, [len(validate)])
            yield view, setting, seen

    tried: list[Candidate] = []
    for make in LEARNERS.values():
        learner = make(Context(rng, torch.device("cpu"), jobs=1))
        tried += keep_best(learner, trials(learner), judge)

    def accuracy(names: Sequence[str], learners: Sequence[str]) -> float:
        menus = [[View.of(view, beta) for view in names] for beta in BETAS[search]]
        offered = [candidate for candidate in tried if candidate.learner in learners]
        team = choose(offered, menus, judge, hedge=fold.is_small)
        fusion = fit_fusion([member.probabilities for member in team], judge)
        shares = [
            temper(unseen[m.learner, m.view.identity, str(m.setting)], m.inverse_temperature)
            for m in team
        ]
        return truth_of(test).accuracy(fuse(shares, fusion))

    scores: dict[object, float] = {method: accuracy(*spec) for method, spec in METHODS.items()}
    for kind in LEARNERS:
        scores |= {(kind, view): accuracy([view], [kind]) for view in OFFERED}
        scores[kind, "all, fused"] = accuracy(OFFERED, [kind])
    return scores


def main() -> None:
    parser = arguments(__doc__, seeds=10)
    parser.add_argument("--search", choices=("quick", "paper"), default="quick")
    options, names = parser.parse_args(), synthetic.NAMES
    cases = [
        (options.data, n, seed, options.search) for n in names for seed in range(options.seeds)
    ]
    runs = run_all(one_split, cases, options.jobs)

    def scores(name: str, key: object) -> list[float]:
        return [run[key] for run, case in zip(runs, cases, strict=True) if case[1] == name]

    rows = []
    for name in names:
        rival = max((scores(name, method) for method in METHODS if method != OURS), key=np.mean)
        p_value = ranksums(scores(name, OURS), rival).pvalue
        rows.append((name, *(spread(scores(name, m)) for m in METHODS), f"{p_value:.2f}"))
    print_table(("Set", *METHODS, "p"), rows)
    print_table(
        ("Learner", "View", *names),
        (
            (kind, view, *(f"{100 * np.mean(scores(name, (kind, view))):.1f}" for name in names))
            for kind in LEARNERS
            for view in (*OFFERED, "all, fused")
        ),
    )


if __name__ == "__main__":
    main()
