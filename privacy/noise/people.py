"""Knowing the people who were counted again, so that each is charged wherever they are read."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from inpp.privacy.ledger.entries import KnownBy
from inpp.privacy.noise.lookup import count_keys, find, is_among, words_of
from inpp.storage.arrays import pack_arrays, unpack_arrays
from inpp.storage.formats import Format
from inpp.tables import Records, Schema
from inpp.tables.sets import rank_among_equals, row_bytes, slices_of

FORMAT = Format()
KEY_PURPOSE = "counted people"

_DIGEST = 16
_KEY = np.dtype(f"V{_DIGEST}")
_ROWS_AT_ONCE = 20_000
_MOVED_BY_CHANCE = 4  # a new person's row may happen to equal that of one who was deleted


def known_by(records: Records) -> KnownBy:
    if records.people is not None:
        return "person"
    return "content" if records.ids is None else "id"


def keys_of_names(names: np.ndarray, secret: bytes) -> np.ndarray:
    """Hash each row's person, which is bytes, or its id, which is text."""
    if names.dtype == object:
        return _digests(len(names), lambda rows: map(str.encode, names[rows]), secret)
    return _digests(len(names), lambda rows: names[rows].tolist(), secret)


@dataclass(frozen=True, eq=False, repr=False)
class PeopleKeys:
    """Keyed hashes for each row: of whose it is, and of what it holds.

    A row without a person or an id is known by its content, and by its place among equal rows.
    """

    people: np.ndarray
    contents: np.ndarray

    @classmethod
    def of(cls, records: Records, schema: Schema, secret: bytes) -> Self:
        contents = _digests(len(records), partial(_contents, records, schema), secret)
        if (names := records.ids if records.people is None else records.people) is not None:
            return cls(keys_of_names(names, secret), contents)
        halves = contents.view(np.uint64).reshape(-1, 2)
        ranks = rank_among_equals(halves[:, 0]).view(np.uint64)
        if not ranks.any():
            return cls(contents, contents)
        halves = halves.copy()
        halves[:, 1] += ranks
        return cls(halves.view(_KEY).ravel(), contents)

    @classmethod
    def concatenate(cls, parts: Sequence["PeopleKeys"]) -> Self:
        if len(parts) == 1:
            return cls(parts[0].people, parts[0].contents)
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
        if rows.dtype == bool and rows.all():
            return self
        return PeopleKeys(self.people[rows], self.contents[rows])

    def count(self) -> int:
        return count_keys(self.people)

    def unchanged_in(self, table: "PeopleKeys") -> np.ndarray:
        """Which rows the table still has, with the same content and the same person."""
        own, theirs = (words_of(keys.people, keys.contents) for keys in (self, table))
        return find(own, theirs) >= 0

    def were_renumbered(self, table: "PeopleKeys") -> bool:
        """Whether rows that these people had are now under other people's ids."""
        if (stays := self.unchanged_in(table)).all():
            return False
        strangers = table.contents[~table.unchanged_in(self)]
        moved = self[~stays]
        moved = moved[is_among(moved.contents, strangers)]
        moved = moved[~is_among(moved.contents, self.contents[stays])]  # a common row is no proof
        return moved.count() > _MOVED_BY_CHANCE


def _contents(records: Records, schema: Schema, rows: slice) -> list[bytes]:
    """Spell some rows: the numbers' lower ends, their upper ends, and a bit for each category."""
    boxes = records.boxes[rows]
    numbers = [boxes.column(slice(at, at + 1)) for _, at in schema.numeric()]
    categories = [boxes.column(at) for _, at in schema.categorical()]
    lows = [column.of_rows(column.lo + 0.0) for column in numbers]
    highs = [column.of_rows(column.hi + 0.0) for column in numbers]
    ticks = [column.of_rows(column.hi > 0) for column in categories]
    bits = np.packbits(np.hstack([*ticks, records.labels.ruled_out[rows]]), axis=1)
    return list(row_bytes(*(end.view(np.uint8) for end in (*lows, *highs)), bits).tolist())


def _digests(count: int, texts_of: Callable[[slice], Iterable[bytes]], secret: bytes) -> np.ndarray:
    keyed, digests = hashlib.blake2b(key=secret, digest_size=_DIGEST), np.empty(count, _KEY)

    def digest(text: bytes) -> bytes:
        own = keyed.copy()
        own.update(text)
        return own.digest()

    for rows in slices_of(count, _ROWS_AT_ONCE):
        digests[rows] = np.frombuffer(b"".join(map(digest, texts_of(rows))), _KEY)
    return digests
