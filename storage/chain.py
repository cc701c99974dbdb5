"""A signed hash chain, as in an owner's ledger and the computation party's audit log."""

import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from inpp.storage.values import canonical_json


def link(previous: str, *fields: str | int) -> str:
    """Compute an entry's hash. It covers that of the entry before, which for the first is empty."""
    return hashlib.sha256(canonical_json([previous, *fields])).hexdigest()


def sign(key: Ed25519PrivateKey, digest: str) -> str:
    return key.sign(digest.encode()).hex()


def is_signed(key: Ed25519PublicKey, digest: str, signature: str) -> bool:
    try:
        key.verify(bytes.fromhex(signature), digest.encode())
    except (InvalidSignature, ValueError):
        return False
    return True
