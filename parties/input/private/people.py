"""The rows that a private question may read, and the batches of people who pay for it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inpp.parties.input.home import OwnerHome
from inpp.privacy.ledger.entries import ErasureEntry, KnownBy, PeopleEntry
from inpp.privacy.noise.people import PeopleKeys, known_by
from inpp.storage.errors import InputError
from inpp.tables import Records, Schema
from inpp.tables.reading import bind
from inpp.tables.sets import locate

NEVER_COUNTED, ERASED = -1, -2


@dataclass(frozen=True, eq=False)
class Counted:
    """Rows to read, and the `batches` to charge: all that were asked for, with rows or without.

    `newcomers` are those of the people whom the first charge makes into the last of the `batches`.
    """

    records: Records
    keys: np.ndarray
    batches: tuple[int, ...]
    newcomers: "Newcomers | None" = None

    @cached_property
    def person(self) -> np.ndarray:
        return self.records.person_numbers()

    @property
    def weights(self) -> np.ndarray:
        """Each person's rows weigh 1 together."""
        return 1 / np.bincount(self.person)[self.person]

    def digest(self) -> str:
        """Names the people and their rows, in whatever order. It stays at home."""
        words = self.keys.view(np.uint64).reshape(-1, 2)
        return words.sum(axis=0).tobytes().hex()


@dataclass(frozen=True, eq=False)
class Newcomers:
    """People of no batch. Those who `may_be_known` start with the most that anyone has spent."""

    keys: PeopleKeys
    known_by: KnownBy
    schema_hash: str
    may_be_known: bool
    replaces: bool


@dataclass(frozen=True, eq=False)
class Population:
    """The table against the ledger's batches. `never_release` columns are blank in `records`.

    `recorded` has the rows of the `batches` in use, which start at row `offset` of all that the
    ledger has. No batch is in use once the table's people can no longer be found in them.
    """

    records: Records
    keys: PeopleKeys
    schema: Schema
    hidden: tuple[str, ...]
    recorded: PeopleKeys
    recorded_batch: np.ndarray
    is_erased: np.ndarray
    batches: range
    offset: int
    same_schema: np.ndarray

    @cached_property
    def batch(self) -> np.ndarray:
        """Each row's, which depends on that row's person alone."""
        fate = np.where(self.is_erased, ERASED, self.recorded_batch)
        return np.append(fate, NEVER_COUNTED)[locate(self.keys.people, self.recorded.people)]

    @cached_property
    def gone(self) -> np.ndarray:
        """Of the recorded rows that are not erased, those whose person the table lacks."""
        return ~self.is_erased & ~np.isin(self.recorded.people, self.keys.people)

    @cached_property
    def edited(self) -> np.ndarray:
        """The same, for people of whom a row differs. A further row is no edit."""
        differs = self.same_schema & ~self.recorded.unchanged_in(self.keys)
        people = np.isin(self.recorded.people, self.recorded.people[differs])
        return people & ~self.gone & ~self.is_erased

    @property
    def nouns(self) -> tuple[str, str]:
        return ("row", "rows") if self.records.people is None else ("person", "people")

    @property
    def batches_left(self) -> list[int]:
        """Those in which someone has not been erased."""
        return np.unique(self.recorded_batch[~self.is_erased]).tolist()

    @property
    def uncounted(self) -> int:
        return self.keys[self.batch == NEVER_COUNTED].count()

    def counted(
        self, batches: Collection[int] | None = None, *, newcomers: bool = False
    ) -> Counted:
        """Of some batches or all, and the `newcomers`. Without any batch, everyone is one."""
        chosen = tuple(self.batches if batches is None else sorted(batches))
        rows, new = np.isin(self.batch, chosen), None
        if newcomers or not self.batches:
            is_new, kind = self.batch == NEVER_COUNTED, known_by(self.records)
            is_missing = ~np.isin(self.recorded.people, self.keys.people)
            # Without ids an edited row looks like a new one. With them, so does a renumbered one.
            moved = np.isin(self.recorded.contents[is_missing], self.keys.contents[is_new])
            doubtful = is_missing.any() if kind == "content" else moved.any() or is_missing.all()
            new = Newcomers(
                self.keys[is_new], kind, self.schema.hash, bool(doubtful), not self.batches
            )
            rows, chosen = rows | is_new, (*chosen, self.batches.stop)
        records = self.records if rows.all() else self.records[rows]
        return Counted(records, self.keys.people[rows], chosen, new)


def read_counted(
    home: OwnerHome, schema: Schema, batches: Collection[int] | None = None
) -> Counted:
    """Everyone who is in a batch. Later arrivals wait until the steward makes one of them."""
    return read_population(home, schema).counted(batches)


def read_population(home: OwnerHome, schema: Schema, *, anew: bool = False) -> Population:
    """Each row is read without regard to any other. With `anew`, changed ids end the batches."""
    home.check_ledger()
    source, policy = home.source, home.policy
    table = home.read_table(schema, row_by_row=True)
    records = bind(table, schema, source.reading, keep_unlabelled=policy.keeps_unlabelled)
    safeguards = home.safeguards(policy, schema, table.names)
    keys = PeopleKeys.of(records, schema, home.ledger.derive("counted people"))
    records = replace(records, boxes=safeguards.hide(records.boxes, schema))

    entries = home.ledger.entries(PeopleEntry)
    first = max((number for number, entry in enumerate(entries) if entry.replaces), default=0)
    if entries and not entries[first].can_find(known_by(records), schema.hash):
        first = len(entries)
    recorded = PeopleKeys.concatenate(
        [PeopleKeys.from_bytes(home.ledger.attachment(entry)) for entry in entries[first:]]
    )
    if len(recorded) and known_by(records) != "content" and recorded.were_renumbered(keys):
        if not anew:
            raise InputError(
                "People who were counted now have other ids, so they could be charged twice "
                "unnoticed. Export the table with its earlier ids, or run `inpp input approve` to "
                "count everyone anew, starting from what has been spent."
            )
        first, recorded = len(entries), PeopleKeys.concatenate([])

    offset, in_use = sum(entry.rows for entry in entries[:first]), entries[first:]
    erased = [row for entry in home.ledger.entries(ErasureEntry) for row in entry.counted_rows]
    batch = np.repeat(np.arange(len(in_use)), [entry.rows for entry in in_use])
    return Population(
        records,
        keys,
        schema,
        safeguards.never_release,
        recorded,
        first + batch,
        np.isin(offset + np.arange(len(recorded)), erased),
        range(first, len(entries)),
        offset,
        np.array([entry.schema_hash == schema.hash for entry in in_use], bool)[batch],
    )
