"""Who may be left out of a federated model. The runs themselves are stood in for."""

import pytest

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation, FederationReport, PrivateReport
from inpp.parties.computation.evidence import runs
from inpp.parties.computation.federation.cohorts import Cohorts
from inpp.parties.computation.store import catalogue
from inpp.storage.errors import InppError
from tests.support.evidence import noisy_clinic, respond, submit, work
from tests.support.models import publish
from tests.support.study import set_policy

CLIENTS = ("east", "north", "south")
POLICY = {"approval": "auto", "presets": [], "federated": True, "plain_updates": True}


class Federated:
    """A study with a model of the `CLIENTS`. `runs` has the settings of each further run."""

    def __init__(self, study, monkeypatch, *guests, **report):
        self.study, self.runs = study, []
        self.homes = {
            name: study.owner(name, noisy_clinic(90, seed), **POLICY)
            for seed, name in enumerate((*CLIENTS, *guests))
        }
        path = catalogue.bundle_path(study.home, publish(study, "forest", CLIENTS))
        self._bundle = bundle = Bundle.load(path)
        changes = {
            "contributions": (),
            "training": Training(federation=Federation(wait_seconds=0.01)),
            "federation": FederationReport(clients=CLIENTS, **report),
        }
        card = bundle.card.model_copy(update=changes)
        path.write_bytes(Bundle(bundle.model, card).seal(study.home.signing_key))
        monkeypatch.setattr(runs.federated_job, "train", self._run)

    def _run(self, home, folder, order, progress):
        self.runs.append(settings := order.training.federation)
        regressions = Cohorts(home, settings.secure)
        regressions.record(str(len(self.runs)), settings.clients)
        report = FederationReport(clients=settings.clients)
        return None, self._bundle.model, self._bundle.card.fit, report

    def validate(self, offline=()):
        def answer(*progress):
            respond(*(home for name, home in self.homes.items() if name not in offline))

        work(self.study, submit(self.study), answer)
        answer()
        return self.study.operator.evidence.validation()


def test_sites_are_left_out_only_if_every_one_allows_plain_updates(study, monkeypatch):
    model = Federated(study, monkeypatch, "west")
    Cohorts(study.home).record("first", CLIENTS)
    set_policy(model.homes["north"], plain_updates=False)
    found = model.validate()
    assert [site.name for site in found.sites] == ["west"]
    assert all("'north' did not agree" in found.absent[name] for name in CLIENTS)
    set_policy(model.homes["north"], plain_updates=True)
    assert "'south' did not answer" in model.validate(offline=["south"]).absent["east"]
    assert not model.runs

    assert not model.validate().absent
    assert [(each.secure, each.quorum) for each in model.runs] == [(False, 2)] * 3
    assert not model.validate(offline=CLIENTS).absent  # what is known needs nobody
    assert len(model.runs) == 3


def test_a_site_that_changes_its_mind_does_not_score(study, monkeypatch):
    model = Federated(study, monkeypatch)
    work(study, submit(study), lambda stage, _: "ask" in stage and respond(*model.homes.values()))
    set_policy(model.homes["south"], plain_updates=False)
    respond(model.homes["south"])
    assert "`plain_updates = true`" in study.operator.evidence.validation().absent["south"]


def test_after_a_plain_run_the_rest_goes_on_without_a_site_that_is_offline(study, monkeypatch):
    model = Federated(study, monkeypatch, secure=False)
    found = model.validate(offline=["south"])
    assert [each.clients for each in model.runs] == [("north",), ("east",), ("east", "north")]
    assert [site.left_out for site in found.sites] == [("east", "south"), ("north", "south")]
    assert "offline" in found.absent["south"]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"started_from": "job0-model2"}, "went on from job0-model2"),
        (
            {
                "private": PrivateReport(
                    epsilon=3, delta=1e-6, least_clients=3, people=9, lost_sums=0, signal=1
                )
            },
            "private run is not repeated",
        ),
    ],
)
def test_some_runs_are_validated_only_at_sites_that_did_not_train(
    study, monkeypatch, report, cause
):
    model = Federated(study, monkeypatch, **report)
    with pytest.raises(InppError, match=f"{cause}.*Invite a site that did not train"):
        model.validate()
    model.homes["west"] = study.owner("west", noisy_clinic(90, 9), **POLICY)
    found = model.validate()
    assert [site.name for site in found.sites] == ["west"]
    assert cause in found.absent["east"]
    assert not model.runs
