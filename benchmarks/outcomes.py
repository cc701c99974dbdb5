"""Times to an event and measurements, beside ridge Cox or ridge regression on raw rows.

Each real site is an owner. The parties' own code runs in one process.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

from benchmarks.federation.in_process import regression_run, train_privately, train_without_noise
from benchmarks.harness import arguments, data_file, print_table, run_all
from benchmarks.intervals.real_sites import split
from benchmarks.private.tallies import released
from inpp.federated.private.model import learner_for
from inpp.federated.regression.expansion import name_features
from inpp.federated.regression.plausible import numbers_in
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.measurements import Values
from inpp.models.evaluation.survival import Risks, concordance
from inpp.models.tallies.training import train_on_tallies
from inpp.study.trial.inputs import TrialInputs, prepare
from inpp.tables import Boxes, Records
from inpp.tables.axes import Observed
from inpp.tables.reading import InferOptions, ReadOptions
from inpp.tables.reading.axis_options import AxisOptions

TIMES = "ist_survival", "metabric_survival", "tcga_survival"
MEASUREMENTS = "iwpc_dose", "exam_score"
DRAWS = 3  # of the noise, for each split
PENALTIES = 3, 30, 300

# Some sites of iwpc_dose leave these empty for a no, or have alleles that are too rare to name.
_MISFITS = "amiodarone", "enzyme_inducer", "diabetes", "valve", "smoker", "cyp2c9"


def read(path: Path, name: str, seed: int, *, fine: bool, **more: Any) -> TrialInputs:
    axis = AxisOptions(time="time") if name in TIMES else AxisOptions(measured=True)
    label, reading = "event" if axis.time else "label", ReadOptions(accept_misfits=_MISFITS)
    options = InferOptions(label, reading=reading, fine=fine, seed=seed, axis=axis)
    return prepare([path], options, owner_column="site", one_row_per_person=True, **more)


def censored_early(inputs: TrialInputs, seed: int) -> TrialInputs:
    """Lose half of the largest site's people, at random in the first half of the horizon."""
    rng, axis = np.random.default_rng(seed), inputs.schema.time
    name, own = max(inputs.owners.items(), key=lambda each: len(each[1]))
    ends = np.where(rng.random(len(own)) < 0.5, rng.uniform(0, axis.horizon / 2, len(own)), np.inf)
    times = own.observed.values
    observed = Observed(np.minimum(times, ends), own.observed.is_censored | (ends < times))
    own = replace(own, observed=observed, labels=axis.label_sets(observed))
    return replace(inputs, owners=inputs.owners | {name: own})


def ridge_cox(x: np.ndarray, observed: Observed, penalty: float) -> np.ndarray:
    """Maximise Breslow's penalised partial likelihood by Newton's method."""
    order = np.argsort(-observed.values)
    x, events, times = x[order], observed.is_event[order], -observed.values[order]
    last, first = np.searchsorted(times, times, "right") - 1, np.searchsorted(times, times)
    weights = np.zeros(x.shape[1])
    for _ in range(8):
        ratios = np.exp(x @ weights)
        at_risk = ratios.cumsum()[last]
        means = ((ratios[:, None] * x).cumsum(axis=0)[last] / at_risk[:, None])[events]
        expected = ratios * (events / at_risk)[::-1].cumsum()[::-1][first]
        information = (x.T * expected) @ x - means.T @ means + penalty * np.eye(len(weights))
        step = np.linalg.solve(information, (events - expected) @ x - penalty * weights)
        weights += step / max(np.abs(step).max(), 1)
    return weights


def c_index(observed: Observed, risks: np.ndarray) -> float:
    return concordance(observed.values, observed.is_event, risks).estimate.value


def peer(rows: Records, inputs: TrialInputs) -> float:
    """Fit raw rows, with an indicator for each missing value and a cross-validated penalty."""
    is_given = rows.boxes.lo == rows.boxes.hi
    usual = (rows.boxes.lo * is_given).sum(axis=0) / np.maximum(is_given.sum(axis=0), 1)

    def filled(boxes: Boxes) -> np.ndarray:
        return np.hstack([np.where(boxes.lo == boxes.hi, boxes.lo, usual), boxes.lo < boxes.hi])

    x, truth = filled(rows.boxes), inputs.test.observed
    varies = x.std(axis=0) > 1e-9
    mean, scale = x[:, varies].mean(axis=0), x[:, varies].std(axis=0)
    x, unseen = ((each[:, varies] - mean) / scale for each in (x, filled(inputs.test.boxes)))
    if inputs.schema.measured:
        model = RidgeCV(np.geomspace(0.3, 3_000, 9)).fit(x, rows.observed.values)
        return model.score(unseen, truth.values)

    def held_out(penalty: float) -> float:
        risks = np.empty(len(x))
        for fit, held in KFold(3, shuffle=True, random_state=0).split(x):
            risks[held] = x[held] @ ridge_cox(x[fit], rows.observed[fit], penalty)
        return c_index(rows.observed, risks)

    return c_index(truth, unseen @ ridge_cox(x, rows.observed, max(PENALTIES, key=held_out)))


def figures(model: Ensemble, inputs: TrialInputs) -> list[float]:
    """Give the C-index or R², observed over expected or the range's coverage, and the slope."""
    test, truth = inputs.test.boxes, inputs.test.observed
    if axis := inputs.schema.time:
        found = Risks(truth.values, truth.is_event, model.risk(test), axis.horizon).measures()
        names = "c_index", "observed_expected", "calibration_slope"
    else:
        prediction, *ends = model.values(test)
        found = Values(truth.values, prediction, np.column_stack(ends)).measures()
        names = "r2", "coverage", "calibration_slope"
    return [found[name].estimate.value for name in names]


def regression(data: Path, name: str) -> list[float]:
    """Give the rounds, and the largest relative differences from statsmodels on all the rows.

    It gets the same terms and a stratum or an intercept for each site. A missing value is at its
    term's mean, and a category without events is left out with its rows.
    """
    inputs = read(data_file(data, name), name, 0, fine=True, clip=False)
    run = regression_run(inputs.schema, inputs.owners, Federation(site_terms=True)).result()[2]
    rows = Records.concatenate([*inputs.owners.values()])
    sites = np.repeat(np.arange(len(inputs.owners)), [*map(len, inputs.owners.values())])
    places = {(c.name, of): at for at, (c, of) in enumerate(name_features(inputs.schema))}
    x, is_fitted = numbers_in(inputs.schema, rows.boxes), np.ones(len(rows), bool)
    for term in (each for each in run.regression.omitted if "separation" in each.cause):
        is_separated = x[:, places[term.column, term.category]] == 1
        x[np.ix_(is_separated, [column == term.column for column, _ in places])] = np.nan
        is_fitted &= ~is_separated
    terms = [each for each in run.regression.coefficients if each.column]
    x = x[:, [places[each.column, each.category] for each in terms]]
    x, sites = np.where(np.isnan(x), np.nanmean(x, axis=0), x)[is_fitted], sites[is_fitted]
    outcome = rows.observed[is_fitted]
    ours = np.array([(each.estimate, each.standard_error) for each in terms]).T
    if inputs.schema.time:  # statsmodels has nobody at risk at time 0, and from 0 its steps diverge
        model = sm.PHReg(outcome.values + 1, x, outcome.is_event, strata=sites)
        fit = model.fit(start_params=ours[0] / 2)
    else:
        fit = sm.OLS(outcome.values, np.hstack([x, np.eye(len(inputs.owners))[sites]])).fit()
    theirs = np.array([fit.params, fit.bse])[:, : len(terms)]
    return [len(run.rounds), *np.abs(ours / theirs - 1).max(axis=1)]


def tallied(inputs: TrialInputs, seed: int) -> Ensemble:
    sent = released(inputs, 3, seed)
    return train_on_tallies(sent, inputs.schema, Training(seed=seed))[1][0]


def federated(inputs: TrialInputs, seed: int) -> Ensemble:
    return train_privately(inputs, learner_for("auto", inputs.schema), 3, seed)[0]


WAYS: dict[str, Callable[[TrialInputs, int], Ensemble]] = {
    "default": tallied,
    "censored": lambda inputs, seed: tallied(censored_early(inputs, seed), seed),
    "federated": federated,
    "no-noise": train_without_noise,
}


def one_split(way: str, data: Path, name: str, seed: int) -> np.ndarray:
    """Give a row of figures for each draw of the noise."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = split(data, name, seed, Path(folder))
        inputs = read(train, name, seed, fine=way in ("peers", "no-noise"), test=test)
    if way == "peers":
        sites = [own for own in inputs.owners.values() if len(own) >= 10]
        alone = np.average([peer(own, inputs) for own in sites], weights=[*map(len, sites)])
        found = [[peer(Records.concatenate([*inputs.owners.values()]), inputs), alone]]
    else:
        seeds = [seed] if way == "no-noise" else range(DRAWS * seed, DRAWS * (seed + 1))
        found = [figures(WAYS[way](inputs, each), inputs) for each in seeds]
    print(name, way, seed, np.round(found, 3).tolist(), file=sys.stderr)
    return np.array(found)


def main() -> None:
    parser, ways = arguments(__doc__), ["peers", *WAYS, "regression"]
    parser.add_argument("--only", choices=ways, nargs="+", default=ways)
    parser.add_argument("--tables", nargs="+", default=[*TIMES, *MEASUREMENTS])
    options, rows, fits = parser.parse_args(), [], []
    for way, name in product(options.only, options.tables):
        cases = [(options.data, name, seed) for seed in range(options.seeds)]
        if way == "regression":
            rounds, *errors = regression(options.data, name)
            fits.append((name, rounds, *(f"{error:.0e}" for error in errors)))
        elif way != "censored" or name in TIMES:
            runs = np.vstack(run_all(partial(one_split, way), cases, options.jobs))
            cells = [f"{r.mean():.3f} ({r.min():.3f} to {r.max():.3f})" for r in runs.T]
            rows.append((way, name, *cells))
    headers = "C-index or R²", "Observed/expected or coverage (peers: a site alone)", "Slope"
    print_table(("Way", "Table", *headers), rows)
    print_table(("Regression", "Rounds", "Coefficients", "Standard errors"), fits)


if __name__ == "__main__":
    main()
