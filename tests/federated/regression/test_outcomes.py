"""Cox's regression and least squares across sites, beside statsmodels on the pooled rows."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from statsmodels.duration.survfunc import SurvfuncRight

from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.hessian import Hessian
from inpp.federated.regression.outcomes import derivatives
from inpp.federated.regression.terms import check_site_terms
from inpp.models.bundle.federation import Federation
from inpp.models.evaluation.forecasts import forecast_of
from inpp.reports.federation.regression import coefficient_fields
from inpp.storage.errors import InppError
from tests.federated.regression.fitting import check, regress, terms_of
from tests.support.outcomes import HORIZON, MEASUREMENTS, TIMES, followed
from tests.support.tables import as_records


def cox(frame, formula="months ~ age + ward", **options):
    fit = smf.phreg(
        formula, frame, status=frame["died"].to_numpy(), strata=frame["site"].to_numpy()
    )
    found = fit.fit(**options)
    return dict(zip(fit.exog_names, zip(found.params, found.bse, strict=True), strict=True))


def check_cox(run, peer, errors=1e-4):
    ours = terms_of(run, "died")
    assert ours.keys() == peer.keys()
    for name, (estimate, error) in peer.items():
        assert ours[name].estimate == pytest.approx(estimate, rel=1e-4)
        assert ours[name].standard_error == pytest.approx(error, rel=errors)


def test_cox_is_stratified_by_site_and_takes_few_rounds(tmp_path):
    frame = followed()
    run = regress(tmp_path, frame, TIMES)
    check_cox(run, peer := cox(frame))
    assert len(run.report.rounds) < 10
    first = coefficient_fields(run.report.regression)["coefficients"][0]
    assert first["hazard_ratio"] == pytest.approx(np.exp(peer["age"][0]))
    assert "Hazard ratio" in run.text
    assert "odds" not in run.text.lower()


def test_cox_clusters_its_errors_by_person(tmp_path):
    frame = followed(600).assign(patient=np.arange(600) % 300)
    check_cox(regress(tmp_path, frame, TIMES), cox(frame, groups=frame["patient"]), errors=0.03)


def test_a_category_without_events_has_no_ratio_and_the_others_hold(tmp_path):
    frame = followed()
    frame.loc[frame["ward"] == "north", "died"] = 0
    run = regress(tmp_path, frame, TIMES)
    check_cox(run, cox(frame[frame["ward"] != "north"]))
    assert "'north' in 'ward' has no hazard ratio" in run.text


def test_coxs_risks_are_absolute_although_a_site_was_censored_early(tmp_path):
    frame = followed(6_000, apart=0)
    peer, cut = SurvfuncRight(frame["months"], frame["died"]), frame.copy()
    cut.loc[(cut["site"] == 0) & (cut["months"] > 3), ["months", "died"]] = 3, 0
    model, boxes = regress(tmp_path, cut, TIMES).fitted, as_records(frame, TIMES).boxes
    for time in (4, HORIZON):
        observed = 1 - peer.surv_prob[peer.surv_times <= time][-1]
        assert model.risk(boxes, time).mean() == pytest.approx(observed, rel=0.04)


def test_no_sum_of_cox_holds_an_exact_time(tmp_path):
    frame = followed(300)
    run = regress(tmp_path, frame, TIMES)
    starts = np.array(TIMES.time.column.grid)[TIMES.time.ranges_of(frame["months"])]
    is_cut = frame["months"].isin(TIMES.time.column.grid)
    moved = frame["months"].where(is_cut, (frame["months"] + starts) / 2)
    design, fit = run.server._design, run.server.saved.parameters
    one, other = (
        derivatives(TIMES, as_records(each, TIMES), design, fit, site_terms=True)
        for each in (frame, frame.assign(months=moved))
    )
    for ours, theirs in zip(one, other, strict=True):
        assert ours == (None if theirs is None else pytest.approx(theirs))


def test_cox_needs_events_and_its_strata(tmp_path):
    with pytest.raises(InppError, match="no event"):
        regress(tmp_path, followed(90).assign(died=0), TIMES)
    with pytest.raises(InppError, match="exact event times"):
        check_site_terms(Federation(site_terms=False), TIMES)


@pytest.mark.parametrize("site_terms", [True, False])
@pytest.mark.parametrize("people", [900, 300])
def test_least_squares_is_that_of_the_pooled_rows(tmp_path, site_terms, people):
    frame = followed().assign(patient=np.arange(900) % people)
    run = regress(tmp_path, frame, MEASUREMENTS, site_terms=site_terms)
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": frame["patient"]}}
    formula = "dose ~ age + ward + C(site)" if site_terms else "dose ~ age + ward"
    peer = smf.ols(formula, frame).fit(**(clusters if people < 900 else {}))
    check(run, peer, "dose")
    assert run.report.regression.log_likelihood == pytest.approx(peer.llf)
    assert len(run.report.rounds) == 2
    assert "odds" not in run.text.lower()
    value, low, high = run.fitted.values(as_records(frame, MEASUREMENTS).boxes)
    assert value.mean() == pytest.approx(frame["dose"].mean())
    assert frame["dose"].between(low, high).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("schema", [TIMES, MEASUREMENTS])
def test_a_site_steps_close_to_the_fit_without_it(tmp_path, schema):
    frame = followed(1_600, sites=4)
    run, own = regress(tmp_path, frame, schema), as_records(frame[frame["site"] == 3], schema)
    hessian = Hessian.from_bytes(run.server.hessian().to_bytes())
    design, *fit = hessian.without(own, Expansion(schema, run.plan.regression.formula))
    models = (
        design.as_ensemble(schema, *fit),
        regress(tmp_path, frame[frame["site"] < 3], schema).fitted,
    )
    ours, theirs, with_it = (forecast_of(each, own).predicted for each in (*models, run.fitted))
    assert np.abs(ours - theirs).max() < np.abs(with_it - theirs).max() / 10
