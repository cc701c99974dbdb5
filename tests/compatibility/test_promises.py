"""The two promises: programs keep working, and stored files keep opening."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from inpp.disclosures.tallies.owner import draws
from inpp.disclosures.tallies.owner import proposals as tally_proposals
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.jobs.merging import merge
from inpp.parties.computation.store import audit, catalogue, members
from inpp.parties.computation.store.backup import restore
from inpp.parties.computation.store.home import ComputeHome
from inpp.privacy.pseudonyms import LabellingKey
from inpp.tables import Release, Schema
from inpp.tables.reading import read_records
from inpp.tables.submission import Submission
from inpp.tables.tallies import Tallies
from tests.support import contract, gate
from tests.support.guides import DOCS

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_record_of_the_wire_the_commands_and_the_python_names_is_current():
    recorded = set(contract.RECORD.read_text().splitlines())
    assert recorded == contract.facts(), "run `make contract`, and list any break in CHANGELOG.md"


def test_the_stubs_were_made_from_the_proto_files_as_they_are():
    text = "".join(path.read_text() for path in (DOCS.parent / "proto/inpp/v1").iterdir())
    text = re.sub("//.*", "", text)
    facts = "\n".join(f for f in contract.facts() if not re.search(r"Entry\.(key|value)", f))
    assert sorted(re.findall(r"(\w+ = \d+);", text)) == sorted(re.findall(r"(\w+ = \d+)", facts))
    assert sorted(re.findall(r"rpc (\w+)", text)) == sorted(re.findall(r"rpc \S+/(\w+)", facts))


def test_the_page_of_commands_is_current():
    assert (DOCS / "reference/commands.md").read_text() == contract.reference()


@pytest.fixture(params=sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return json.loads(Path("expected.json").read_text())


def test_a_stored_owners_ledger_verifies_and_gives_the_same_release_again(expected):
    for name, head in expected["heads"].items():
        home = OwnerHome(Path(name))
        assert home.ledger.verify()[-1].hash == head
        proposal = gate.propose(home)
        assert (proposal.digest, proposal.draft.cohort) == (expected["releases"][name], None)
    assert LabellingKey.load(Path("south.labelkey")) == OwnerHome(Path("south")).labelling_key


@pytest.mark.parametrize("source", ["home", "backup"])
def test_a_stored_study_opens_whole(expected, source):
    home = (
        ComputeHome(Path("compute"))
        if source == "home"
        else restore(Path("backup.tar"), Path("new"))
    )
    assert home.schema == Schema.load(Path("schema.toml"))
    if source == "backup":
        members.confirm(home, ["north"])
    assert (
        members.identify(home, OwnerHome(Path("north")).membership.certificate.encode()).name
        == "north"
    )
    assert {job.state for job in queue.list_jobs(home)} == {"done"}
    assert audit.events(home.database)[0].action == "created"

    def stored(kind, query):
        for who, name in home.database.query(query):
            with (home.releases / name).open("rb") as file:
                yield who, kind.read(file)

    held = dict(stored(Release, "SELECT owner, file FROM releases"))
    assert {owner: release.digest() for owner, release in held.items()} == expected["releases"]
    submissions = list(stored(Submission, "SELECT labeller, file FROM submissions"))
    assert merge(held, submissions, home.schema).summary.matched == expected["matched"] > 0
    for model in catalogue.list_models(home):
        assert (
            Bundle.load(catalogue.bundle_path(home, model.id), home.signer).card.model == model.id
        )


def test_a_stored_model_predicts_as_it_did(expected):
    for learner, probabilities in expected["probabilities"].items():
        bundle = Bundle.load(f"{learner}.inpp")
        found = bundle.predict_proba(read_records(Path("north.csv"), bundle.schema).boxes[:5])
        np.testing.assert_allclose(found, probabilities, atol=1e-5)


@pytest.mark.parametrize(
    "expected", sorted(FIXTURES.glob("format-[!1]")), indirect=True, ids=lambda path: path.name
)
def test_a_stored_private_study_keeps_its_draws_and_what_they_cost(expected):
    home, node = OwnerHome(Path("private/west")), ComputeHome(Path("private/compute"))
    assert home.ledger.verify()
    proposal = tally_proposals.propose(home, home.study)
    assert not tally_proposals.is_pending(home, proposal)
    assert draws.in_force(home, proposal).digest == expected["tallies"]
    assert budget_of(home).spending().epsilon == pytest.approx(3.212, abs=1e-3)  # of 3 and of 1
    ((name,),) = node.database.query("SELECT file FROM releases")
    with (node.releases / name).open("rb") as file:
        assert hashlib.sha256(Tallies.read(file).to_bytes()).hexdigest() == expected["tallies"]
    newest = catalogue.list_models(node)[-1]
    assert Bundle.load(catalogue.bundle_path(node, newest.id)).card.tallies.answered == ("west",)
