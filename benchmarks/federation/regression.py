"""Pooled regression, each real site an owner, beside statsmodels on the file's own rows."""

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.federation.in_process import regress
from benchmarks.harness import arguments, data_file, print_table, trial_inputs
from inpp.models.bundle.regression import RegressionReport

TABLES = ("gusto", "heart_4sites", "ist_hospitals", "covid_mx")


def peer(frame: pd.DataFrame, report: RegressionReport) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and standard errors of the same terms, with each gap at its term's mean.

    The rows of a category that shows separation are left out, which gives the limit of the fit.
    """
    is_fitted = np.ones(len(frame), bool)
    for term in (each for each in report.omitted if "separation" in each.cause):
        is_separated = frame[term.column] == term.category
        is_fitted &= ~is_separated
        frame = frame.assign(**{term.column: frame[term.column].mask(is_separated)})
    inputs = [np.ones(len(frame))]
    for term in report.coefficients[1:]:
        cells = frame[term.column]
        values = cells if term.category is None else (cells == term.category).where(cells.notna())
        inputs.append(values.astype(float).fillna(values.astype(float).mean()))
    outcome = frame["label"] == report.coefficients[0].outcome
    fit = sm.Logit(outcome.to_numpy()[is_fitted], np.column_stack(inputs)[is_fitted]).fit(
        disp=False, tol=1e-12
    )
    return fit.params, fit.bse


def main() -> None:
    options, rows = arguments(__doc__).parse_args(), []
    for name in TABLES:
        path = data_file(options.data, name)
        _, run = regress(trial_inputs(path, 0, fine=True, owner_column="site", clip=False))
        frame = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
        ours = np.array([(c.estimate, c.standard_error) for c in run.regression.coefficients]).T
        errors = (f"{error:.0e}" for error in np.abs(ours / peer(frame, run.regression) - 1).max(1))
        rows.append((name, len(run.clients), ours.shape[1], len(run.rounds), *errors))
    print_table(("Table", "Owners", "Terms", "Rounds", "Coefficients", "Standard errors"), rows)


if __name__ == "__main__":
    main()
