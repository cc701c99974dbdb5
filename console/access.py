"""Who is signed in. A link is a file in the home until it is used, and a session is in memory."""

import hashlib
import secrets
import shutil
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

from inpp.storage.errors import InputError
from inpp.storage.toml_files import TomlFile

FOLDER = "console"

_LONGEST_NAME = 100


class Link(TomlFile):
    """Lets `name` sign in until it `expires`, for a session of so many `seconds`."""

    WHAT = "sign-in link"

    name: str
    seconds: float
    expires: float

    @classmethod
    def of(cls, name: str, hours: float) -> Self:
        name = name.strip()
        if not (name and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise InputError(
                f"--as must be a person's name, on one line of at most {_LONGEST_NAME} characters."
            )
        return cls(name=name, seconds=hours * 3600, expires=time.time() + hours * 3600)


class Links:
    """The links that are yet to be used. Only whoever can write the home can make one."""

    def __init__(self, home: Path) -> None:
        self._folder = home / FOLDER / "links"

    def issue(self, link: Link) -> str:
        """Keep a link, and give its token, of which only a hash is kept."""
        token = secrets.token_urlsafe(32)
        link.save(self._folder / _hashed(token), private=True)
        return token

    def redeem(self, token: str) -> Link | None:
        """Use a link up. Of two who try at once, only one can delete its file."""
        path = self._folder / _hashed(token)
        try:
            link = Link.load(path)
            path.unlink()
        except (InputError, FileNotFoundError):
            return None
        return link if time.time() < link.expires else None

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


class Notice(NamedTuple):
    """What the next page says of the last action."""

    tone: Literal["done", "problem"]
    lines: list[str]


@dataclass
class Session:
    """One person in one browser. Each of their forms carries `csrf`, and waits its `turn`."""

    name: str
    expires: float
    csrf: str = field(default_factory=secrets.token_urlsafe)
    notices: list[Notice] = field(default_factory=list)
    turn: threading.Lock = field(default_factory=threading.Lock)


class Sessions:
    """The sessions of one console, by their cookies. They end with it."""

    def __init__(self) -> None:
        self._open: dict[str, Session] = {}

    def begin(self, link: Link) -> str:
        cookie = secrets.token_urlsafe(32)
        self._open[_hashed(cookie)] = Session(link.name, time.time() + link.seconds)
        return cookie

    def find(self, cookie: str) -> Session | None:
        session = self._open.get(_hashed(cookie))
        return session if session and time.time() < session.expires else None


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
