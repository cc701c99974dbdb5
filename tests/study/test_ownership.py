"""Commands under sudo, and the files that the first release let them leave."""

import os
import pwd
from pathlib import Path

import pytest

from inpp.cli.checks import examine, machine
from inpp.storage.ownership import WrongUser
from tests.support.processes import invoke
from tests.support.tables import clinic

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
NOBODY = pwd.getpwnam("nobody").pw_uid


def give_away(home):
    for path in (home, *home.rglob("*")):
        os.chown(path, NOBODY, -1)


def test_root_is_refused_in_another_users_home_and_leaves_nothing(study):
    north, compute = study.owner("north", clinic(60)).folder, study.home.folder
    study.close()
    for home, *command in ((north, "input", "approve", "--yes"), (compute, "compute", "audit")):
        give_away(home)
        with pytest.raises(WrongUser, match="`sudo -u nobody`"):
            invoke(*command, "--home", home)
        assert [check[:2] for check in examine(home)] == [("problem", "user")]
        assert {path.stat().st_uid for path in home.rglob("*")} == {NOBODY}


def test_what_root_left_stops_the_daemon_and_doctor_names_it(study, monkeypatch):
    home = study.owner("north", clinic(60)).folder
    give_away(home)
    (home / "export.csv").write_text("the user's own, which may be anyone's")
    monkeypatch.setattr(os, "geteuid", lambda: NOBODY)
    assert machine.users(home) is None

    os.chown(left := home / "ledger" / "secret.key", 0, -1)
    (found,) = examine(home)
    assert found.found.startswith(f"{left} belongs to root")
    assert (found.verdict, found.fix) == ("problem", f"Run `sudo chown -R nobody {home}`.")
    with pytest.raises(WrongUser, match="sudo chown -R nobody"):
        invoke("input", "serve", "--home", home)


def test_a_home_that_root_filled_for_another_user_is_noticed(study, monkeypatch):
    home = study.owner("north", clinic(60)).folder
    os.chown(home, NOBODY, -1)
    assert next(machine.keeping(home))[:2] == ("warning", "user")
    monkeypatch.setattr(os, "geteuid", lambda: NOBODY)
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).is_dir())
    with pytest.raises(WrongUser, match="sudo chown -R nobody"):
        invoke("input", "serve", "--home", home)
