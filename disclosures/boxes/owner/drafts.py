"""The draft that waits for approval. Its folder may also hold a user's own files."""

import hashlib
from contextlib import suppress
from pathlib import Path

from inpp.privacy.drafting import Draft, RowCounts
from inpp.privacy.ledger.history import Cohort
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.storage.packing import PackedFile
from inpp.storage.values import Value
from inpp.tables import Release

_BATCH, _RELEASE, _BASIS = _FILES = ("batch", "release", "basis.json")


class _Basis(Value):
    """What a draft was made from, as the digest `basis`, which is empty while it is written.

    `digest` covers the rest of the draft. A draft of the first release has none.
    """

    basis: str
    census: RowCounts
    digest: str = ""


class PendingDraft:
    """The three files are inpp's only while `basis.json` says so, which is written first."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "pending"

    def save(self, basis: str, draft: Draft) -> None:
        if draft.cohort is None:  # without new records, drafting again gives the same bytes
            return
        self.discard()
        for path in filter(Path.exists, (self._folder / name for name in _FILES)):
            raise InputError(
                f"{path} is in the way of the draft, and inpp does not know it as its own. "
                "Move it away."
            )
        batch, release = draft.cohort.to_bytes(), draft.release.to_bytes()
        digest = _digest(draft.census.model_dump_json().encode(), batch, release)
        for name, content in (
            (_BASIS, _Basis(basis="", census=draft.census).model_dump_json()),
            (_BATCH, batch),
            (_RELEASE, release),
            (_BASIS, _Basis(basis=basis, census=draft.census, digest=digest).model_dump_json()),
        ):
            write_atomically(self._folder / name, content, private=True)

    def load(self, basis: str) -> Draft | None:
        if (saved := self._saved()) and saved.basis == basis:
            # It was never sent, so if it is damaged, drawing it again costs nothing.
            with suppress(OSError, ValueError):
                batch, release = ((self._folder / name).read_bytes() for name in _FILES[:2])
                if saved.digest == _digest(saved.census.model_dump_json().encode(), batch, release):
                    return Draft(
                        Release.from_bytes(release), Cohort.from_bytes(batch), saved.census
                    )
        return None

    def discard(self) -> None:
        if self._saved() or self._holds_a_release():
            for name in _FILES:
                for path in (*self._folder.glob(f".{name}.*.partial"), self._folder / name):
                    path.unlink(missing_ok=True)
            with suppress(OSError):
                self._folder.rmdir()

    def _holds_a_release(self) -> bool:
        """Then `basis.json` is damaged, and the files are inpp's all the same."""
        with suppress(OSError, ValueError), (self._folder / _RELEASE).open("rb") as file:
            return "encoding" in PackedFile(file, "The draft").layout.header
        return False

    def _saved(self) -> _Basis | None:
        try:
            return _Basis.model_validate_json((self._folder / _BASIS).read_bytes())
        except (OSError, ValueError):
            return None


class PendingReports:
    """The risk reports of releases that wait. A user's own file is never named for a digest."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "pending"

    def save(self, digest: str, content: str) -> None:
        sealed = f"{_digest(content.encode())}\n{content}"
        write_atomically(self._folder / f"{digest}.report", sealed, private=True)

    def load(self, digest: str) -> bytes | None:
        """None if it is missing or damaged."""
        path = self._folder / f"{digest}.report"
        seal, _, content = (path.read_bytes() if path.exists() else b"").partition(b"\n")
        return content if seal == _digest(content).encode() else None

    def discard(self) -> None:
        for path in list(self._folder.glob(f"{'[0-9a-f]' * 64}.report")):
            path.unlink()
            with suppress(OSError):
                self._folder.rmdir()


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
