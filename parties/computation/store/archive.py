"""A backup's file: a tar archive of a home, with a manifest of SHA-256 sums."""

import hashlib
import io
import json
import re
import shutil
import tarfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

from inpp.parties.computation.store.home import SETTINGS_FILE
from inpp.parties.computation.store.state import STATE_FILE
from inpp.storage.errors import InppError, InputError
from inpp.storage.files import replacing
from inpp.storage.formats import Format
from inpp.storage.values import timestamp

FORMAT = Format()

_MANIFEST = "manifest.json"
OWN_FILES = (
    *(SETTINGS_FILE, "ca.crt", "ca.key", "signing.key"),
    *("server.crt", "server.key", "operator.crt", "operator.key"),
)
_STORED_FILE = re.compile(r"(releases|models)/\w[\w.-]*", re.ASCII)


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
