"""Groups, noisy counts and private federation on one table: AUROC against membership risk.

Writes docs/choosing.svg.
"""

import tempfile
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.federation.private import linear_scores
from benchmarks.harness import ROOT, arguments, print_table, run_all, spread
from benchmarks.intervals.in_process import Study
from benchmarks.intervals.real_sites import peer_aurocs, split
from benchmarks.private.tallies import DRAWS, inputs_of, tallied
from benchmarks.risk.attacks import risk_of
from inpp.models.evaluation import auroc
from inpp.privacy.noise.cost import best_auc, rho_of
from inpp.rendering import plots
from inpp.tables import Encoding
from inpp.tables.guarantee import Guarantee

TABLE = "ist_hospitals"
SIZES = (20, 11, 5)
EPSILONS = (0.5, 1, 3, 8)
WAYS = {
    "Groups": [f"k = {k}" for k in SIZES],
    "Noisy counts": [f"ε = {epsilon:g}" for epsilon in EPSILONS],
    "Private federation": [f"ε = {epsilon:g}" for epsilon in EPSILONS],
}
_ATTACKED = 3  # of the owners


def one_run(data: Path, seed: int) -> tuple[list[tuple[float, float]], list[float]]:
    """The risk and AUROC of each setting in `WAYS`, and the peers' AUROCs."""
    points = []
    with tempfile.TemporaryDirectory() as folder:
        files = split(data, TABLE, seed, Path(folder))
        for k in SIZES:
            study = Study.of(files, seed, "site", asked := Encoding.of("balanced", k=k))
            owners = [*study.inputs.owners.values()][:_ATTACKED]
            risks = [risk_of(own, study.inputs.schema, seed, encoding=asked) for own in owners]
            merit = auroc(study.test.labels.codes == 1, study.answers()[:, 1])
            points.append((np.mean([risk.membership.value for risk in risks]), merit))
        peers, coarse = peer_aurocs(files, study.inputs, seed), inputs_of(files, seed)
    bounds = [best_auc(rho_of(Guarantee.of(epsilon))) for epsilon in EPSILONS]
    for bound, epsilon in zip(bounds, EPSILONS, strict=True):
        draws = [tallied(coarse, epsilon, DRAWS * seed + draw)[1] for draw in range(DRAWS)]
        points.append((bound, np.mean(draws)))
    federated = [merit for merit, _ in linear_scores(data, TABLE, seed, EPSILONS)]
    return [*points, *zip(bounds, federated, strict=True)], peers


def plot(points: np.ndarray, pooled: float, alone: float) -> None:
    matplotlib.rc("svg", fonttype="none", hashsalt="inpp")
    figure = Figure((7.2, 4.0), layout="constrained")
    axes, (groups, tallies, federated) = (
        figure.subplots(),
        np.split(points, [len(SIZES), -len(EPSILONS)]),
    )
    axes.plot(*groups.T, "s--", color=plots.ORANGE, label="Groups: what one attack reaches")
    axes.plot(*tallies.T, "o-", color=plots.BLUE, label="Noisy counts: a proven limit")
    axes.plot(*federated.T, "^-", color="black", label="Private federation: a proven limit")
    for setting, point in zip(WAYS["Groups"], groups, strict=True):
        axes.annotate(setting, point, (5, -19), textcoords="offset points", color=plots.ORANGE)
    budgets = axes.secondary_xaxis("top", xlabel="ε, for noisy counts and private federation")
    budgets.set_xticks(tallies[:, 0], [f"{epsilon:g}" for epsilon in EPSILONS])
    for title, level in (("All raw rows pooled", pooled), ("A hospital alone", alone)):
        axes.axhline(level, color=plots.GREY, linestyle=":")
        axes.text(0.998, level, title, color=plots.GREY, fontsize=8, ha="right", va="bottom")
    axes.set(xlim=(0.5, 1), ylabel="the model's AUROC")
    axes.set(xlabel="risk: the AUC of telling who took part (0.5 is a coin toss)")
    axes.margins(y=0.1)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(ROOT / "docs" / "choosing.svg", metadata={"Date": None})


def main() -> None:
    options = arguments(__doc__).parse_args()
    runs = run_all(one_run, [(options.data, seed) for seed in range(options.seeds)], options.jobs)
    points, peers = (np.array(part) for part in zip(*runs, strict=True))
    titles = [f"{way}, {setting}" for way, settings in WAYS.items() for setting in settings]
    figures = zip(titles, points.transpose(1, 2, 0), strict=True)
    print_table(("Way", "Risk", "AUROC"), ((title, *map(spread, both)) for title, both in figures))
    plot(points.mean(axis=0), *peers.mean(axis=0).reshape(2, 2).max(axis=1))


if __name__ == "__main__":
    main()
