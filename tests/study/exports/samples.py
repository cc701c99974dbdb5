"""A model of each kind, rows to try on it, and what `inpp predict` says of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from inpp import study
from inpp.federated.private.model import PrivateModel
from inpp.models import MvIIIEClassifier, recalibration
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import FitReport, Training
from inpp.models.ensemble import Recalibration
from inpp.tables import NumericColumn
from tests.federated.regression.fitting import patients, regress
from tests.support.models import KEY, bundle_of, clinic_bundle
from tests.support.outcomes import followed
from tests.support.processes import invoke
from tests.support.tables import clinic_records, clinic_schema, save

FIXTURES = Path(__file__).parents[2] / "fixtures"
NO_FIT = FitReport(device="cpu", views=(), curves=())
TERMS = {"spline": {"age": [45, 55, 64, 75], "dose": [0.001, 0.003, 0.008]}}
TERMS |= {"interaction": ["age:ward", "dose:age"], "reference": {"ward": "north"}}


def stored(name):
    return lambda folder: Bundle.load(FIXTURES / name)


def trained(learner):
    return lambda folder: clinic_bundle(learner)


def regression(classes=2, **settings):
    def fit(folder):
        frame = patients(classes=classes)
        run = regress(folder, frame.assign(age=frame["age"].mask(frame.index % 7 == 0)), **settings)
        return bundle_from(run)

    return fit


def of_outcome(schema, **settings):
    return lambda folder: bundle_from(regress(folder, followed(), schema, **settings))


def of_ranges(schema):
    """A network with a chance for each range, and no link."""

    def make(folder):
        model = PrivateModel.new(schema, "network", rng := np.random.default_rng(1))
        model = model.with_parameters(rng.normal(0, 0.3, len(model.parameters)))
        return bundle_of(model.as_ensemble(schema), NO_FIT)

    return make


def bundle_from(run):
    training = Training(learner="linear", federation=run.settings)
    bundle = bundle_of(run.fitted, run.server.fit_report(run.fitted), training=training)
    return changed(bundle, federation=run.report, contributions=())


def private_run(learner):
    """Its linear model reads widths, and so tells a missing value from any other."""

    def make(folder):
        rng, schema = np.random.default_rng(1), clinic_schema()
        model = PrivateModel.new(schema, learner, rng)
        model = model.with_parameters(rng.normal(0, 0.3, len(model.parameters)))
        return bundle_of(model.as_ensemble(schema), NO_FIT)

    return make


def two_views(folder):
    """Two linear models of measured ranges, mixed."""
    records, models = clinic_records(300), []
    for view in ("lower", "ends"):
        fitted = MvIIIEClassifier("linear", schema=clinic_schema(), search="none", views=[view])
        models.append(fitted.fit(records.boxes, records.labels).model_)
    fusion = np.vstack([np.diag([0.3, 0.4, 0.2]), np.diag([0.7, 0.5, 0.9])])
    members = [member for model in models for member in model.members]
    return bundle_of(replace(models[0], members=members, fusion=fusion), NO_FIT)


def recalibrated(make):
    def recalibrate(folder):
        bundle = make(folder)
        line = Recalibration(np.linspace(0, 1.5, len(bundle.schema.classes)), 0.6)
        return replace(bundle, model=recalibration.recalibrated(bundle.model, line))

    return recalibrate


def changed(bundle, schema=None, **card):
    space = replace(bundle.model.space, schema=bundle.schema.model_copy(update=schema or {}))
    return Bundle(replace(bundle.model, space=space), bundle.card.model_copy(update=card))


def export(bundle, out):
    """By the command, from a file that lies beside `out`."""
    out.with_suffix(".inpp").write_bytes(bundle.seal(KEY))
    invoke("results", "export", out.with_suffix(".inpp"), "--out", out)
    return out


def rows_for(schema, count, *, beyond=0.0):
    """Cells as text: values on cut points and between them, ranges, and blanks."""
    rng, cells = np.random.default_rng(0), {}
    for column in schema.columns:
        if not isinstance(column, NumericColumn):
            cells[column.name] = rng.choice(column.categories, count)
            continue
        low, high = column.starts[0], column.ends[-1]
        reach = beyond * (high - low)
        values = rng.uniform(low - reach, high + reach, (count, 2)).round(5)
        values = np.where(
            rng.random((count, 1)) < 0.2, rng.choice(column.starts, (count, 2)), values
        )
        if column.kind == "integer":
            values = values.round().astype(int)
        cells[column.name] = [
            f"{min(a, b)} to {max(a, b)}" if column.kind == "interval" else str(a)
            for a, b in values
        ]
    is_blank = rng.random((count, len(cells))) < 0.15
    is_blank[is_blank.all(axis=1), 0] = False
    return pd.DataFrame(cells).mask(is_blank, "")


def predicted(exported, rows):
    """What `inpp predict` gives, for the model that `export` was given."""
    table = save(rows, exported.with_name("rows.csv"))
    answer = study.predict(exported.with_suffix(".inpp"), table, accept_misfit=list(rows))
    return np.array(answer.summary["probabilities"])


def forecast(exported, rows, schema):
    """The same for a time, by each cut, or for a measurement, with its range."""
    table, cuts = save(rows, exported.with_name("rows.csv")), schema.axis.column.grid[1:]
    out, at = exported.with_name("out.csv"), list(cuts) if schema.time else []
    study.predict(
        exported.with_suffix(".inpp"),
        table,
        accept_misfit=list(rows),
        at=at,
        out=out,
        overwrite=True,
    )
    names = [f"risk_at_{cut:g}" for cut in at] or ["prediction", "low", "high"]
    return pd.read_csv(out)[names].to_numpy()
