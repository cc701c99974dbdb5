"""A failure is called a bug only if it is one, and a lack of space only if the disk is full."""

import errno
import mmap
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
import torch

from inpp.cli.checks import examine
from inpp.home.owner import OwnerHome
from inpp.parties.computation.server.listener import serving
from inpp.parties.computation.store.backup import back_up
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InppError, InputError, describe
from tests.support.damage import flip
from tests.support.evidence import release
from tests.support.processes import invoke
from tests.support.study import LocalStudy
from tests.support.tables import clinic

HUGE = 2**58


def said_of(action):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        action()
    return describe(caught.value)


def as_a_reader_would():
    try:
        np.empty(HUGE, "B")
    except Exception:
        raise InputError("The file is damaged.") from None


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    with LocalStudy(folder := tmp_path_factory.mktemp("homes")) as study:
        release(study.owner("north", clinic(120)))
    study.home.database.close()
    return folder


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(HUGE, "B"),
        lambda: torch.empty(HUGE, dtype=torch.uint8),
        lambda: pa.allocate_buffer(HUGE),
        lambda: mmap.mmap(-1, HUGE),
        as_a_reader_would,
    ],
)
def test_running_out_of_memory_is_called_that_whichever_library_does(allocate):
    assert said_of(allocate).startswith("The machine ran out of memory.")


def test_only_a_full_disk_is_blamed_on_space(tmp_path):
    for number in errno.errorcode:
        said = describe(OSError(number, "It failed", "a-file"))
        assert ("space" in said) == (number in (errno.ENOSPC, errno.EDQUOT))
        assert "bug" not in said
    with (
        closing(sqlite3.connect(tmp_path / "a.db")) as first,
        closing(sqlite3.connect(tmp_path / "a.db", timeout=0)) as second,
    ):
        first.execute("BEGIN EXCLUSIVE")
        assert "the program that holds it" in said_of(lambda: second.execute("BEGIN EXCLUSIVE"))
        assert "a bug in inpp" in said_of(lambda: first.execute("SELEKT 1"))
    assert "permissions" in said_of(lambda: sqlite3.connect(tmp_path))
    assert "Install inpp again" in said_of(lambda: __import__("a_library_that_was_removed"))
    assert "a bug in inpp" in said_of(lambda: [][0])


@pytest.mark.parametrize("database", ["compute/state.db", "north/ledger/entries.db"])
def test_a_database_with_any_page_overwritten_is_called_damaged(homes, tmp_path, database):
    shutil.copytree(homes, tmp_path, dirs_exist_ok=True)
    whole = (path := tmp_path / database).read_bytes()

    def use():
        if database.startswith("north"):
            OwnerHome(tmp_path / "north").ledger.verify()
        with closing((home := ComputeHome(tmp_path / "compute")).database), serving(home):
            pass

    for start in range(0, len(whole), 4096):
        path.write_bytes(whole[:start] + b"\xa5" * 4096 + whole[start + 4096 :])
        assert f"{path.name} is damaged" in said_of(use)


def test_a_damaged_page_that_a_command_meets_is_called_damage(homes, tmp_path):
    home = shutil.copytree(homes / "compute", tmp_path / "compute")
    with closing(sqlite3.connect(home / "state.db")) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'audit'"
        (page,) = connection.execute(query).fetchone()
    flip(home / "state.db", 4096 * (page - 1))
    assert "is damaged" in said_of(lambda: invoke("compute", "audit", "--home", home))
    assert "state.db is damaged" in next(examine(home)).found


@pytest.mark.parametrize("name", ["ca.crt", "ca.key", "server.key", "operator.crt", "signing.key"])
def test_a_damaged_key_is_named_and_never_backed_up(homes, tmp_path, name):
    home = shutil.copytree(homes / "compute", tmp_path / "compute")
    whole = (home / name).read_text()
    middle = len(whole) // 2 - 9
    changed = whole[:middle] + "ab"[whole[middle] == "a"] + whole[middle + 1 :]
    for content in (changed, whole[:21], ""):
        (home / name).write_text(content)
        with pytest.raises(InppError, match=f"{name}.* is missing or damaged"):
            back_up(ComputeHome(home), tmp_path / "b.tar")
        assert name in next(examine(home)).found


@pytest.mark.parametrize("out", [".", "..", "/", ""])
def test_a_folder_given_for_a_file_is_called_a_folder(homes, tmp_path, out):
    for command in (("results", "fetch"), ("compute", "backup")):
        with pytest.raises(InputError, match="is a folder"):
            invoke(*command, "--home", homes / "compute", f"--out={out}", cwd=tmp_path)
    with pytest.raises(InputError, match="End --out in"):
        invoke("results", "export", "--home", homes / "compute", f"--out={out}", cwd=tmp_path)
    with pytest.raises(InputError):
        invoke("card", out, cwd=tmp_path)
