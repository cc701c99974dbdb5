"""A regression's splines beside statsmodels, and its validation by site beside true refits."""

from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy.linalg import block_diag
from sklearn.metrics import roc_auc_score

from benchmarks.federation.in_process import regression_run
from benchmarks.harness import arguments, data_file, print_table, trial_inputs
from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.plausible import numbers_in
from inpp.federated.regression.run import RegressionRun
from inpp.models.bundle.federation import Federation
from inpp.models.bundle.regression import Factor
from inpp.models.ensemble import Ensemble
from inpp.tables import Records, Schema

# Each with a column for a spline, and one that it interacts with.
TABLES = {"heart_4sites": ("age", "sex"), "ist_hospitals": ("age", "sex"), "gusto": ("age", "sex")}


def plain_values(schema: Schema, rows: Records, factor: Factor, knots: list[float]) -> np.ndarray:
    """Give a factor by its textbook formula. A missing value is at its column's mean."""
    column, at = next(each for each in schema.layout() if each[0].name == factor.column)
    feature = at.start + (column.categories.index(factor.category) if factor.category else 0)
    x = numbers_in(schema, rows.boxes)[:, feature]
    x = np.where(np.isnan(x), np.nanmean(x), x)
    if not factor.piece:
        return x
    own, before, last = places = knots[factor.piece - 1], *knots[-2:]
    weights = [1, (own - last) / (last - before), (before - own) / (last - before)]
    return np.maximum(x[:, None] - places, 0) ** 3 @ weights / (last - knots[0]) ** 2


def beside_statsmodels(run: RegressionRun, owners: dict[str, Records]) -> np.ndarray:
    """Give the largest relative differences of the slopes, and of their standard errors."""
    fit, rows = run.result()[2].regression, Records.concatenate([*owners.values()])
    slopes, knots = fit.coefficients[1:], fit.formula.knots
    is_fitted = ~rows.boxes.lo[:, run.hessian().design["is_separated"]].any(axis=1)
    terms = [
        np.prod([plain_values(run.schema, rows, f, knots.get(f.column)) for f in c.factors], axis=0)
        for c in slopes
    ]
    sites = block_diag(*(np.ones((len(own), 1)) for own in owners.values()))
    is_event = rows.labels.codes == run.schema.classes.index(slopes[0].outcome)
    x = np.column_stack([*terms, sites])
    peer = sm.Logit(is_event[is_fitted], x[is_fitted]).fit(disp=False, tol=1e-10)
    theirs = np.array([peer.params, peer.bse])[:, : len(slopes)]
    ours = np.array([(each.estimate, each.standard_error) for each in slopes]).T
    return np.abs(ours / theirs - 1).max(axis=1)


def figures(model: Ensemble, rows: Records) -> np.ndarray:
    """Give the AUROC in points, and the logarithm of the expected events in percent."""
    chances = model.predict_proba(rows.boxes)[:, 1]
    return 100 * np.array([roc_auc_score(rows.labels.codes, chances), np.log(chances.sum())])


def beside_refits(run: RegressionRun, owners: dict[str, Records]) -> np.ndarray:
    """Give the largest differences in `figures`, over the sites."""
    expansion, differences = Expansion(run.schema, run.plan.regression.formula), []
    for name, rows in owners.items():
        design, coefficients, _ = run.hessian().without(rows, expansion)
        others = {other: own for other, own in owners.items() if other != name}
        refitted = regression_run(run.schema, others, run.settings).result()[1]
        stepped = design.as_ensemble(run.schema, coefficients)
        differences.append(figures(stepped, rows) - figures(refitted, rows))
    return np.abs(differences).max(axis=0)


def compare(path: Path, spline: str, other: str) -> list[object]:
    inputs = trial_inputs(path, 0, fine=True, test=path, owner_column="site")
    plain = regression_run(inputs.schema, inputs.owners, Federation(site_terms=True))
    settings = Federation(site_terms=True, spline=spline, interaction=[(spline, other)])
    curved = regression_run(inputs.schema, inputs.owners, settings)
    errors = (f"{error:.0e}" for error in beside_statsmodels(curved, inputs.owners))
    refits = (beside_refits(run, inputs.owners) for run in (plain, curved))
    return [len(inputs.owners), *errors, *(f"{auroc:.2f} ({size:.1f}%)" for auroc, size in refits)]


def main() -> None:
    options = arguments(__doc__).parse_args()
    rows = [(name, *compare(data_file(options.data, name), *TABLES[name])) for name in TABLES]
    titles = "Coefficients", "Standard errors", "AUROC, linear", "AUROC, with the spline"
    print_table(("Table", "Owners", *titles), rows)


if __name__ == "__main__":
    main()
