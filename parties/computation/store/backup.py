"""Saving a home while it serves, and bringing it back without reviving what was taken back.

A backup is a tar archive of the home, with a manifest of SHA-256 sums.
"""

import hashlib
import io
import json
import re
import shutil
import tarfile
import tempfile
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import IO, Any, NamedTuple

from inpp.parties.computation.store import audit, files, integrity
from inpp.parties.computation.store.home import OPERATOR, SETTINGS_FILE, ComputeHome, filling
from inpp.parties.computation.store.integrity import StoredFile
from inpp.parties.computation.store.state import STATE_FILE, LostState, check_state, open_state
from inpp.protocol.identity import Role
from inpp.storage.database import Database
from inpp.storage.errors import InppError, InputError, quoted
from inpp.storage.files import link_or_copy, replacing
from inpp.storage.formats import Format
from inpp.storage.values import timestamp

_UNKNOWN = "This home's database does not know {}, so may be older than its files."

FORMAT = Format()

_MANIFEST = "manifest.json"
OWN_FILES = (
    *(SETTINGS_FILE, "ca.crt", "ca.key", "signing.key"),
    *("server.crt", "server.key", "operator.crt", "operator.key"),
)
_STORED_FILE = re.compile(r"(releases|models)/\w[\w.-]*", re.ASCII)


class Saved(NamedTuple):
    """How many files a backup has, and what of the home it lacks."""

    files: int
    warnings: list[str]


def back_up(home: ComputeHome, out: Path, *, overwrite: bool = False) -> Saved:
    """Write a tar archive of the home as it was at one moment.

    It takes the place of a file at `out` only once it has been read back, and, without
    `overwrite`, only if that loses nothing.
    """
    if out.resolve().is_relative_to(home.folder.resolve()):
        raise InputError(f"{out} is inside the home, and would be lost with it. Change --out.")
    home.check()
    with (
        home.backup_lock(),
        tempfile.TemporaryDirectory(prefix=".backup-", dir=home.folder) as name,
    ):
        snapshot = Path(name)
        # Files are deleted only under the write lock. It is held just long enough to link them.
        with home.database.transaction() as connection:
            home.database.copy_to(snapshot / STATE_FILE)
            stored, unknown = sorted(files.named(connection)), files.unknown(home, connection)
            present = [name for name in stored if (home.folder / name).exists()]
            for name in (*OWN_FILES, *present):
                (snapshot / name).parent.mkdir(exist_ok=True)
                link_or_copy(home.folder / name, snapshot / name)
        digests = {n: integrity.digest_of(snapshot / n) for n in (*OWN_FILES, STATE_FILE)}
        with closing(open_state(snapshot)) as database:
            check_state(home.folder, database)
            sound, lacking = _check_files(home, snapshot, database)
            digests |= sound
            unknown = [path for path in unknown if path.suffix in (".release", ".sets", ".inpp")]
            warnings = [_UNKNOWN.format(quoted(path.name for path in unknown))] if unknown else []
            if not overwrite and out.exists():
                losses = [*_losses(out, snapshot, database, digests, lacking), *warnings]
                if losses:
                    raise InppError(
                        f"{out} is kept as it is. {' '.join(losses)} Save this home under another "
                        "--out, or add --overwrite."
                    )
        pack(out, snapshot, digests)
    audit.note(home.database, audit.local_user(), "backed up", f"to {out.resolve()}")
    left_out = (f"{each.found} It was left out. {each.fix}" for each in lacking)
    return Saved(len(digests), [*warnings, *left_out])


def _check_files(
    home: ComputeHome, snapshot: Path, database: Database
) -> tuple[dict[str, str], list[StoredFile]]:
    """The digests of the files that are still what arrived or what was signed, and the others."""
    digests, lacking = {}, []
    for file in integrity.listed_in(database):
        if fault := integrity.verdict(home, file, snapshot / file.name):
            lacking.append(file._replace(fault=fault))
            integrity.check(home, file, thorough=True)  # so that it is mended
        else:
            digests[file.name] = file.digest or integrity.digest_of(snapshot / file.name)
    return digests, lacking


def _losses(
    earlier: Path,
    snapshot: Path,
    database: Database,
    digests: dict[str, str],
    lacking: list[StoredFile],
) -> list[str]:
    """What an earlier backup of this study has, and the snapshot does not."""
    try:
        with earlier.open("rb") as file:
            manifest = unpack(file, earlier, snapshot / "earlier", only={STATE_FILE})
        with closing(open_state(snapshot / "earlier")) as state:
            last = audit.events(state, last=1)
    except (InputError, LostState):  # it could not be restored
        return []
    if manifest["files"]["ca.crt"] != digests["ca.crt"]:
        return []
    losses = []
    known = (event.signed_fields for each in last for event in audit.events(database, who=each.who))
    if last and last[0].signed_fields not in known:
        losses.append(f"It knows of events that this home's database lacks, up to {last[0].time}.")
    return losses + [each.found for each in lacking if each.name in manifest["files"]]


def restore(backup: Path, folder: Path) -> ComputeHome:
    """Make a home from a backup, and trust nothing in it that may have changed since.

    Invites are void, parties wait for the operator's confirmation, and what a party handed in is
    unused until it has called, and so has had the chance to take it back again.
    """
    with filling(folder) as staging:
        try:
            with backup.open("rb") as file:
                made = unpack(file, backup, staging)["time"]
            database = open_state(staging)
        except FileNotFoundError:
            raise InputError(f"There is no file {backup}. Check the path.") from None
        except LostState:
            raise InputError(
                f"{backup} holds no study: its home had lost {STATE_FILE}. Use an earlier backup."
            ) from None
        with closing(database), database.transaction() as connection:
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


def pack(out: Path, snapshot: Path, digests: dict[str, str]) -> None:
    """Write an archive, which takes the name `out` only once it has been read back."""
    manifest = json.dumps({"format": FORMAT.version, "time": timestamp(), "files": digests})
    with replacing(out, private=True) as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            entry = tarfile.TarInfo(_MANIFEST)
            entry.size = len(manifest)
            archive.addfile(entry, io.BytesIO(manifest.encode()))
            for name in digests:
                archive.add(snapshot / name, name)
        file.seek(0)
        try:
            unpack(file, out, snapshot, only=())
        except InputError:
            raise InppError(
                f"The archive did not read back as it was written, so {out} is as it was. "
                "Check the disk."
            ) from None


def unpack(
    file: IO[bytes], backup: Path, folder: Path, only: Collection[str] | None = None
) -> dict[str, Any]:
    """Check every file, and write all or `only` some. Returns the manifest.

    Only files that a home has are written, whatever the archive names.
    """
    try:
        with tarfile.open(fileobj=file, mode="r:*") as archive:
            manifest = json.load(archive.extractfile(_MANIFEST) or io.BytesIO())
            manifest = FORMAT.upgrade(manifest, f"The backup {backup}")
            for name in dict.fromkeys((*manifest["files"], *OWN_FILES, STATE_FILE)):
                is_ours = name in (*OWN_FILES, STATE_FILE) or _STORED_FILE.fullmatch(name)
                source = archive.extractfile(name) if is_ours else None
                if not source:
                    raise ValueError(name)
                digest = hashlib.file_digest(source, "sha256")  # type: ignore[call-overload]
                if digest.hexdigest() != manifest["files"][name]:
                    raise ValueError(name)
                if only is None or name in only:
                    source.seek(0)
                    with replacing(folder / name, private=True) as target:
                        shutil.copyfileobj(source, target)
            return {"time": str(manifest["time"]), "files": manifest["files"]}
    except InputError:
        raise
    except (tarfile.TarError, EOFError, LookupError, TypeError, ValueError):
        raise InputError(
            f"{backup} is damaged, or was not made by `inpp compute backup`. Use another backup."
        ) from None
