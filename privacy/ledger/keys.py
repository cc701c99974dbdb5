"""Knowing a record again, without keeping it: keyed hashes of its content, id and person."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import compress

import numpy as np

from inpp.storage.arrays import Arrays
from inpp.tables import Records, Schema
from inpp.tables.sets import locate, rank_among_equals, row_bytes

_DIGEST = 16
KEY_TYPE = np.dtype(f"S{_DIGEST + 4}")
_ROWS_AT_ONCE = 50_000
_FIRST_KEYS = ("content", "ids")
_MOVED_BY_CHANCE = 4  # a new person's row may happen to equal that of one who was deleted


@dataclass(frozen=True, eq=False, repr=False)
class RecordKeys:
    """Keys for each record, each of `KEY_TYPE`, and empty where it does not apply.

    `content` is of the parsed row and its occurrence number among equal rows. `ids` is of the id
    column, and `people` of the person column. Where `content` leaves a hidden label out,
    `labelled` is of the row with it.
    """

    content: np.ndarray
    ids: np.ndarray
    people: np.ndarray
    labelled: np.ndarray

    @classmethod
    def of(
        cls,
        records: Records,
        schema: Schema,
        keyed: np.ndarray,
        secret: bytes,
        known: "RecordKeys",
        *,
        hides_labels: bool = False,
    ) -> "RecordKeys":
        """Hash each record. Its content is the label, unless hidden, and the `keyed` features.

        Among equal rows, those of `known` ids and people take the first occurrence numbers.
        """
        ids, people, labelled = np.zeros((3, len(records)), KEY_TYPE)
        for keys, keys_of, spellings, former, recorded in (
            (ids, _id_keys, records.ids, records.former_ids, known.ids),
            (people, _person_keys, records.people, records.former_people, known.people),
        ):
            if spellings is not None:
                keys[:] = keys_of(spellings, secret)
            if former is not None and len(recorded):  # a record keeps the key that it left under
                rows = np.flatnonzero((former != spellings) & ~_shared(keys, recorded))
                earlier = keys_of(former[rows], secret).astype(KEY_TYPE)
                keys[rows] = np.where(_shared(earlier, recorded), earlier, keys[rows])
        digests = _digests(_contents(records, schema, keyed), secret)
        if hides_labels:
            labelled[:] = digests
            digests = _digests(_contents(records.without_labels(), schema, keyed), secret)
        order = np.argsort(~(_shared(ids, known.ids) | _shared(people, known.people)), stable=True)
        occurrence = np.empty(len(records), ">u4")
        occurrence[order] = rank_among_equals(digests[order])
        content = _from_bytes(np.hstack([_as_bytes(digests), _as_bytes(occurrence)]))
        return cls(content, ids, people, labelled)

    @classmethod
    def concatenate(cls, parts: Iterable["RecordKeys"]) -> "RecordKeys":
        parts, nothing = list(parts), np.empty(0, KEY_TYPE)
        return cls(
            *(np.concatenate([nothing, *(getattr(p, f.name) for p in parts)]) for f in fields(cls))
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, part: str) -> "RecordKeys":
        absent = np.zeros_like(arrays[f"{part}.content"])
        return cls(*(_from_bytes(arrays.get(f"{part}.{f.name}", absent)) for f in fields(cls)))

    def to_arrays(self, part: str) -> Arrays:
        arrays = {f.name: _as_bytes(getattr(self, f.name)) for f in fields(self)}
        return {f"{part}.{name}": a for name, a in arrays.items() if name in _FIRST_KEYS or a.any()}

    def __len__(self) -> int:
        return len(self.content)

    def __getitem__(self, rows: np.ndarray) -> "RecordKeys":
        return RecordKeys(*(getattr(self, f.name)[rows] for f in fields(self)))

    @property
    def rows(self) -> np.ndarray:
        """`content` without the occurrence number."""
        return self.content.astype(f"S{_DIGEST}")

    @property
    def has_people(self) -> bool:
        return bool((self.people != b"").any())

    @property
    def persons(self) -> np.ndarray:
        """A row whose person is not known counts as one of its own."""
        return np.where(self.people != b"", self.people, self.content)

    def whole_people(self, rows: np.ndarray) -> np.ndarray:
        """A mask of rows, widened to all the rows of their people."""
        return rows | _shared(self.people, self.people[rows])

    def among(self, others: "RecordKeys") -> np.ndarray:
        """The rows of the people that `others` has too, by person, by id or by content.

        Content counts even with ids, so that renumbering a file cannot release its rows again.
        """
        found = _shared(self.content, others.content) | _shared(self.ids, others.ids)
        return self.whole_people(found | _shared(self.people, others.people))

    def named_in(self, others: "RecordKeys") -> np.ndarray:
        """Which records `others` has too, each by the surest key that it has."""
        by_id = np.where(
            self.ids != b"", _shared(self.ids, others.ids), np.isin(self.rows, others.rows)
        )
        return np.where(self.people != b"", _shared(self.people, others.people), by_id)

    def rows_in(self, table: "RecordKeys") -> np.ndarray:
        """Each record's row in `table`, or -1. No row is given twice.

        It is sought by id, then among the rows of its person, and then by content alone.
        """
        rows, searches = np.full(len(self), -1), []
        if not table.were_renumbered(self):
            searches.append(np.where(self.ids != b"", locate(self.ids, table.ids), -1))
        if self.has_people:
            searches.append(locate(self._visits(), table._visits()))
        for found in (*searches, locate(self.content, table.content)):
            rows = np.where((rows < 0) & ~np.isin(found, rows), found, rows)
        return rows

    def were_renumbered(self, earlier: "RecordKeys") -> bool:
        """Whether an earlier record's id is now on a row that was another's."""

        def pairs(keys: RecordKeys) -> np.ndarray:
            return row_bytes(_as_bytes(keys.rows), _as_bytes(keys.ids))

        if not (has_known_id := _shared(self.ids, earlier.ids)).any():
            return False
        suspects = self[has_known_id & np.isin(self.rows, earlier.rows)]
        return not np.isin(pairs(suspects), pairs(earlier)).all()

    def keeps_ids(self, earlier: "RecordKeys") -> bool:
        """Whether this table's ids still name the records that they named."""
        return bool(_shared(self.ids, earlier.ids).any()) and not self.were_renumbered(earlier)

    def keeps_people(self, earlier: "RecordKeys") -> bool:
        """Whether its people's ids still name them. Some systems renumber in each export."""
        if not _shared(self.people, earlier.people).any():
            return False
        then, now = earlier._visits(), self._visits()
        lost = (earlier.people != b"") & ~np.isin(then, now)
        strangers = self.rows[~np.isin(now, then)]
        moved = lost & np.isin(earlier.rows, strangers)
        moved &= ~np.isin(earlier.rows, earlier.rows[~lost])  # a common row proves nothing
        return len(np.unique(earlier.people[moved])) <= _MOVED_BY_CHANCE

    def digest(self) -> str:
        """Names this set of records, in whatever order."""
        order = np.argsort(self.content)
        digest = hashlib.sha256(self.content[order].tobytes() + self.ids[order].tobytes())
        if self.has_people:
            digest.update(np.sort(self._visits()).tobytes())
        return digest.hexdigest()

    def _visits(self) -> np.ndarray:
        """Key each row by content and person, so that another's equal row does not move it."""
        pairs = np.hstack([_as_bytes(self.rows), _as_bytes(self.people)])
        occurrence = rank_among_equals(row_bytes(pairs)).astype(">u4")
        return row_bytes(pairs, _as_bytes(occurrence))


def _id_keys(ids: np.ndarray, secret: bytes) -> np.ndarray:
    return _digests((b"id " + text.encode() for text in ids), secret)


def _person_keys(people: np.ndarray, secret: bytes) -> np.ndarray:
    names, person = np.unique(people, return_inverse=True)
    return _digests((b"person " + name for name in names.tolist()), secret)[person]


def _shared(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which keys are among `others`. An empty one never is."""
    others = others[others != b""]
    if not len(keys) or not len(others):  # numpy would sort the other all the same
        return np.zeros(len(keys), bool)
    return np.isin(keys, others)


def _as_bytes(keys: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), keys.itemsize)


def _from_bytes(table: np.ndarray) -> np.ndarray:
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
