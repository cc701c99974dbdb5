"""Knowing a record again, without keeping it: keyed hashes of its content and its id."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from inpp.tables import Records, Schema
from inpp.tables.sets import locate, rank_among_equals, row_bytes

_DIGEST = 16
KEY_TYPE = np.dtype(f"S{_DIGEST + 4}")
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class RecordKeys:
    """Two keys for each record, each of `KEY_TYPE`.

    `content` is of the parsed row and its occurrence number among equal rows. `ids` is of the id
    column, and empty if there is none.
    """

    content: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(
        cls,
        records: Records,
        schema: Schema,
        keyed: np.ndarray,
        secret: bytes,
        known_ids: np.ndarray,
    ) -> "RecordKeys":
        """Content is the label and the `keyed` features.

        Among equal rows, those with `known_ids` take the first occurrence numbers.
        """
        ids = np.zeros(len(records), KEY_TYPE)
        if records.ids is not None:
            ids = _digests((b"id " + text.encode() for text in records.ids), secret).astype(
                KEY_TYPE
            )
        digests = _digests(_contents(records, schema, keyed), secret)
        order = np.argsort(~np.isin(ids, known_ids), kind="stable")
        occurrence = np.empty(len(records), ">u4")
        occurrence[order] = rank_among_equals(digests[order])
        content = np.hstack([as_bytes(digests), as_bytes(occurrence)])
        return cls(from_bytes(content), ids)

    @classmethod
    def concatenate(cls, parts: Iterable["RecordKeys"]) -> "RecordKeys":
        parts = [cls(np.empty(0, KEY_TYPE), np.empty(0, KEY_TYPE)), *parts]
        return cls(
            np.concatenate([p.content for p in parts]), np.concatenate([p.ids for p in parts])
        )

    def __len__(self) -> int:
        return len(self.content)

    def __getitem__(self, rows: np.ndarray) -> "RecordKeys":
        return RecordKeys(self.content[rows], self.ids[rows])

    @property
    def given_ids(self) -> np.ndarray:
        return self.ids[self.ids != b""]

    def among(self, others: "RecordKeys") -> np.ndarray:
        """Which records `others` has too, by id or by content.

        Content counts even with ids, so that renumbering a file cannot release its rows again.
        """
        if not len(self) or not len(others):  # numpy would sort the other all the same
            return np.zeros(len(self), bool)
        return np.isin(self.ids, others.given_ids) | np.isin(self.content, others.content)

    def rows_in(self, table: "RecordKeys") -> np.ndarray:
        """Each record's row in `table`, by id or else by content, or -1. No row is given twice."""
        rows = np.full(len(self), -1)
        if not table.were_renumbered(self):
            rows = np.where(self.ids != b"", locate(self.ids, table.ids), -1)
        by_content = locate(self.content, table.content)
        return np.where((rows < 0) & ~np.isin(by_content, rows), by_content, rows)

    def were_renumbered(self, earlier: "RecordKeys") -> bool:
        """Whether an earlier record's id is now on a row that was another's."""

        def rows(keys: RecordKeys) -> np.ndarray:
            return keys.content.astype(f"S{_DIGEST}")  # without the occurrence number

        def pairs(keys: RecordKeys) -> np.ndarray:
            return row_bytes(as_bytes(rows(keys)), as_bytes(keys.ids))

        suspects = self[np.isin(self.ids, earlier.given_ids) & np.isin(rows(self), rows(earlier))]
        return not np.isin(pairs(suspects), pairs(earlier)).all()

    def digest(self) -> str:
        """Names this set of records, in whatever order."""
        order = np.argsort(self.content)
        return hashlib.sha256(self.content[order].tobytes() + self.ids[order].tobytes()).hexdigest()


def as_bytes(keys: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), keys.itemsize)


def from_bytes(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(table).view(KEY_TYPE).ravel()


def _contents(records: Records, schema: Schema, keyed: np.ndarray) -> Iterable[bytes]:
    names = [name.encode() for name in schema.classes]
    for start in range(0, len(records), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cells = row_bytes(records.boxes.lo[rows, keyed], records.boxes.hi[rows, keyed]).tolist()
        labels = records.labels[rows]
        for row, code, ruled_out in zip(
            cells, labels.codes.tolist(), labels.ruled_out, strict=True
        ):
            if code >= 0:
                yield row + names[code]
            else:
                yield row + b"\0" + b"\0".join(sorted(compress(names, ruled_out)))


def _digests(texts: Iterable[bytes], secret: bytes) -> np.ndarray:
    hashed = (hashlib.blake2b(text, key=secret, digest_size=_DIGEST).digest() for text in texts)
    return np.frombuffer(b"".join(hashed), f"S{_DIGEST}")
