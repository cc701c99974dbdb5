"""A home is one user's. What another wrote there, its daemon could not read."""

import os
import shlex
from pathlib import Path

from inpp.storage.errors import InputError


class WrongUser(InputError):
    def __init__(self, cause: str, fix: str) -> None:
        self.cause, self.fix = cause, fix
        super().__init__(f"{cause} {fix}")


def check_user(mark: Path) -> None:
    """Refuse all but the user of the home that `mark` is the defining file of."""
    home, me = mark.parent, os.geteuid()
    try:
        owner = mark.stat().st_uid
    except PermissionError:
        owner = home.stat().st_uid
    except OSError:  # it is no home, which the caller explains
        return
    if owner == me or (me and os.access(mark, os.R_OK)):
        return
    if me and home.stat().st_uid == me:
        raise foreign_file(mark, home, me)
    name = user_name(owner)
    harm = "who alone can open it" if me else "who could not use the files that root would leave"
    raise WrongUser(
        f"{home} belongs to the user {name}, {harm}.",
        f"Run the command as that user, with `sudo -u {shlex.quote(name)}` before it.",
    )


def foreign_file(path: Path, home: Path, user: int) -> WrongUser:
    command = shlex.join(["sudo", "chown", "-R", user_name(user).removeprefix("#"), str(home)])
    return WrongUser(
        f"{path} belongs to {user_name(path.lstat().st_uid)}, as after a command under sudo, so "
        f"{user_name(user)} cannot use it.",
        f"Run `{command}`.",
    )


def user_name(uid: int) -> str:
    """Name a user as `sudo -u` takes it."""
    import pwd  # Windows lacks it, and is to be refused in plain words

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"#{uid}"
