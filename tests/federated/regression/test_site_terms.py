"""An intercept for each site, beside statsmodels with a term for each."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

from inpp.federated.plan import RunPlan
from inpp.models.bundle.card import Training
from inpp.reports.card import write_card
from inpp.storage.errors import InppError, InputError
from inpp.study.options.groups import Job
from inpp.tables import Records
from tests.federated.regression.fitting import (
    FORMULA,
    POOLED,
    check,
    logit,
    patients,
    regress,
    schema_of,
    terms_of,
)
from tests.support.models import clinic_bundle
from tests.support.pages import Page

CONSTANT = "has no odds ratio. It is constant within every site"
WIDE = {"grid": [0, 50, 55, 120]}


def expected_counts(run):
    everyone = Records.concatenate(list(run.clients.values()))
    return run.fitted.predict_proba(everyone.boxes).sum(axis=0)


def test_site_terms_undo_a_reversal_and_a_fit_without_them_says_what_it_risks(tmp_path):
    frame = patients()
    run, old = regress(tmp_path, frame), regress(tmp_path, frame, site_terms=False)
    assert check(old, logit(frame, POOLED))["age"].odds_ratio < 1
    assert check(run, peer := logit(frame))["age"].low > 1
    assert run.report.regression.log_likelihood == pytest.approx(peer.llf)
    assert "are adjusted for site" in run.text
    assert "not adjusted for site" in old.text


def test_they_are_the_default_but_not_for_what_was_stored_without_them():
    assert Job(mode="regression", no_site_terms=False).training.federation.site_terms
    assert not Job(mode="regression", no_site_terms=True).training.federation.site_terms
    for mode in ("inpp", "federated"):
        with pytest.raises(InputError, match=r"--no-site-terms.*--mode regression"):
            _ = Job(mode=mode, no_site_terms=True).training
    job = Training.model_validate({"learner": "linear", "federation": {}})
    assert job.is_regression
    assert not job.federation.site_terms
    plan = {"format": 2, "run": "0" * 32, "job": 1, "schema_hash": "0" * 64, "loss": "log"}
    plan |= {"secure": True, "rounds": 20, "local_epochs": 1, "parameters": 9}
    assert not RunPlan.from_fields(plan | {"regression": {"clients": ["a"]}}).regression.site_terms


def test_the_intercept_for_a_new_site_has_the_delta_method_s_error(tmp_path):
    frame = patients()
    run, peer = regress(tmp_path, frame, schema_of(frame, WIDE)), logit(frame)
    x = peer.model.exog
    is_slope = ~peer.params.index.str.startswith(("Intercept", "C(site)"))

    def intercept(params):
        offset, family = x[:, is_slope] @ params[is_slope], sm.families.Binomial()
        fit = sm.GLM(expit(x @ params), np.ones(len(x)), family, offset=offset).fit(tol=1e-13)
        return fit.params[0]

    at = peer.params.to_numpy()
    slopes = sm.tools.numdiff.approx_fprime(at, intercept, centered=True)
    ours = terms_of(run)["Intercept"]
    assert ours.estimate == pytest.approx(intercept(at), rel=1e-6)
    assert ours.standard_error**2 == pytest.approx(slopes @ peer.cov_params() @ slopes, rel=1e-3)
    assert expected_counts(run) == pytest.approx(np.bincount(frame["y"]), rel=1e-4)


@pytest.mark.parametrize("only", [0, 1])
def test_a_site_of_one_class_counts_toward_the_risk_and_not_the_ratios(tmp_path, only):
    frame = patients()
    frame = frame[(frame["site"] != 1) | (frame["y"] == only)]
    run = regress(tmp_path, frame, schema_of(frame, WIDE))
    check(run, logit(frame[frame["site"] != 1]))
    assert "Rows at 1 site with only one class" in run.text
    assert expected_counts(run) == pytest.approx(np.bincount(frame["y"]), rel=1e-4)


def test_no_sum_is_asked_for_that_would_be_one_site_s_own(tmp_path):
    frame = patients().assign(y=lambda frame: frame["y"] * (frame["site"] == 0))
    with pytest.raises(InppError, match=r"Only one site has more than one class.*--no-site-terms"):
        regress(tmp_path, frame, secure=True)
    check(regress(tmp_path, frame), logit(frame[frame["site"] == 0], POOLED))
    with pytest.raises(InppError, match="No site has more than one class"):
        regress(tmp_path, frame.assign(y=frame["site"] % 2))


@pytest.mark.parametrize("lacked", [0, 2])
def test_a_site_may_lack_one_of_three_classes_and_even_the_reference(tmp_path, lacked):
    frame = patients(1200, classes=3, sites=4)
    frame = frame[(frame["site"] != 1) | (frame["y"] != lacked)]
    run = regress(tmp_path, frame, schema_of(frame, WIDE))
    # The peer's terms for that site grow without end, and its others settle.
    peer = smf.mnlogit(FORMULA, frame).fit(disp=False, maxiter=18)
    for column, outcome in enumerate("12"):
        check(run, peer, outcome, column)
    assert expected_counts(run) == pytest.approx(np.bincount(frame["y"]), rel=1e-4)


def test_a_column_that_is_constant_wherever_a_class_occurs_is_named(tmp_path):
    frame = patients(classes=3)
    frame.loc[(frame["site"] > 0) & (frame["y"] == 2), "y"] = 1
    frame["score"] = (frame.index % 7).where(frame["site"] > 0)
    with pytest.raises(InppError, match=r"odds of '2' against '0'.*'score' does not vary"):
        regress(tmp_path, frame)


def test_what_is_constant_within_every_site_is_named_even_if_it_has_gaps(tmp_path):
    frame = patients()
    site, has_gap = frame["site"], frame.index % 11 == 0
    frame = frame.assign(
        beds=(100 + 250 * site).mask(has_gap),
        country=site.map({0: "is", 1: "is", 2: "no"}).mask(has_gap),
        assay=site.map({0: 4.0, 1: 7.0}),
        ward=frame["ward"].mask(site == 2, "annex"),
    )
    run = regress(tmp_path, frame)
    ours = check(run, logit(frame.replace({"ward": {"annex": "east"}})))
    assert ours["ward[T.west]"].reference == "east"
    for term in ("'beds'", "'country'", "'assay'", "'annex' in 'ward'"):
        assert f"{term} {CONSTANT}" in run.text
    assert len(run.report.regression.omitted) == 4


def test_with_no_column_left_the_risk_is_the_pooled_share(tmp_path):
    frame = patients()[["patient", "site", "y"]].assign(age=lambda frame: 50 + frame["site"])
    run = regress(tmp_path, frame)
    assert f"'age' {CONSTANT}" in run.text
    assert expit(terms_of(run)["Intercept"].estimate) == pytest.approx(frame["y"].mean())


def test_categories_that_share_no_site_are_not_compared(tmp_path):
    frame = patients()
    is_apart, is_west = frame["site"] == 2, frame["ward"] == "west"
    frame["ward"] = frame["ward"].mask(is_apart, pd.Series(np.where(is_west, "x", "z")))
    run = regress(tmp_path, frame)
    ours = check(run, logit(frame.replace({"ward": {"z": "east"}})))
    assert [ours[f"ward[T.{name}]"].reference for name in ("west", "x")] == ["east", "z"]


def test_a_separated_category_still_counts_toward_the_risk(tmp_path):
    frame = patients()
    frame.loc[frame["ward"] == "north", "y"] = 0
    run = regress(tmp_path, frame, schema_of(frame, WIDE))
    assert expected_counts(run) == pytest.approx(np.bincount(frame["y"]), rel=1e-4)


def test_separation_within_each_site_is_named(tmp_path):
    frame = patients()
    frame["days"] = 3 * frame["site"] + 4 * frame["y"] + frame.index % 4
    with pytest.raises(InppError, match="separation: 'days' can tell"):
        regress(tmp_path, frame)


def test_the_odds_ratios_of_another_kind_of_model_say_that_they_are_not_adjusted(tmp_path):
    write_card(tmp_path / "card.html", clinic_bundle("linear"))
    ratios = Page(tmp_path / "card.html").text.partition("Odds ratios")[2]
    assert "not adjusted for site" in ratios
