"""The studies that release 0.2 stored keep their digests, spending, settings and predictions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from inpp.disclosures.kind import Asked
from inpp.disclosures.tallies.owner import draws, proposals
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.store import spending
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.gate.dispatch import decide
from inpp.parties.input.steward.steward import Steward
from inpp.privacy.ledger.entries import KINDS, AnswerEntry, Entry
from inpp.tables import Encoding
from inpp.tables.answers import Question
from inpp.tables.reading import ReadOptions, read_records

STORED = Path(__file__).parents[1] / "fixtures/release-0.2"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("name", EXPECTED["owners"])
def test_a_ledger_verifies_and_has_spent_what_it_had(name):
    home, expected = OwnerHome(Path(name)), EXPECTED["owners"][name]
    assert home.ledger.verify()[-1].hash == expected["head"]
    home.check_ledger()
    budget = budget_of(home)
    assert (budget.spending() and budget.spending().model_dump(mode="json")) == expected["spending"]
    assert [*budget.outside()] == expected["outside"]
    assert not Steward(home).pending()
    home.use_table(None, ReadOptions())  # it need not say again whose its rows are


def test_the_ledgers_have_every_kind_of_entry():
    homes = map(OwnerHome, map(Path, EXPECTED["owners"]))
    found = {entry.KIND for home in homes for entry in home.ledger.entries(Entry)}
    assert {*KINDS} - found == {"consent", "plan"}  # which 0.2 did not have


@pytest.mark.parametrize("name", ["counts/west", "counts/east", "counts/lost"])
def test_tallies_come_out_as_they_were_sent_and_the_server_knows_their_cost(name):
    home, expected = OwnerHome(Path(name)), EXPECTED["owners"][name]
    assert draws.in_force(home, proposals.propose(home, home.study)).digest == expected["digest"]
    (told,) = spending.highest(ComputeHome(Path("counts/compute")), home.membership.name)
    assert told.epsilon == expected["spending"]["epsilon"]


def test_a_summary_that_was_paid_for_is_still_free():
    home = OwnerHome(Path("counts/east"))
    before, question = (
        home.sent(AnswerEntry)[-1],
        Question(id="1" * 32, kind="describe", record_epsilon=1, delta=1e-6),
    )
    assert decide(home, "describe", Asked(question)).entry == before


def test_policies_and_studies_keep_their_settings():
    policy = OwnerHome(Path("groups/north")).policy
    assert (policy.cap, policy.refuse_svm, "balanced" in policy.presets) == (None, False, True)
    assert ComputeHome(Path("groups/compute")).study.encoding.preset == "balanced"
    private = ComputeHome(Path("counts/compute"))
    assert not private.schema.is_coarse
    private.set_encoding(Encoding.of(record_epsilon=1), "operator")
    assert private.study.encoding.record_epsilon == 1


@pytest.mark.parametrize("path", EXPECTED["models"])
def test_a_model_predicts_as_it_did(path):
    bundle = Bundle.load(path)
    rows = read_records(Path("groups/south.csv"), bundle.schema).boxes[:3]
    np.testing.assert_allclose(bundle.predict_proba(rows), EXPECTED["models"][path], atol=1e-6)
