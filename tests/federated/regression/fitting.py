"""Invented patients, their regression among three owners, and statsmodels' fit beside it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from inpp.rendering.text import lines_of
from inpp.reports.federation.regression import describe_regression
from inpp.tables import Schema
from inpp.tables.reading import ReadOptions, bind, read_table
from tests.federated.planned import PlannedFederation
from tests.support.tables import save

WARDS = ["east", "north", "west"]
POOLED = "y ~ age + dose + ward"
FORMULA = f"{POOLED} + C(site)"


def patients(rows=600, classes=2, sites=3):
    """Sites with older patients have better outcomes, so site confounds age."""
    rng, site = np.random.default_rng(0), np.arange(rows) % sites
    frame = pd.DataFrame(
        {
            "age": rng.normal(50 + 10 * site, 9).round(1),
            "dose": rng.lognormal(-6, 0.7, rows).round(6),
            "ward": rng.choice(WARDS, rows),
            "patient": np.arange(rows),
            "site": site,
        }
    )
    risk = 0.05 * (frame["age"] - 60) + 150 * frame["dose"] + (frame["ward"] == "west") - 1.5 * site
    chances = risk.to_numpy()[:, None] * np.arange(classes) + rng.gumbel(size=(rows, classes))
    return frame.assign(y=chances.argmax(axis=1))


def schema_of(frame, age=(), **fields):
    """Its ends are narrower than the ages."""
    columns = [{"name": "age", "kind": "number", "grid": [40, 50, 55, 80], "unit": "year"}]
    columns[0].update(age)
    for name in frame.columns.difference(["age", "patient", "site", "y"]):
        if pd.api.types.is_numeric_dtype(frame[name]):
            grid = [0, 0.002, 0.03 if name == "dose" else 999]
            columns.append({"name": name, "kind": "number", "grid": grid})
        else:
            names = sorted(frame[name].dropna().unique())
            columns.append({"name": name, "kind": "category", "categories": names, "ordered": True})
    classes = [str(code) for code in range(max(frame["y"].max() + 1, 2))]
    return Schema.model_validate({"label": "y", "classes": classes, "columns": columns} | fields)


def regress(folder, frame, schema=None, **settings):
    """Each site is an owner."""
    schema, folder = schema or schema_of(frame), Path(tempfile.mkdtemp(dir=folder))
    options, owners = ReadOptions(person_column="patient"), []
    for _, part in frame.groupby("site"):
        table = read_table(save(part, folder / "rows.csv"), schema, options)
        owners.append(bind(table, schema, options, clip=False))
    run = PlannedFederation(folder, owners, schema=schema, **{"secure": False} | settings)
    run.fitted = run.run()
    run.text = " ".join(lines_of(describe_regression(run.report.regression, schema)))
    return run


def terms_of(run, outcome="1"):
    """By statsmodels' names."""
    return {
        f"{each.column}[T.{each.category}]" if each.category else each.column or "Intercept": each
        for each in run.report.regression.coefficients
        if each.outcome == outcome
    }


def check(run, peer, outcome="1", column=slice(None), rel=1e-4):
    """With site terms, the intercepts are not comparable."""
    ours, intercepts = terms_of(run, outcome), []
    if run.settings.site_terms:
        intercepts = [n for n in peer.params.index if n.startswith(("Intercept", "C(site)"))]
    for field, theirs in (("estimate", peer.params), ("standard_error", peer.bse)):
        theirs = theirs if theirs.ndim == 1 else theirs.iloc[:, column]
        found = {
            name: getattr(each, field) for name, each in ours.items() if name not in intercepts
        }
        assert found == pytest.approx(theirs.drop(intercepts).to_dict(), rel=rel)
    return ours


def logit(frame, formula=FORMULA, **options):
    return smf.logit(formula, frame).fit(disp=False, tol=1e-12, **options)
