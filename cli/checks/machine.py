"""Checks of this machine: the home's user and permissions, SQLite, the disk and the GPU."""

import shlex
import shutil
import sqlite3
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from inpp.cli.checks.check import Check
from inpp.models.nn.gpu import try_gpu_in_child
from inpp.storage.database import UnfitSqlite, check_sqlite
from inpp.storage.ownership import WrongUser, foreign_file
from inpp.storage.platform import network_file_system
from inpp.storage.space import lacks_room
from inpp.study.destinations.home_files import MARKS
from inpp.study.ownership import check_files

_GIGABYTE = 10**9


def users(home: Path) -> Check | None:
    """Find a problem that would make the other checks fail, or do harm."""
    try:
        check_files(home)
    except WrongUser as error:
        return Check("problem", "user", error.cause, error.fix)
    return None


def sqlite(home: Path) -> Check | None:
    """Find what keeps the home's database from being used. Even reading it takes some room."""
    if not _has_database(home):
        return None
    if lacks_room(home):
        return disk(home)
    try:
        check_sqlite()
    except UnfitSqlite as error:
        return Check("problem", "SQLite", error.cause, error.FIX)
    return None


def keeping(home: Path) -> Iterator[Check]:
    """Whose the home is, and what its database stands on."""
    user = home.stat().st_uid
    for mark in (home / name for name in MARKS):
        if user and mark.exists() and mark.stat().st_uid != user:  # root alone has used it so far
            error = foreign_file(mark, home, user)
            yield Check("warning", "user", error.cause, f"{error.fix} Or let root run it.")
    if not _has_database(home):
        return
    yield Check("ok", "SQLite", f"Version {sqlite3.sqlite_version} will do.")
    if kind := network_file_system(home):
        yield Check(
            "warning",
            "file system",
            f"The home is on {kind}, where its database is slower and needs working locks.",
            "Move it to a local disk, or use it from this machine only.",
        )


def _has_database(home: Path) -> bool:
    return (home / "compute.toml").exists() or (home / "policy.toml").exists()


def privacy(home: Path) -> Check:
    names = "*.key", "membership.toml", "notifications.toml"
    secrets = [home, *(path for name in names for path in home.rglob(name))]
    if exposed := [path for path in secrets if path.stat().st_mode & 0o077]:
        fix = f"chmod -R go= {shlex.quote(str(home))}"
        return Check("problem", "permissions", f"Other users may open {exposed[0]}.", fix)
    return Check("ok", "permissions", "The home and its keys are private.")


def disk(home: Path) -> Check:
    free = shutil.disk_usage(home).free / _GIGABYTE
    if free >= 2:
        return Check("ok", "disk", f"{free:,.0f} GB are free.")
    fix = "Free some space, or move the home to a larger disk."
    if lacks_room(home):
        found = "The disk is full, so nothing new can be stored or sent."
        return Check("problem", "disk", found, f"{fix} A daemon then goes on by itself.")
    return Check(
        "problem" if free < 0.1 else "warning", "disk", f"Only {free:.2f} GB are free.", fix
    )


def gpu(device: str) -> Check:
    if device == "cpu":
        return Check("ok", "GPU", "The device is set to cpu, so none is used.")
    if not find_spec("torch"):
        return Check("ok", "GPU", "An owner's light install has no torch, so none is used.")
    tried = try_gpu_in_child()
    if tried.name:
        return Check("ok", "GPU", f"A small kernel ran on the {tried.name}.")
    found = f"The GPU cannot be used: {tried.fault}." if tried.fault else "torch finds no GPU."
    if device == "cuda":
        fix = f'{tried.fix}, or set device = "auto" in compute.toml.'
        return Check("problem", "GPU", f"The device is set to cuda. {found}", fix)
    if tried.fault:
        return Check("warning", "GPU", f"{found} Networks train on the CPU.", f"{tried.fix}.")
    if shutil.which("nvidia-smi"):
        fix = "Install a CUDA build of torch that fits the driver."
        return Check("warning", "GPU", f"There is an NVIDIA driver, but {found}", fix)
    return Check("ok", "GPU", "There is none, so networks train on the CPU.")
