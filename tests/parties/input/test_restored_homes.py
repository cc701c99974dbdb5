"""An older copy of a home does not get its budget back."""

import json
import shutil

import pytest

from inpp.home.owner import OwnerHome
from inpp.tables import Encoding
from tests.support.evidence import describe
from tests.support.processes import inpp, invoke
from tests.support.tables import PEOPLE, visits
from tests.support.tallies import settle, steward, uploaded

pytestmark = pytest.mark.usefixtures("forked")


@pytest.fixture
def restored(private_study, tmp_path):
    """A home from before it spent ε = 3 and then 1, which make 3.21."""
    home = private_study.new_owner("north", visits(150, each=1), PEOPLE, approval="auto")
    shutil.copytree(home.folder, tmp_path / "copy")
    settle(home)
    private_study.train(wait_seconds=0)
    settle(home)
    describe(private_study, home)
    shutil.rmtree(home.folder)
    return OwnerHome(shutil.copytree(tmp_path / "copy", home.folder))


def told(study):
    return round(study.party("north").spending.epsilon, 2)


def test_the_server_keeps_the_highest_cost_and_a_fresh_start_begins_from_it(
    private_study, restored
):
    study, home = private_study, restored
    listed = inpp("input", "ledger", "--home", home.folder, "--json", code=1)
    assert json.loads(listed.stdout)["verified"] is False
    steward(home, "approve", "--yes")  # a draw that the study never hears of
    settle(home)
    assert (study.party("north").state, told(study)) == ("blocked", 3.21)

    asked = invoke("input", "start-afresh", "--yes", "--home", home.folder).stderr
    assert "taken to have spent ε = 3.212" in " ".join(asked.split())
    uploads = len(uploaded(study))
    settle(home := OwnerHome(home.folder))
    assert len(uploaded(study)) == uploads + 1
    assert 3.5 < told(study) < 3.7  # 3.21 and a new D_EN, not yet its D_IN
    assert steward(home, "ledger")["verified"] is True

    study.operator.request(Encoding.of(record_epsilon=3.4))
    settle(home)
    assert "beyond the owner's budget" in study.party("north").reason


def test_a_cost_that_cannot_be_learned_counts_as_the_whole_cap(private_study, restored):
    settle(restored)
    private_study.close()
    asked = invoke("input", "start-afresh", "--yes", "--home", restored.folder).stderr
    assert "an unknown cost counts as the whole cap of 5" in " ".join(asked.split())
    found = steward(restored, "ledger")
    assert (found["spending"]["epsilon"], found["spending"]["left"]) == (5, 0)
    assert found["compared_with_study"] is False


def test_the_latest_ledger_ends_the_block(private_study, tmp_path):
    home = private_study.new_owner("north", visits(150, each=1), PEOPLE, approval="auto")
    shutil.copytree(home.ledger_folder, tmp_path / "older")
    settle(home)
    home.ledger_folder.rename(tmp_path / "latest")
    for copy, state in (("older", "blocked"), ("latest", "released")):
        shutil.rmtree(home.ledger_folder, ignore_errors=True)
        shutil.copytree(tmp_path / copy, home.ledger_folder)
        settle(OwnerHome(home.folder))
        assert private_study.party("north").state == state
