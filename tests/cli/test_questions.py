"""No answer is a no."""

from pathlib import Path

import pytest

from tests.support.processes import inpp, inpp_json
from tests.support.tables import clinic

pytestmark = pytest.mark.usefixtures("forked")

BACKUP = Path(__file__).parents[1] / "fixtures" / "format-1" / "backup.tar"


def test_withdrawing_takes_a_yes(study):
    home = study.owner("north", clinic(60))
    withdraw = "input", "withdraw", "--home", home.folder
    assert "--yes" in inpp(*withdraw, code=2).stderr
    assert "Nothing was withdrawn" in inpp(*withdraw, answer="\n", code=1).stderr
    assert not home.has_withdrawn
    inpp(*withdraw, "--yes")
    assert home.has_withdrawn


def test_a_restore_lets_no_party_back_in_without_a_yes(tmp_path):
    unanswered = inpp("compute", "restore", BACKUP, "--home", tmp_path / "a")
    assert "--yes" in unanswered.stderr
    assert "Shut out" in unanswered.stdout
    answered = inpp_json("compute", "restore", BACKUP, "--home", tmp_path / "b", "--yes")
    assert "north" in answered["confirmed"]
    assert answered["unconfirmed"] == []
