"""Checking the home's keys and certificates, whose damage would otherwise show far from here."""

from pathlib import Path

from inpp.parties.computation.store.audit import signing_key
from inpp.protocol.certificates import check_credentials
from inpp.storage import chain
from inpp.storage.database import Database
from inpp.storage.errors import InppError


class LostKey(InppError):
    FIX = "Put it back from a backup, which is a tar archive."

    def __init__(self, folder: Path, names: str) -> None:
        self.cause = f"{names} in {folder} is missing or damaged."
        super().__init__(f"{self.cause} {self.FIX}")


def check_keys(folder: Path) -> None:
    for name in ("ca", "server", "operator"):
        paths = folder / "ca.crt", folder / f"{name}.crt", folder / f"{name}.key"
        try:
            check_credentials(*(path.read_text() for path in paths))
        except (FileNotFoundError, ValueError):
            raise LostKey(folder, f"{name}.crt or {name}.key") from None
    try:
        signing_key(folder)
    except (FileNotFoundError, ValueError):
        raise LostKey(folder, "signing.key") from None


def check_signer(folder: Path, database: Database) -> None:
    """Check the signing key against what it has signed, since any 32 bytes pass for a key."""
    key = signing_key(folder).public_key()
    signed = database.query("SELECT hash, signature FROM audit WHERE hash != '' LIMIT 10")
    if signed and not any(chain.is_signed(key, *row) for row in signed):
        raise LostKey(folder, "signing.key")
