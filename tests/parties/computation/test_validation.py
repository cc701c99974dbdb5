"""The job that validates a model, run in this process so that it can be stopped at will."""

import csv
import json

import pytest
from sklearn.metrics import roc_auc_score

from inpp.models import Bundle
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.parties.computation.evidence import runs
from inpp.parties.computation.jobs import queue, worker
from inpp.parties.computation.jobs.runner import Runner
from inpp.parties.computation.store import catalogue, questions
from inpp.parties.input.withdrawal import withdraw
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.reports.evidence.description import description_csv
from inpp.reports.evidence.pages import description_page, validation_page
from inpp.reports.evidence.validation import validation_csv
from inpp.tables import InppError, InputError
from inpp.tables.guarantee import Guarantee
from tests.support.evidence import describe, noisy_clinic, release, respond
from tests.support.models import publish
from tests.support.pages import SCRIPT, Page
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import as_records, clinic

SITES = ("east", "north", "south", "west")


class Killed(Exception):
    pass


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(Runner, "run", lambda runner: None)
    with LocalStudy(tmp_path) as running:
        yield running


def work(study, job, progress=lambda stage, share: None):
    folder = queue.claim(study.home, job.id)
    queue.finish(study.home, job.id, folder, worker.train(study.home, folder, progress))


def trained(study, sites=SITES):
    frames = {name: noisy_clinic(120, seed) for seed, name in enumerate(sites)}
    homes = {n: release(study.owner(n, frame, approval="auto")) for n, frame in frames.items()}
    work(study, study.operator.submit(Training(learner="linear", search="none", seed=0)))
    return homes, frames


def submit(study, groups=0, positive="flu", model=""):
    return study.operator.evidence.submit(model, groups, positive, Guarantee.of(1))


def fold_of(study, site):
    (question,) = questions.open_to(study.home, site)
    return Bundle.open(questions.fold_for(study.home, site, question.id), study.home.signer)


def test_each_site_scores_all_its_rows_with_a_model_that_lacks_it_through_a_kill(study, tmp_path):
    homes, frames = trained(study)
    frames["guest"] = noisy_clinic(150, 9)
    homes["guest"] = study.owner("guest", frames["guest"], approval="auto", presets=[])
    homes["capped"] = study.owner(
        "capped", noisy_clinic(500, 8), approval="auto", record_epsilon=2.0
    )
    homes["healthy"] = study.owner("healthy", clinic(60, classes=("well",)), approval="auto")
    set_policy(homes["west"], validation=False)
    uploads, job, stages = len(study.wiretap.of("Upload")), submit(study), []

    def die_in_the_third_fold(stage, share):
        stages.append(stage)
        if len(stages) == 3:
            raise Killed

    with pytest.raises(Killed):
        work(study, job, die_in_the_third_fold)
    study.restart()
    work(study, job, die_in_the_third_fold)
    assert len(stages) == 5

    folds = {name: fold_of(study, name) for name in frames}
    respond(*(home for name, home in homes.items() if name != "south"))
    found = study.operator.evidence.validation()
    sites = {site.name: site for site in found.sites}
    for name in ("east", "north", "guest"):
        assert {each.owner for each in folds[name].card.contributions} == {*SITES} - {name}
        records = as_records(frames[name])
        chances, is_flu = folds[name].predict_proba(records.boxes)[:, 1], records.labels.codes == 1
        assert sites[name].rows == len(frames[name])
        assert sites[name].auroc.value == pytest.approx(roc_auc_score(is_flu, chances), abs=5e-4)
        ratio = is_flu.sum() / chances.sum()
        assert sites[name].observed_expected.value == pytest.approx(ratio, rel=5e-3)
    assert (sites["capped"].record_epsilon, found.auroc.sites) == (1, 4)
    assert found.auroc.new_site_low <= found.auroc.low < found.auroc.value
    assert "offline" in found.absent["south"]
    assert "`validation = true`" in found.absent["west"]
    assert "only one class" in found.absent["healthy"]
    assert len(study.wiretap.of("Upload")) == uploads
    assert [model.job for model in study.operator.status().models] == [1, 1]
    assert not queue.get(study.home, job.id).models

    respond(homes["south"])
    set_policy(homes["west"], validation=True)
    work(study, submit(study), lambda stage, share: stages.append(stage))
    assert stages[5:] == ["training without 'west'"]
    respond(*homes.values())
    assert list(study.operator.evidence.validation().absent) == ["healthy"]
    assert len(homes["east"].sent(AnswerEntry)) == 1
    assert not study.home.database.query("SELECT 1 FROM folds")


def test_groups_the_limit_and_a_withdrawal(study):
    homes, _ = trained(study)
    work(study, submit(study, groups=2, positive=""))
    assert len(fold_of(study, "east").card.contributions) == 2
    set_policy(homes["north"], max_validations=0)
    respond(homes["east"], homes["north"])
    found = study.operator.evidence.validation()
    assert "in 2 groups" in found.notes[0]
    assert "`max_validations`" in found.absent["north"]
    assert (len(found.sites[0].left_out), found.observed_expected, found.auroc.low) == (
        2,
        None,
        None,
    )

    open_before = [name for name in SITES if questions.open_to(study.home, name)]
    learned = [n for n in open_before if n not in found.sites[0].left_out]
    withdraw(homes["east"])
    assert not study.operator.evidence.validation().sites
    assert learned
    assert not any(questions.open_to(study.home, name) for name in learned)


def test_requests_that_cannot_be_met_are_refused_with_the_cause(study):
    with pytest.raises(InppError, match="no model yet"):
        submit(study)
    trained(study, ["north"])
    with pytest.raises(InputError, match="'gout' is not a class"):
        submit(study, positive="gout")
    with pytest.raises(InputError, match="Name job1-model2"):
        submit(study, model="job1-model1")
    with pytest.raises(InppError, match=r"only one site.*`presets = \[\]`"):
        work(study, submit(study))


def as_federated(study, clients):
    model = publish(study, "forest", clients)
    bundle = Bundle.load(path := catalogue.bundle_path(study.home, model))
    changes = {
        "contributions": (),
        "training": Training(federation=Federation(wait_seconds=60)),
        "federation": FederationReport(clients=clients),
    }
    sealed = Bundle(bundle.model, bundle.card.model_copy(update=changes)).seal(
        study.home.signing_key
    )
    path.write_bytes(sealed)
    return bundle


def test_a_federated_model_is_retrained_without_a_site_only_if_every_site_allows_it(
    study, monkeypatch
):
    policy = {"approval": "auto", "presets": [], "federated": True, "plain_updates": True}
    homes = {n: study.owner(n, noisy_clinic(90, seed), **policy) for seed, n in enumerate(SITES)}
    bundle, runs_asked = as_federated(study, SITES[:3]), []

    def run(home, folder, order, progress):
        runs_asked.append(settings := order.training.federation)
        return None, bundle.model, bundle.card.fit, FederationReport(clients=settings.clients)

    def validate(positive):
        work(study, submit(study, positive=positive), lambda *_: respond(*homes.values()))
        return study.operator.evidence

    monkeypatch.setattr(runs.federated_job, "train", run)
    set_policy(homes["north"], plain_updates=False)
    found = validate("flu").validation()
    respond(homes["west"])
    assert not runs_asked
    assert "'north' did not agree" in found.notes[-1]
    assert [site.name for site in study.operator.evidence.validation().sites] == ["west"]

    set_policy(homes["north"], plain_updates=True)
    validate("well")
    assert [(each.secure, each.quorum) for each in runs_asked] == [(False, 2)] * 3
    set_policy(homes["south"], plain_updates=False)
    respond(*homes.values())
    found = study.operator.evidence.validation()
    assert [site.name for site in found.sites] == ["east", "north", "west"]
    assert "`plain_updates = true`" in found.absent["south"]


def test_names_stay_text_in_pages_and_spreadsheets(study, tmp_path):
    homes, _ = trained(study, SITES[:3])
    work(study, submit(study))
    results = describe(study, *homes.values()), study.operator.evidence.validation()
    hostile = [
        type(each).model_validate_json(
            each.model_dump_json().replace('"north"', json.dumps("=1+" + SCRIPT))
        )
        for each in results
    ]
    for found, page, table in zip(
        hostile, (description_page, validation_page), (description_csv, validation_csv), strict=True
    ):
        (path := tmp_path / "page.html").write_text(page(found))
        assert Page(path).is_inert()
        assert SCRIPT in Page(path).text
        cells = {cell for line in csv.reader(table(found).splitlines()) for cell in line}
        assert "'=1+" + SCRIPT in cells
        assert not [cell for cell in cells if cell.startswith("=")]
