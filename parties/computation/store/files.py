"""Keeping releases/ and models/ in step with the database, which may be older than they are.

A file is deleted only if the database says so, or if it is known to be unfinished. Any other that
the database does not name may be the only copy of something acknowledged, and is set aside.
"""

import hashlib
import re
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout

from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.store import audit, integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.state import STATE_FILE, STATE_LOG
from inpp.protocol.channel import Denied
from inpp.storage.errors import InputError, plural, quoted
from inpp.storage.files import sync_folder

_BUNDLE = re.compile(r"job(\d{1,9})-model(\d)\.inpp")


def new_name(suffix: str, *parties: str) -> str:
    """Name a file after whose data it holds, so that it can be withdrawn even once set aside."""
    return "-".join([*map(_tag, parties), secrets.token_hex(8)]) + suffix


@contextmanager
def taking_in(home: ComputeHome, party: int, file: Path, name: str) -> Iterator[sqlite3.Connection]:
    """Move an upload among the stored files, inside the transaction that must name it."""
    try:
        with home.database.transaction() as connection:
            found = connection.execute("SELECT revoked FROM parties WHERE id = ?", (party,))
            if found.fetchone()[0]:
                raise Denied("This party was revoked during the upload, which was not stored.")
            home.releases.mkdir(mode=0o700, exist_ok=True)
            file.rename(home.releases / name)
            sync_folder(home.releases)
            integrity.vouch_for(home, connection, home.releases / name)
            yield connection
    except Exception:
        (home.releases / name).unlink(missing_ok=True)
        raise


def named(connection: sqlite3.Connection) -> set[str]:
    """Every stored file that the database names, relative to the home."""
    return {row[0] for row in connection.execute("SELECT name FROM stored")}


def unknown(home: ComputeHome, connection: sqlite3.Connection) -> list[Path]:
    """What lies among the stored files, and the database knows nothing of."""
    known = named(connection) | {row[0] for row in connection.execute("SELECT * FROM discarded")}
    folders = filter(Path.exists, (home.releases, home.models))
    names = {f"{folder.name}/{path.name}" for folder in folders for path in folder.iterdir()}
    return [home.folder / name for name in sorted(names - known)]


def sweep(home: ComputeHome) -> None:
    """Carry out the deletions that were decided, and set aside what nothing accounts for."""
    with home.database.transaction() as connection:
        names = {name for (name,) in connection.execute("SELECT file FROM discarded")}
        for name in names - {STATE_LOG}:
            (home.folder / name).unlink(missing_ok=True)
        for folder in filter(Path.exists, (home.releases, home.models)):
            sync_folder(folder)
        connection.execute("DELETE FROM checks WHERE name IN discarded")
        connection.execute("DELETE FROM discarded WHERE file != ?", (STATE_LOG,))
        traces = connection.execute("SELECT count(*) FROM discarded").fetchone()[0]
        for path in unknown(home, connection):
            if _is_unpublished(home, path):
                path.unlink()
            else:
                _set_aside(home, connection, path)
        for (party,) in connection.execute("SELECT id FROM parties WHERE revoked NOTNULL"):
            discard_partial(home, party)
    if traces and home.database.scrub():
        with home.database.transaction() as connection:
            connection.execute(  # only so many, since another erasure may have come meanwhile
                "DELETE FROM discarded WHERE rowid IN "
                "(SELECT rowid FROM discarded WHERE file = ? LIMIT ?)",
                (STATE_LOG, traces),
            )
    # A backup that was killed leaves links to files that may since have been withdrawn.
    with suppress(Timeout), home.backup_lock().acquire(timeout=0):
        for snapshot in home.folder.glob(".backup-*"):
            shutil.rmtree(snapshot)


def discard_traces(home: ComputeHome, connection: sqlite3.Connection) -> None:
    """Have the next sweep clear deleted rows from the log, free pages and old copies."""
    for path in (home.folder / STATE_LOG, *home.folder.glob(f"{STATE_FILE}.format-*")):
        discard(home, connection, path)


def discard_partial(home: ComputeHome, party: int) -> None:
    for path in home.incoming.glob(f"{party}-*"):
        path.unlink(missing_ok=True)


def discard_uploads_set_aside(
    home: ComputeHome, connection: sqlite3.Connection, party: str
) -> None:
    """Have the next sweep delete the set-aside uploads from a party, or about its records."""
    for path in filter(Path.is_file, home.set_aside.glob(f"*{_tag(party)}-*")):
        discard(home, connection, path)


def discard_bundles_set_aside(
    home: ComputeHome, connection: sqlite3.Connection, owner: str
) -> None:
    """Have the next sweep delete the set-aside bundles that hold an owner's boxes."""
    for path in home.set_aside.glob("*.inpp"):
        with suppress(InputError):  # then it is no model of this study
            bundle = Bundle.load(path, home.signer)
            if bundle.contains_boxes and any(c.owner == owner for c in bundle.card.contributions):
                discard(home, connection, path)


class Disagreement(NamedTuple):
    found: str
    fix: str

    def __str__(self) -> str:
        return f"{self.found} {self.fix}"


def disagreements(home: ComputeHome) -> Iterator[Disagreement]:
    """Tell the operator where the files and the database disagreed, when last checked."""
    yield from strays(home)
    yield from (Disagreement(each.found, each.fix) for each in integrity.known_faults(home))


def strays(home: ComputeHome) -> Iterator[Disagreement]:
    if aside := sorted(path.name for path in home.set_aside.glob("*")):
        yield Disagreement(
            f"The database did not know {plural(len(aside), 'file')}, now set aside in "
            f"{home.set_aside}: {quoted(aside)}. Unless the server was killed as they arrived, "
            "state.db is older than the files, and may lack invites and revocations too.",
            "Put back the right state.db and these files, or delete them once owners and "
            "labellers have sent theirs again.",
        )


def discard(home: ComputeHome, connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("INSERT INTO discarded VALUES (?)", (str(path.relative_to(home.folder)),))


def _is_unpublished(home: ComputeHome, path: Path) -> bool:
    """Whether it is a bundle that its job still has as a checkpoint, and will publish again."""
    found = _BUNDLE.fullmatch(path.name)
    checkpoint = found and home.jobs / found[1] / f"{found[2]}.inpp"
    return bool(checkpoint and checkpoint.exists() and checkpoint.samefile(path))


def _set_aside(home: ComputeHome, connection: sqlite3.Connection, path: Path) -> None:
    home.set_aside.mkdir(mode=0o700, exist_ok=True)
    target = home.set_aside / path.name
    if target.exists():
        target = target.with_stem(f"{target.stem}-{secrets.token_hex(4)}")
    path.rename(target)
    sync_folder(home.set_aside)
    if found := _BUNDLE.fullmatch(path.name):  # analysts may have it, so its id is not used again
        last = connection.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'jobs'")
        job = max(last.fetchone()[0] or 0, int(found[1]))
        connection.execute("DELETE FROM sqlite_sequence WHERE name = 'jobs'")
        connection.execute("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", (job,))
    audit.record(connection, audit.SERVER, "set aside", str(path.relative_to(home.folder)))


def _tag(party: str) -> str:
    return hashlib.sha256(party.encode()).hexdigest()[:12]
