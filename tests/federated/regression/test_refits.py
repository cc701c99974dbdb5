"""Each site takes its own rows out of a regression at home, and validates what is left."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.hessian import Hessian
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.parties.computation.federation import hessians
from inpp.parties.computation.federation import job as federated_job
from inpp.parties.computation.store import catalogue
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.storage.errors import InppError
from inpp.tables.reading import ReadOptions
from tests.federated.planned import PlannedFederation
from tests.federated.regression.fitting import FORMULA, POOLED, logit, patients, regress, schema_of
from tests.support.evidence import respond, submit, work
from tests.support.processes import invoke
from tests.support.study import LocalStudy
from tests.support.tables import as_records, save

AGE = {"grid": [0, 50, 55, 120]}


def true_refit(frame, site, formula=FORMULA):
    """A site's chances by statsmodels' fit to the others, with an intercept for all of those."""
    others, own = frame[frame["site"] != site], frame[frame["site"] == site]
    fit, any_site = logit(others, formula), others["site"].iloc[0]
    theirs, ours = (fit.predict(x.assign(site=any_site), which="linear") for x in (others, own))
    shift = sm.GLM(others["y"], np.ones(len(others)), sm.families.Binomial(), offset=theirs).fit()
    return 1 / (1 + np.exp(-ours.to_numpy() - shift.params.iloc[0]))


def stepped(run, rows):
    records = as_records(rows, run.schema)
    hessian = Hessian.from_bytes(run.server.hessian().to_bytes())
    design, found, _ = hessian.without(records, Expansion(run.schema, run.plan.regression.formula))
    return design.as_ensemble(run.schema, found).predict_proba(records.boxes)[:, 1]


@pytest.mark.parametrize(("site_terms", "formula"), [(True, FORMULA), (False, POOLED)])
def test_one_step_comes_close_to_the_fit_without_a_site(tmp_path, site_terms, formula):
    frame = patients(1_200, sites=4)
    run = regress(tmp_path, frame, schema_of(frame, AGE), site_terms=site_terms)
    for site, own in frame.groupby("site"):
        ours, theirs = stepped(run, own), true_refit(frame, site, formula)
        assert roc_auc_score(own["y"], ours) == pytest.approx(
            roc_auc_score(own["y"], theirs), abs=0.003 if site_terms else 0.005
        )
        assert ours.sum() == pytest.approx(theirs.sum(), rel=0.05)


def test_a_category_that_only_the_site_has_loses_its_coefficient(tmp_path):
    frame = patients(900)
    frame.loc[(frame["site"] > 0) & (frame["ward"] == "west"), "ward"] = "north"
    run, own = regress(tmp_path, frame, schema_of(frame, AGE)), frame[frame["site"] == 0]
    as_reference = frame.replace({"ward": {"west": "east"}})
    as_reference.loc[as_reference["site"] > 0, "ward"] = frame["ward"]
    assert stepped(run, own) == pytest.approx(true_refit(as_reference, 0), abs=0.02)


def test_two_sites_are_not_shown_each_others_hessian(tmp_path):
    assert not regress(tmp_path, patients(400, sites=2)).report.regression.refits_at_home


def test_sites_validate_a_secure_regression_with_no_further_run(tmp_path, monkeypatch):
    frame = patients(1_200, sites=4)
    with LocalStudy(tmp_path, schema_of(frame, AGE, declared=True)) as study:
        policy = {"regression": True, "approval": "auto", "presets": []}
        homes = [
            study.owner(name, rows, ReadOptions(person_column="patient"), **policy | more)
            for (_, rows), name, more in zip(
                frame.groupby("site"), "abcd", ({}, {}, {}, {"record_epsilon": 5.0}), strict=True
            )
        ]
        run = PlannedFederation(tmp_path, homes, study=study)
        run.run()
        monkeypatch.setattr(federated_job, "_open_run", lambda *_: run.server)
        work(
            study, fit := study.operator.submit(Training(learner="linear", federation=run.settings))
        )
        assert Bundle.load(catalogue.bundle_path(study.home, f"job{fit.id}-model2")).hessian is None

        save(frame[frame["site"] == 2][1:], homes[2].table_path)
        work(study, submit(study, groups=2, positive="1"))
        respond(*homes)
        found = study.operator.evidence.validation()
        assert [(site.name, site.left_out) for site in found.sites] == [
            ("a", ("a",)),
            ("b", ("b",)),
        ]
        for number, site in enumerate(found.sites):
            expected = roc_auc_score(frame["y"][frame["site"] == number], true_refit(frame, number))
            assert site.auroc.value == pytest.approx(expected, abs=0.003)
        assert "rows have changed" in found.absent["c"]

        assert found.waiting_for == ("d",)
        shown = invoke("input", "approve", "validate", "--yes", "--home", homes[3].folder).stderr
        assert "outside the guarantee" in " ".join(shown.split())
        respond(homes[3])
        assert study.operator.evidence.validation().sites[-1].record_epsilon == 1

        withdraw(homes[0], "steward")
        assert hessians.find(study.home, fit.id) is None
        with pytest.raises(InppError, match="Fit it again"):
            work(study, submit(study, positive="1"))
