"""Finding the files that another user has left in a home."""

from contextlib import suppress
from pathlib import Path

from inpp.storage.ownership import check_user, foreign_file
from inpp.study.destinations.home_files import MARKS, home_that_keeps


def check_files(home: Path) -> None:
    """Refuse another user's home, or one with another's files. Only inpp's own files count."""
    for mark in (home / name for name in MARKS):
        check_user(mark)
        if not mark.exists():
            continue
        user = mark.stat().st_uid
        for path in home.rglob("*"):
            with suppress(FileNotFoundError):  # a daemon may be at work
                if path.lstat().st_uid != user and home_that_keeps(path) == home:
                    raise foreign_file(path, home, user)
