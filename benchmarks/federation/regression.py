"""Pooled regression among real parties, one for each site, beside statsmodels on the same file."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.harness import arguments, data_file, print_table, simulate
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.regression import RegressionReport
from inpp.tables.reading import read_records

# Each with the columns in which 0 is a code for missing.
TABLES = {"heart_4sites": ["chol"], "ist_hospitals": [], "gusto": [], "covid_mx": []}


def peer(frame: pd.DataFrame, report: RegressionReport) -> np.ndarray:
    """Fit the same terms and one for each site, and give the slopes and their standard errors.

    Each gap is at its term's mean. The rows of a category that shows separation are left out,
    which gives the limit of the fit.
    """
    is_fitted = np.ones(len(frame), bool)
    for term in (each for each in report.omitted if "separation" in each.cause):
        is_separated = frame[term.column] == term.category
        is_fitted &= ~is_separated
        frame = frame.assign(**{term.column: frame[term.column].mask(is_separated)})
    inputs = []
    for term in report.coefficients[1:]:
        cells = frame[term.column]
        values = cells if term.category is None else (cells == term.category).where(cells.notna())
        inputs.append(values.astype(float).fillna(values.astype(float).mean()))
    x = np.column_stack([*inputs, pd.get_dummies(frame["site"], dtype=float)])
    outcome = (frame["label"] == report.coefficients[0].outcome).to_numpy()
    fit = sm.Logit(outcome[is_fitted], x[is_fitted]).fit(disp=False, tol=1e-12)
    return np.array([fit.params, fit.bse])[:, : len(inputs)]


def compare(path: Path, coded: list[str]) -> list[object]:
    """The file is its own test, so that the simulation keeps no row back."""
    flags = ["--mode=regression", "--owner-column=site", "--no-baselines"]
    result = simulate((path, path), 0, *flags, *(f"--missing={name}=0" for name in coded))
    bundle = Bundle.load(Path(result["model"]))
    run = bundle.card.federation
    frame = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    frame[coded] = frame[coded].mask(frame[coded].astype(float) == 0)
    ours = np.array([(c["estimate"], c["standard_error"]) for c in result["coefficients"][1:]]).T
    errors = np.abs(ours / peer(frame, run.regression) - 1).max(axis=1)
    frame.to_csv(recoded := path.with_name("recoded.csv"), index=False)
    records = read_records(recoded, bundle.schema)
    event = bundle.schema.classes.index(run.regression.coefficients[0].outcome)
    ratio = (records.labels.codes == event).sum() / bundle.predict_proba(records.boxes)[
        :, event
    ].sum()
    sizes = len(run.clients), ours.shape[1], len(run.rounds)
    return [*sizes, *(f"{error:.0e}" for error in errors), f"{ratio:.4f}"]


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copies = {name: Path(shutil.copy(data_file(options.data, name), folder)) for name in TABLES}
        rows = [(name, *compare(path, TABLES[name])) for name, path in copies.items()]
    differences = "Coefficients", "Standard errors"
    print_table(
        ("Table", "Owners", "Slopes", "Rounds", *differences, "Observed over expected"), rows
    )


if __name__ == "__main__":
    main()
