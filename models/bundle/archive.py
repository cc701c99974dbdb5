"""A model as a signed file, with its schema and card. It holds no pickle and no code.

The file is a ZIP archive, whose entries docs/reference/formats.md lists. The archive's comment
holds an Ed25519 key and its signature of every byte before the comment, so a bundle is verified
before any of it is parsed.
"""

import hashlib
import io
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from inpp.models.bundle.card import Card
from inpp.models.ensemble import Ensemble
from inpp.storage.arrays import pack_arrays, unpack_arrays
from inpp.storage.errors import InputError
from inpp.storage.files import read_bytes
from inpp.storage.formats import Format, check_format, unchanged
from inpp.tables import Boxes, Schema

FORMAT = Format(unchanged)  # 2 has kinds of model that 1 lacks

_WHOLE_CARD = "whole-card.json"
_POPULATION = "population.safetensors"
_HESSIAN = "hessian.safetensors"
_MARK = b"inpp-bundle-ed25519 "
_SEAL_BYTES = len(_MARK) + 2 * (32 + 64)
_MOST_UNPACKED_BYTES = 4 << 30


@dataclass(frozen=True, eq=False)
class Bundle:
    """`signer` is the public key, in hex, under which the bundle was verified.

    A model of tallies has the `population` that its boxes were drawn from, packed.
    A regression has its `hessian` only when it is sent to its own sites for validation.
    """

    model: Ensemble
    card: Card
    signer: str | None = None
    population: bytes | None = None
    hessian: bytes | None = None

    @property
    def schema(self) -> Schema:
        return self.model.space.schema

    @property
    def contains_boxes(self) -> bool:
        """Whether it has an SVM, whose support vectors are training rows that were not made up."""
        is_made_up = self.card.fit.drawn_boxes and not self.card.personalised_by
        return not is_made_up and any(m.predictor.kind == "svm" for m in self.model.members)

    def predict_proba(self, boxes: Boxes) -> np.ndarray:
        """Give probabilities, (rows, classes), in the order of `schema.classes`."""
        if boxes.features != self.schema.features:
            raise InputError(
                f"The rows have {boxes.features} features, and the model takes "
                f"{self.schema.features}. Read them with the model's schema."
            )
        # The arrays of a file that inpp did not make may point anywhere, and hold anything.
        with suppress(IndexError), np.errstate(all="ignore"):
            shares = self.model.predict_proba(boxes)
            if shares.shape == (len(boxes), len(self.schema.classes)) and np.isfinite(shares).all():
                return shares
        raise InputError("The model is signed, but is not a model that inpp made. Fetch it again.")

    def seal(self, key: Ed25519PrivateKey) -> bytes:
        arrays, description = self.model.to_parts()
        entries: dict[str, str | bytes] = {
            "schema.toml": self.schema.to_toml(),
            "card.json": self.card.model_dump_json(indent=1),
            "model.safetensors": pack_arrays(arrays, description | {"format": FORMAT.version}),
            "format": str(FORMAT.version),
        }
        if self.population:
            entries[_POPULATION] = self.population
        if self.hessian:
            entries[_HESSIAN] = self.hessian
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for name, content in entries.items():
                # A bare ZipInfo holds no time, so one model always seals to the same bytes.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
            archive.comment = bytes(_SEAL_BYTES)
        body = out.getvalue()[:-_SEAL_BYTES]
        return body + _seal(key.public_key(), key.sign(_statement(body)))

    @classmethod
    def load(cls, path: Path | str, signer: str | None = None) -> Self:
        """Read a file, and `open` it."""
        return cls.open(read_bytes(Path(path), "the model"), signer, source=str(path))

    @classmethod
    def open(cls, content: bytes, signer: str | None = None, *, source: str = "The model") -> Self:
        """Verify and parse. Without `signer`, the bundle is known whole but not who made it."""
        found = signer_of(content, source)
        if signer is not None and found != signer.lower():
            raise InputError(
                f"{source} is signed by {found[:16]}…, not by the expected key {signer[:16]}…. "
                "Fetch it again from the study's computation party."
            )
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MOST_UNPACKED_BYTES:
                    raise ValueError("too large")
                check_format(_version(archive), FORMAT.version, source)
                arrays, header = unpack_arrays(archive.read("model.safetensors"), source)
                description = FORMAT.upgrade(header | {"arrays": arrays}, source)
                schema = Schema.from_toml(archive.read("schema.toml"), f"in {source}")
                card = _read_card(archive)
                population, hessian = (
                    archive.read(name) if name in archive.namelist() else None
                    for name in (_POPULATION, _HESSIAN)
                )
            model = Ensemble.from_parts(schema, description.pop("arrays"), description)
            bundle = cls(model, card, found, population, hessian)
            for rows in (1, 3):  # an array of the wrong shape may happen to fit one of these
                bundle.predict_proba(schema.domain()[np.zeros(rows, int)])
        except (InputError, ImportError):
            raise
        except Exception:  # zipfile alone raises a dozen kinds, and any signer may have made this
            raise InputError(f"{source} is signed, but is not a model that inpp made.") from None
        return bundle


def _version(archive: zipfile.ZipFile) -> int:
    return int(archive.read("format")) if "format" in archive.namelist() else 1


def _read_card(archive: zipfile.ZipFile) -> Card:
    """Read the card, skipping a later inpp's fields. Format 1 may hold a short and a whole one."""
    name = _WHOLE_CARD if _WHOLE_CARD in archive.namelist() else "card.json"
    return Card.model_validate_json(archive.read(name), extra="ignore")


def _statement(body: bytes) -> bytes:
    return _MARK + hashlib.sha256(body).digest()


def _seal(key: Ed25519PublicKey, signature: bytes) -> bytes:
    return _MARK + (key.public_bytes_raw() + signature).hex().encode()


def signer_of(content: bytes, source: str = "The model") -> str:
    """Give the key that signed these very bytes, without the cost of opening them."""
    body, seal = content[:-_SEAL_BYTES], content[-_SEAL_BYTES:]
    try:
        raw = bytes.fromhex(seal[len(_MARK) :].decode())
        key = Ed25519PublicKey.from_public_bytes(raw[:32])
        key.verify(raw[32:], _statement(body))
        if seal == _seal(key, raw[32:]):
            return raw[:32].hex()
    except (ValueError, InvalidSignature):
        pass
    raise InputError(
        f"{source} has no valid signature: it was altered or cut off, or it is not an inpp model. "
        "Fetch it again."
    )
