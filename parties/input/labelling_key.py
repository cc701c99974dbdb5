"""The key that an owner hands to its labellers."""

from pathlib import Path

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import KeyEntry
from inpp.storage.errors import InputError


def share_key(home: OwnerHome, out: Path) -> None:
    """Write the key with which labellers name this owner's records in this study."""
    if not home.policy.pseudonyms:
        raise InputError(
            f"No record leaves with a pseudonym, so labellers' sets could match none. "
            f"Set `pseudonyms = true` in {home.policy_file}."
        )
    with home.lock:
        home.check_ledger()
        home.record(KeyEntry())
    home.labelling_key.save(out, private=True)
