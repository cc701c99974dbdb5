"""Old SQLite, network file systems, no hard links, macOS and Windows."""

import ast
import errno
import os
import re
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from inpp import study as interface
from inpp.cli.checks import examine, machine
from inpp.cli.main import main
from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import backup
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.database import UnfitSqlite
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.storage.platform import network_file_system
from tests.support.sources import FOLDERS
from tests.support.study import LocalStudy
from tests.support.tables import clinic, release_of

ROOT = Path(__file__).parents[2]
FIRST = ROOT / "tests" / "fixtures" / "format-1"
# From SQLite's release notes, 3.35 to 3.46.
LATER_SQL = re.compile(
    r"->|\bRETURNING\b|ON CONFLICT DO UPDATE|ON CONFLICT.*ON CONFLICT|DROP COLUMN|MATERIALIZED"
    r"|(RIGHT|FULL) (OUTER )?JOIN|DISTINCT FROM|table_list"
    r"|(?i:\b(unixepoch|format|concat(_ws)?|string_agg|unhex|octet_length|timediff|jsonb\w*"
    r"|json_pretty|ceil(ing)?|floor|ln|log\d*|exp|pow(er)?|sqrt|mod|sign|trunc)\()"
)


def mounted(monkeypatch, **kinds):
    found = [SimpleNamespace(mountpoint=str(place), fstype=kind) for kind, place in kinds.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: found)


def sqlite_is(monkeypatch, *version):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    monkeypatch.setattr(sqlite3, "sqlite_version", ".".join(map(str, version)))


def ask(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def test_no_statement_needs_more_than_sqlite_3_34():
    sources = (path.read_text() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    is_sql = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|REPLACE|ALTER|PRAGMA|WHERE)\b").search
    statements = [
        re.sub("--.*", "", node.value)
        for source in filter(is_sql, sources)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and is_sql(node.value)
    ]
    assert len(statements) > 80
    assert [each for each in statements if LATER_SQL.search(each)] == []


def test_sqlite_3_34_is_never_shown_a_strict_table(tmp_path, monkeypatch):
    """It cannot parse one, whether it is to make it or a newer SQLite has."""
    sqlite_is(monkeypatch, 3, 34, 1)
    with LocalStudy(tmp_path / "new") as study:
        study.owner("north", clinic(20))
    moved = shutil.copytree(FIRST, tmp_path / "moved", ignore=shutil.ignore_patterns("south"))
    assert len(ComputeHome(moved / "compute").database.query("SELECT * FROM releases")) == 2
    assert OwnerHome(moved / "north").ledger.verify()
    databases = list(tmp_path.rglob("*.db"))
    assert len(databases) == 4
    for path in databases:
        assert "STRICT" not in str(ask(path, "SELECT sql FROM sqlite_master"))
        assert ask(path, "PRAGMA integrity_check") == [("ok",)]


def test_an_older_sqlite_is_refused_before_anything_is_made(study, tmp_path, monkeypatch):
    study.close()
    sqlite_is(monkeypatch, 3, 26, 0)
    with pytest.raises(UnfitSqlite, match=r"SQLite 3\.26\.0, and inpp needs 3\.34 .* Use a Python"):
        LocalStudy(tmp_path / "other")
    assert not list((tmp_path / "other").iterdir())
    assert [check[:2] for check in examine(study.home.folder)] == [("problem", "SQLite")]


def test_the_nearest_mount_decides(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to("/home/ward")
    mounted(monkeypatch, ext4="/", nfs4="/home", xfs="/home/local", **{"fuse.sshfs": "/mnt"})
    places = (tmp_path / "link" / "a", "/home/local/a", "/homely", "/mnt")
    assert [network_file_system(Path(each)) for each in places] == ["nfs4", "", "", "fuse.sshfs"]


def test_a_home_that_is_moved_to_nfs_leaves_wal_mode(tmp_path, monkeypatch):
    mounted(monkeypatch, nfs=tmp_path)
    home = ComputeHome(shutil.copytree(FIRST / "compute", tmp_path / "compute"))
    assert ask(home.folder / "state.db", "PRAGMA journal_mode") == [("delete",)]
    assert "on nfs" in list(machine.keeping(home.folder))[-1].found
    with home.database.transaction() as connection:  # more than SQLite's cache holds
        connection.execute("INSERT INTO folds VALUES ('', '', zeroblob(8000000))")
        assert not home.database.query("SELECT 1 FROM folds")


def test_a_study_trains_and_is_restored_on_a_share_without_hard_links_on_macos(
    tmp_path, records, monkeypatch
):
    """All in one, since a worker is slow to start."""

    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    def kill_as_on_macos(group, number, killpg=os.killpg):
        killpg(group, number)
        refuse()

    mounted(monkeypatch, smbfs=tmp_path)
    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "killpg", kill_as_on_macos)
    with LocalStudy(tmp_path) as study:
        study.upload(study.owner("north", clinic(20)).membership, release_of(records))
        assert study.train(learner="linear").state == "done"
        backup.back_up(study.home, tmp_path / "study.tar")
    restored = backup.restore(tmp_path / "study.tar", tmp_path / "restored")
    assert len([*restored.models.iterdir(), *restored.releases.iterdir()]) == 3
    assert [ask(path, "PRAGMA journal_mode") for path in tmp_path.rglob("*.db")] == [
        [("delete",)]
    ] * 3


def test_the_first_of_several_writers_wins(tmp_path):
    def write(number):
        write_atomically(tmp_path / "secret.key", str(number), keep_existing=True)
        return (tmp_path / "secret.key").read_text()

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(write, range(16)))) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["secret.key"]


def test_windows_is_refused_with_what_to_use(monkeypatch, capsys):
    monkeypatch.setattr("inpp.storage.platform.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(sys, "argv", ["inpp", "doctor"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "WSL 2" in capsys.readouterr().err
    with pytest.raises(InputError, match="does not run on Windows"):
        interface.simulate("wards.csv")
