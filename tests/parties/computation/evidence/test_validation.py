"""The job that validates a model."""

import csv
import json
import re

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from inpp.disclosures.summaries.wording import description_csv
from inpp.disclosures.validation.wording import (
    describe_doubts,
    describe_method,
    site_grid,
    validation_csv,
)
from inpp.home.charges import budget_of
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store import members, questions, releases
from inpp.parties.computation.store.backup import back_up, restore
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.protocol.v1.evidence_pb2 import SendAnswerRequest
from inpp.rendering.html import page_of
from inpp.reports.evidence.documents import description_document, validation_document
from inpp.storage.errors import InppError, InputError
from inpp.tables import Encoding
from inpp.tables.guarantee import Guarantee
from tests.support.evidence import describe, noisy_clinic, release, respond, submit, work
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke, invoke_json
from tests.support.study import set_policy
from tests.support.tables import as_records, clinic, clinic_schema
from tests.support.tallies import settle

pytestmark = pytest.mark.usefixtures("forked")

SITES = ("east", "north", "south", "west")


class Killed(Exception):
    pass


def trained(study, sites=SITES):
    frames = {name: noisy_clinic(240, seed) for seed, name in enumerate(sites)}
    homes = {n: release(study.owner(n, frame, approval="auto")) for n, frame in frames.items()}
    work(study, study.operator.submit(Training(learner="linear", search="none", seed=0)))
    return homes, frames


def fold_of(study, site):
    (question,) = (each for each in questions.open_to(study.home, site) if each.bundle)
    return Bundle.open(questions.fold_for(study.home, site, question.id), study.home.signer)


def test_each_site_scores_all_its_rows_with_a_model_that_lacks_it_through_a_kill(study, tmp_path):
    homes, frames = trained(study)
    frames["guest"] = noisy_clinic(150, 9)
    homes["guest"] = study.owner("guest", frames["guest"], approval="auto", presets=[])
    homes["capped"] = study.owner(
        "capped", noisy_clinic(500, 8), approval="auto", record_epsilon=2.0
    )
    homes["healthy"] = study.owner("healthy", clinic(60, classes=("well",)), approval="auto")
    swapped = clinic(90, 7, ("flu", "well")).replace({"flu": "well", "well": "flu"})
    homes["swapped"] = study.owner("swapped", swapped, approval="auto", presets=[])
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
    assert (sites["capped"].record_epsilon, found.auroc.sites) == (1, 5)
    assert found.auroc.new_site_low <= found.auroc.low < found.auroc.value
    (doubt,) = describe_doubts(found)
    assert (doubt.code, "At swapped" in doubt) == ("codes-swapped", True)
    assert [row[0] for row in site_grid(found).rows[:3]] == ["east", "north", "capped †"]
    assert "offline" in found.absent["south"]
    assert "`validation = true`" in found.absent["west"]
    assert (sites["healthy"].events.high, sites["healthy"].auroc) == (5, None)
    assert len(study.wiretap.of("Upload")) == uploads
    assert [model.job for model in study.operator.status().models] == [1, 1]
    assert not queue.get(study.home, job.id).models

    respond(homes["south"])
    set_policy(homes["west"], validation=True)
    work(study, submit(study), lambda stage, share: stages.append(stage))
    assert stages[5:] == ["training without 'west'"]
    respond(*homes.values())
    assert not study.operator.evidence.validation().absent
    assert len(homes["east"].sent(AnswerEntry)) == 1
    assert not study.home.database.query("SELECT 1 FROM folds")


def test_groups_the_limit_and_a_withdrawal(study):
    homes, _ = trained(study)
    work(study, submit(study, groups=2, positive=""))
    assert len(fold_of(study, "east").card.contributions) == 2
    set_policy(homes["north"], max_validations=0)
    respond(homes["east"], homes["north"])
    found = study.operator.evidence.validation()
    assert "in groups of up to 2" in describe_method(found)[0]
    assert "`max_validations`" in found.absent["north"]
    assert (len(found.sites[0].left_out), found.observed_expected, found.auroc.low) == (
        2,
        None,
        None,
    )

    open_before = [name for name in SITES if questions.open_to(study.home, name)]
    learned = [n for n in open_before if n not in found.sites[0].left_out]
    withdraw(homes["east"])
    assert "has withdrawn" in study.operator.evidence.validation().absent["east"]
    assert learned
    assert not any(questions.open_to(study.home, name) for name in learned)


def test_a_model_that_is_trained_again_without_a_site_is_the_same_and_so_costs_no_answer(study):
    homes, _ = trained(study, SITES[:2])
    for epsilon in (1, 2):
        set_policy(homes["east"], max_validations=1)
        work(study, study.operator.evidence.submit("", 0, "flu", Guarantee.of(epsilon)))
        respond(*homes.values())
        assert not study.operator.evidence.validation().absent


def test_a_site_is_named_if_the_others_have_one_class_or_its_release_is_gone(study):
    frames = {"both": noisy_clinic(120, 0), "well": clinic(60, classes=("well",))}
    frames["gone"] = clinic(60, 1, classes=("well",))
    homes = [release(study.owner(name, frame, approval="auto")) for name, frame in frames.items()]
    work(study, study.operator.submit(Training(learner="linear", search="none", seed=0)))
    with study.home.database.transaction() as connection:
        releases.drop_release(study.home, connection, "gone", "erased people")
    work(study, submit(study))
    respond(*homes)
    absent = study.operator.evidence.validation().absent
    assert re.search("No model could be trained without it.*one class", absent["both"])
    assert "well" not in absent
    assert "no longer holds a release" in absent["gone"]


def test_a_restored_home_holds_answers_and_models_back_until_their_owners_call(study):
    homes, _ = trained(study, SITES[:3])
    work(study, submit(study))
    describe(study, homes["east"], homes["north"])
    back_up(study.home, archive := study.folder / "backup.tar")
    withdraw(homes["east"])
    members.confirm(restore(archive, study.folder / "restored"), SITES[:3])
    study.move_to(study.folder / "restored")
    evidence = study.operator.evidence
    assert not evidence.description().sites
    assert "Since the restore" in evidence.validation().absent["north"]

    for name in ("north", "south"):
        settle(homes[name])
    with pytest.raises(InppError, match="held back"):  # it has learned from east
        fold_of(study, "south")
    assert [site.name for site in evidence.description().sites] == ["north"]
    settle(homes["east"])
    assert [site.name for site in evidence.validation().sites] == ["north"]
    assert not study.home.database.query("SELECT 1 FROM folds")


@pytest.mark.parametrize("schema", [clinic_schema(fine=False)], ids=["coarse"])
def test_tallies_and_label_sets_are_retrained_without_a_site_too(study):
    hidden = study.owner("hidden", clinic(60), approval="auto", labels="hidden")
    open_ = study.owner("open", noisy_clinic(180, 1), approval="auto")
    homes = [release(hidden), release(open_)]
    work(study, study.operator.submit(Training(search="none", seed=0)))
    work(study, submit(study))
    respond(*homes)
    found = study.operator.evidence.validation()
    assert [(site.name, site.rows) for site in found.sites] == [("open", 180)]
    assert "hides its labels" in found.absent["hidden"]

    study.operator.request(Encoding.of("private"))
    capped = {"approval": "auto", "record_epsilon": 4.0}
    homes = [study.owner(name, clinic(400, seed), **capped) for seed, name in enumerate("ab")]
    for home in homes:
        settle(home)
    work(study, study.operator.submit(Training(seed=0, wait_seconds=0)))
    work(study, submit(study, positive="well"))
    assert [each.owner for each in fold_of(study, "a").card.contributions] == ["b"]
    before = budget_of(homes[0]).spent()
    respond(*homes)
    for site in study.operator.evidence.validation().sites:
        assert site.auroc.value > 0.85
    cost = budget_of(homes[0]).spent() - before
    assert cost == pytest.approx(0.02436, rel=0.01)  # the ρ of ε = 1 at δ = 1e-6
    answers = map(SendAnswerRequest.FromString, study.wiretap.of("SendAnswer")[-2:])
    assert [each.answer.ListFields()[0][0].name for each in answers] == ["tally"] * 2


def test_requests_that_cannot_be_met_are_refused_with_the_cause(study):
    with pytest.raises(InppError, match="no model yet"):
        submit(study)
    trained(study, ["north"])
    with pytest.raises(InputError, match="'gout' is not a class"):
        submit(study, positive="gout")
    with pytest.raises(InputError, match="Name job1-model2"):
        submit(study, model="job1-model1")
    with pytest.raises(InppError, match=r"Fewer than two.*`presets = \[\]`"):
        work(study, submit(study))


def test_the_commands_write_pages_and_spreadsheets_in_which_names_stay_text(
    study, tmp_path, monkeypatch
):
    homes, _ = trained(study, SITES[:3])
    monkeypatch.setattr(OperatorClient, "follow", lambda _, job, progress: work(study, job) or job)
    for command, name in (("describe", "description"), ("validate", "validation")):
        words = "compute", command, "--home", study.home.folder, "--out", tmp_path / "paper"
        assert "east, north, south. It is offline" in invoke(*words).stdout
        respond(*homes.values())
        said, stem = invoke_json(*words), tmp_path / "paper" / name
        assert json.loads(stem.with_suffix(".json").read_text())["sites"] == said["sites"]
        assert "north" in Page(stem.with_suffix(".html")).text
        assert {*pd.read_csv(stem.with_suffix(".csv"))["site"].dropna()} == {*homes}
    results = study.operator.evidence.description(), study.operator.evidence.validation()
    hostile = [
        type(each).model_validate_json(
            each.model_dump_json().replace('"north"', json.dumps("=1+" + SCRIPT))
        )
        for each in results
    ]
    for found, document, table in zip(
        hostile,
        (description_document, validation_document),
        (description_csv, validation_csv),
        strict=True,
    ):
        (path := tmp_path / "page.html").write_text(page_of(document(found)))
        assert Page(path).is_inert()
        assert SCRIPT in Page(path).text
        cells = {cell for line in csv.reader(table(found).splitlines()) for cell in line}
        assert "'=1+" + SCRIPT in cells
        assert not [cell for cell in cells if cell.startswith("=")]
