import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from inpp.parties.computation.store import history
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.state import MIGRATIONS
from inpp.storage.database import Database, NoDatabase
from inpp.storage.errors import InputError

FIRST = Path(__file__).parents[1] / "fixtures" / "format-1"
NOTES = ("CREATE TABLE notes (text TEXT);\n", "ALTER TABLE notes ADD author TEXT;\n")

# Migrates a copy of the database in folder 0, 1, 2 and so on, each in a child that is killed
# before that many lines of the migration have run, until one gets through.
KILLER = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from inpp.storage import database

source, out, *migrations = sys.argv[1:]
for step in itertools.count():
    (folder := Path(out, str(step))).mkdir()
    shutil.copy(source, folder)
    if not os.fork():
        lines = itertools.count()

        def trace(frame, event, _):
            if frame.f_code.co_filename != database.__file__ or frame.f_code.co_name == "_connect":
                return None
            if event == "line" and next(lines) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        sys.settrace(trace)
        database.Database(folder / "state.db", migrations)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


def content(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return connection.execute("PRAGMA user_version").fetchone()[0], set(connection.iterdump())


def test_a_kill_at_each_step_of_a_migration_leaves_the_old_or_the_new(tmp_path):
    source = shutil.copy(FIRST / "compute" / "state.db", tmp_path)
    subprocess.run([sys.executable, "-c", KILLER, source, tmp_path, *MIGRATIONS], check=True)
    folders = sorted(tmp_path.glob("[0-9]*"), key=lambda folder: int(folder.name))
    old, new = content(source), content(folders[-1] / "state.db")
    assert (old[0], new[0]) == (1, len(MIGRATIONS))
    rows = [line.removesuffix(");") for line in old[1] if line.startswith("INSERT")]
    assert all(any(line.startswith(row) for line in new[1]) for row in rows)  # columns may be added

    found = [content(folder / "state.db") for folder in folders]
    assert found.count(old) + found.count(new) == len(folders)
    assert found.count(old) > 20
    assert found.count(new) > 1
    for folder in folders:
        Database(folder / "state.db", MIGRATIONS)
        assert content(folder / "state.db") == new
        assert content(folder / "state.db.format-1") == old
        assert not list(folder.glob(".*"))


def test_a_migrated_server_remembers_what_the_first_release_held(tmp_path):
    home = ComputeHome(shutil.copytree(FIRST / "compute", tmp_path / "compute"))
    sent = {path.name for path in (FIRST / "north" / "ledger" / "files").iterdir()}
    (digest,) = history.marks(home, "north", "release")
    assert digest in sent
    assert (home.folder / "state.db.format-1").stat().st_mode & 0o077 == 0


def test_a_migration_that_fails_changes_nothing(tmp_path):
    Database.create(path := tmp_path / "notes.db", NOTES[:1])
    before = content(path)
    with pytest.raises(sqlite3.OperationalError):
        Database(path, [*NOTES, "DROP TABLE absent;\n"])
    assert content(path) == before


def test_a_database_of_a_later_version_asks_for_an_upgrade(tmp_path):
    Database.create(tmp_path / "notes.db", NOTES)
    with pytest.raises(InputError, match="has format 2, but this inpp reads 1"):
        Database(tmp_path / "notes.db", NOTES[:1])


def test_a_database_that_vanishes_while_in_use_is_not_made_again(tmp_path):
    Database.create(path := tmp_path / "50% of the notes?.db", NOTES)
    database = Database(path, NOTES)
    path.unlink()
    with pytest.raises(NoDatabase), database.transaction():
        pass
    assert not path.exists()
