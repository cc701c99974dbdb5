"""Each way of training gives calibrated risks and ranges, which its exports repeat."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from statsmodels.duration.survfunc import SurvfuncRight

from benchmarks.federation.in_process import train_privately
from inpp import study
from inpp.federated.private.model import learner_for
from inpp.models.bundle.card import Training
from inpp.models.tallies.training import train_on_tallies
from inpp.storage.errors import InputError
from inpp.study.tally_preview import trial_fit
from inpp.tables import Encoding
from inpp.tables.axes import MeasuredAxis
from tests.study.exports import samples
from tests.support.models import KEY
from tests.support.outcomes import HORIZON, MEASUREMENTS, TIMES, followed
from tests.support.processes import invoke
from tests.support.tables import as_records, save

AGES = TIMES.columns[0].model_copy(update={"grid": tuple(map(float, range(20, 95, 5)))})
FINER = {"columns": (AGES, TIMES.columns[1])}
DOSES = MeasuredAxis(column={"name": "dose", "kind": "number", "grid": [*range(320, 680, 30)]})
UNSEEN = followed(6_000, seed=1, apart=0)


def tallied(schema, owners):
    sent = trial_fit(owners, schema, Encoding.of("private"), 0)[1]
    return train_on_tallies(sent, schema, Training(seed=0))[1][0]


def federated(schema, owners):
    inputs = SimpleNamespace(schema=schema, owners=dict(zip("abc", owners, strict=True)))
    return train_privately(inputs, learner_for("auto", schema), 3, 0)[0]


def owners_of(frame, schema):
    return [as_records(rows, schema) for _, rows in frame.groupby("site")]


@pytest.mark.parametrize("way", [tallied, federated])
def test_risks_are_absolute_and_never_fall_although_a_site_was_censored_early(way):
    schema, frame = TIMES.model_copy(update=FINER), followed(6_000, apart=0)
    frame.loc[(frame["site"] == 0) & (frame["months"] > 4), ["months", "died"]] = 4, 0
    model, boxes = way(schema, owners_of(frame, schema)), as_records(UNSEEN, schema).boxes
    curves = np.array([model.risk(boxes, time) for time in np.arange(HORIZON + 1)])
    assert (np.diff(curves, axis=0) >= 0).all()
    for is_high in (False, True):
        rows = (curves[-1] > np.median(curves[-1])) == is_high
        peer = SurvfuncRight(UNSEEN["months"][rows], UNSEEN["died"][rows])
        for time in (6, HORIZON):
            observed = 1 - peer.surv_prob[peer.surv_times <= time][-1]
            assert curves[time, rows].mean() == pytest.approx(observed, abs=0.04)


@pytest.mark.parametrize("way", [tallied, federated])
def test_values_are_near_least_squares_and_their_ranges_hold_nine_in_ten(way):
    schema = MEASUREMENTS.model_copy(update=FINER).on_axis(DOSES)
    model = way(schema, owners_of(followed(6_000, apart=0), schema))
    predicted, low, high = model.values(as_records(UNSEEN, schema).boxes)
    x, doses = np.column_stack([UNSEEN["age"], UNSEEN["ward"] == "west"]), UNSEEN["dose"]
    assert r2_score(doses, predicted) > LinearRegression().fit(x, doses).score(x, doses) - 0.03
    assert doses.between(low, high).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("kind", [samples.of_outcome, samples.of_ranges])
@pytest.mark.parametrize("schema", [TIMES, MEASUREMENTS])
def test_the_command_python_and_onnx_agree(tmp_path, kind, schema):
    rows, path, out = UNSEEN[:50], tmp_path / "model.inpp", tmp_path / "model.onnx"
    path.write_bytes(kind(schema)(tmp_path).seal(KEY))
    at = ["--at=6", "--at=4.5"] if schema.time else []
    said = invoke("predict", path, save(rows, tmp_path / "rows.csv"), *at).stdout
    printed = np.genfromtxt(said.splitlines(), delimiter=",", names=True, deletechars="")
    model = study.load_model(path)
    invoke("results", "export", path, f"--out={out}")
    x = np.column_stack([rows["age"], *(rows["ward"] == n for n in ("east", "north", "west"))])
    session, fed = onnxruntime.InferenceSession(out), {"X": x.astype(np.float32)}
    if schema.time:
        risk, risks = session.run(["risk", "risks"], fed)
        assert model.predict(rows, at=[4.5])[:, 0] == pytest.approx(printed["risk_at_4.5"])
        assert risks[:, 2] == pytest.approx(printed["risk_at_6"], abs=1e-5)
        assert model.predict(rows) == pytest.approx(printed["risk"])
        assert risk == pytest.approx(printed["risk"], abs=1e-5)
        with pytest.raises(InputError, match="longer --horizon"):
            model.predict(rows, at=HORIZON + 1)
    else:
        ours = np.column_stack([model.predict(rows), model.predict_range(rows)])
        for at, name in enumerate(("prediction", "low", "high")):
            assert ours[:, at] == pytest.approx(printed[name])
            assert session.run([name], fed)[0] == pytest.approx(printed[name], rel=1e-4)
