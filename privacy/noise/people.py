"""Knowing the people who were counted again, so that each is charged wherever they are read."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.privacy.ledger.entries import KnownBy
from inpp.storage.arrays import pack_arrays, unpack_arrays
from inpp.storage.formats import Format
from inpp.tables import Records, Schema
from inpp.tables.sets import rank_among_equals, row_bytes

FORMAT = Format()
KEY_PURPOSE = "counted people"

_DIGEST = 16
_KEY = np.dtype(f"V{_DIGEST}")
_ROWS_AT_ONCE = 50_000
_MOVED_BY_CHANCE = 4  # a new person's row may happen to equal that of one who was deleted


def known_by(records: Records) -> KnownBy:
    if records.people is not None:
        return "person"
    return "content" if records.ids is None else "id"


def keys_of_names(names: np.ndarray, secret: bytes) -> np.ndarray:
    """Hash each row's person, which is bytes, or its id, which is text."""
    if names.dtype == object:
        return _digests((text.encode() for text in names), secret)
    distinct, which = np.unique(names, return_inverse=True)
    return _digests(distinct.tolist(), secret)[which]


@dataclass(frozen=True, eq=False, repr=False)
class PeopleKeys:
    """Keyed hashes for each row: of whose it is, and of what it holds.

    A row without a person or an id is known by its content, and by its place among equal rows.
    """

    people: np.ndarray
    contents: np.ndarray

    @classmethod
    def of(cls, records: Records, schema: Schema, secret: bytes) -> Self:
        contents = _digests(_contents(records, schema), secret)
        if (names := records.ids if records.people is None else records.people) is not None:
            return cls(keys_of_names(names, secret), contents)
        halves = contents.view(np.uint64).reshape(-1, 2).copy()
        halves[:, 1] += rank_among_equals(halves[:, 0]).astype(np.uint64)
        return cls(halves.view(_KEY).ravel(), contents)

    @classmethod
    def concatenate(cls, parts: Sequence["PeopleKeys"]) -> Self:
        nothing = np.empty(0, _KEY)
        people = np.concatenate([nothing, *(part.people for part in parts)])
        return cls(people, np.concatenate([nothing, *(part.contents for part in parts)]))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays, header = unpack_arrays(content, "A batch of the ledger")
        arrays = FORMAT.upgrade(header | {"arrays": arrays}, "A batch of the ledger")["arrays"]
        return cls(arrays["people"].view(_KEY), arrays["contents"].view(_KEY))

    def to_bytes(self) -> bytes:
        arrays = {"people": self.people.view(np.uint8), "contents": self.contents.view(np.uint8)}
        return pack_arrays(arrays, {"format": FORMAT.version})

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: np.ndarray) -> "PeopleKeys":
        return PeopleKeys(self.people[rows], self.contents[rows])

    def count(self) -> int:
        return len(np.unique(self.people))

    def unchanged_in(self, table: "PeopleKeys") -> np.ndarray:
        """Which rows the table still has, with the same content and the same person."""
        return np.isin(self._pairs(), table._pairs())

    def were_renumbered(self, table: "PeopleKeys") -> bool:
        """Whether rows that these people had are now under other people's ids."""
        stays = self.unchanged_in(table)
        strangers = table.contents[~table.unchanged_in(self)]
        moved = ~stays & np.isin(self.contents, strangers)
        moved &= ~np.isin(self.contents, self.contents[stays])  # a common row proves nothing
        return self[moved].count() > _MOVED_BY_CHANCE

    def _pairs(self) -> np.ndarray:
        parts = (keys.view(np.uint64).reshape(-1, 2) for keys in (self.people, self.contents))
        return row_bytes(*parts)


def _contents(records: Records, schema: Schema) -> Iterable[bytes]:
    is_numeric = np.zeros(schema.features, bool)
    is_numeric[[at for _, at in schema.numeric()]] = True
    for start in range(0, len(records), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        lo, hi = records.boxes.lo[rows], records.boxes.hi[rows]
        ends = np.ascontiguousarray(np.hstack([lo[:, is_numeric], hi[:, is_numeric]]) + 0.0)
        ticks = np.hstack([hi[:, ~is_numeric] > 0, records.labels.ruled_out[rows]])
        yield from row_bytes(ends.view(np.uint8), np.packbits(ticks, axis=1)).tolist()


def _digests(texts: Iterable[bytes], secret: bytes) -> np.ndarray:
    keyed = hashlib.blake2b(key=secret, digest_size=_DIGEST)

    def digest(text: bytes) -> bytes:
        (own := keyed.copy()).update(text)
        return own.digest()

    return np.frombuffer(b"".join(map(digest, texts)), _KEY)
