"""Saving a home while it serves, and bringing it back without reviving what was taken back."""

import hashlib
import io
import json
import re
import shutil
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from inpp.parties.computation.store import audit, releases
from inpp.parties.computation.store.home import OPERATOR, SETTINGS_FILE, ComputeHome, filling
from inpp.parties.computation.store.state import STATE_FILE, open_state
from inpp.protocol.identity import Role
from inpp.storage.files import replacing
from inpp.storage.formats import Format
from inpp.storage.values import timestamp
from inpp.tables import InputError

FORMAT = Format()

_MANIFEST = "manifest.json"
_OWN_FILES = (
    *(SETTINGS_FILE, "ca.crt", "ca.key", "signing.key"),
    *("server.crt", "server.key", "operator.crt", "operator.key"),
)
_STORED_FILE = re.compile(r"(releases|models)/\w[\w.-]*", re.ASCII)


def back_up(home: ComputeHome, out: Path) -> int:
    """Write a tar archive of the home as it was at one moment, and say how many files it has."""
    if out.resolve().is_relative_to(home.folder.resolve()):
        raise InputError(f"{out} is inside the home, and would be lost with it. Change --out.")
    with (
        home.backup_lock(),
        tempfile.TemporaryDirectory(prefix=".backup-", dir=home.folder) as name,
    ):
        snapshot = Path(name)
        # Files are deleted only under the write lock. It is held just long enough to link them.
        with home.database.transaction() as connection:
            home.database.copy_to(snapshot / STATE_FILE)
            names = [*_OWN_FILES, *sorted(releases.named_files(connection))]
            for name in names:
                (snapshot / name).parent.mkdir(exist_ok=True)
                (snapshot / name).hardlink_to(home.folder / name)
        digests = {name: _digest(snapshot / name) for name in (*names, STATE_FILE)}
        manifest = json.dumps(
            {"format": FORMAT.version, "time": timestamp(), "files": digests}
        ).encode()
        with replacing(out, private=True) as file, tarfile.open(fileobj=file, mode="w") as archive:
            entry = tarfile.TarInfo(_MANIFEST)
            entry.size = len(manifest)
            archive.addfile(entry, io.BytesIO(manifest))
            for name in digests:
                archive.add(snapshot / name, name)
    audit.note(home.database, audit.local_user(), "backed up", f"to {out.resolve()}")
    return len(digests)


def restore(backup: Path, folder: Path) -> ComputeHome:
    """A new home from a backup, in which nothing is trusted that may have changed since.

    Invites are void, parties wait for the operator's confirmation, and what a party handed in is
    unused until it has called, and so has had the chance to take it back again.
    """
    with filling(folder) as staging:
        made = _unpack(backup, staging)
        with closing(open_state(staging)) as database, database.transaction() as connection:
            connection.execute(
                "UPDATE parties SET revoked = ? WHERE state = 'invited' AND revoked IS NULL",
                (timestamp(),),
            )
            connection.execute(
                "UPDATE parties SET confirmed = 0, awaited = role IN (?, ?) "
                "WHERE revoked IS NULL AND name != ?",
                (Role.INPUT, Role.LABELLER, OPERATOR),
            )
            connection.execute(
                "UPDATE jobs SET state = 'cancelled', reason = ? "
                "WHERE state IN ('queued', 'running')",
                ("It was open when the backup was made. Train again once the owners are back.",),
            )
            audit.record(connection, audit.local_user(), "restored", f"the backup of {made}")
    return ComputeHome(folder)


def _unpack(backup: Path, folder: Path) -> str:
    """Only files that a home has are written, whatever the archive names. Returns its time."""
    try:
        with tarfile.open(backup, "r:*") as archive:
            manifest = json.load(archive.extractfile(_MANIFEST) or io.BytesIO())
            manifest = FORMAT.upgrade(manifest, f"The backup {backup}")
            for name in {*_OWN_FILES, STATE_FILE, *manifest["files"]}:
                is_ours = name in (*_OWN_FILES, STATE_FILE) or _STORED_FILE.fullmatch(name)
                if not is_ours or not (source := archive.extractfile(name)):
                    raise ValueError(name)
                with replacing(folder / name, private=True) as file:
                    shutil.copyfileobj(source, file)
                if _digest(folder / name) != manifest["files"][name]:
                    raise ValueError(name)
            return str(manifest["time"])
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {backup}. Check the path.") from None
    except (tarfile.TarError, EOFError, LookupError, TypeError, ValueError):
        raise InputError(
            f"{backup} is damaged, or was not made by `inpp compute backup`. Use another backup."
        ) from None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
