"""The draft that waits for approval. Its folder may also hold a user's own files."""

from contextlib import suppress
from pathlib import Path

from inpp.privacy.drafting import Draft, RowCounts
from inpp.privacy.ledger.history import Cohort
from inpp.storage.files import write_atomically
from inpp.storage.values import Value
from inpp.tables import InputError, Release

_BATCH, _RELEASE, _BASIS = _FILES = ("batch", "release", "basis.json")


class _Basis(Value):
    """`basis` is a digest of all that the draft was made from, and empty while it is written."""

    basis: str
    census: RowCounts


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
        for name, content in (
            (_BASIS, _Basis(basis="", census=draft.census).model_dump_json()),
            (_BATCH, draft.cohort.to_bytes()),
            (_RELEASE, draft.release.to_bytes()),
            (_BASIS, _Basis(basis=basis, census=draft.census).model_dump_json()),
        ):
            write_atomically(self._folder / name, content, private=True)

    def load(self, basis: str) -> Draft | None:
        if (saved := self._saved()) and saved.basis == basis:
            # It was never sent, so if it is damaged, drawing it again costs nothing.
            with suppress(OSError, ValueError):
                release = Release.from_bytes((self._folder / _RELEASE).read_bytes())
                cohort = Cohort.from_bytes((self._folder / _BATCH).read_bytes())
                return Draft(release, cohort, saved.census)
        return None

    def discard(self) -> None:
        if self._saved():
            for name in _FILES:
                for path in (*self._folder.glob(f".{name}.*.partial"), self._folder / name):
                    path.unlink(missing_ok=True)
            with suppress(OSError):
                self._folder.rmdir()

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
        write_atomically(self._folder / f"{digest}.report", content, private=True)

    def load(self, digest: str) -> bytes | None:
        path = self._folder / f"{digest}.report"
        return path.read_bytes() if path.exists() else None

    def discard(self) -> None:
        for path in list(self._folder.glob(f"{'[0-9a-f]' * 64}.report")):
            path.unlink()
            with suppress(OSError):
                self._folder.rmdir()
