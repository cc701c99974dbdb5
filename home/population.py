"""The rows that a private question may read, and the batches of people who pay for it.

Which batches there are, and what each has spent, follows from the ledger and the steward's word
alone. Rows decide only who is in them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from inpp.home.absent_rows import ERASED, read_unlabelled, with_each_class
from inpp.home.misfits import leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import (
    ChargeEntry,
    ErasureEntry,
    KnownBy,
    PeopleEntry,
    TalliesEntry,
)
from inpp.privacy.noise.lookup import find, is_among, words_of
from inpp.privacy.noise.people import KEY_PURPOSE, PeopleKeys, known_by
from inpp.storage.errors import InputError
from inpp.tables import Records, Schema
from inpp.tables.reading import RawTable, bind
from inpp.tables.records import Misfit

NEVER_COUNTED = -1

_CANNOT_FIND = (
    "The people who were counted cannot be found in the table, since their ids, the person column "
    "or the schema changed. Read it as before, or run `inpp input approve --recount`."
)


class Adding(Enum):
    """Whom a new batch holds. It is made even if that is nobody."""

    # Everyone in the table, in place of the earlier batches.
    EVERYONE = auto()
    # The people of no batch. They may be known people under new ids.
    UNCOUNTED = auto()
    # The same, whom the steward attests to be new. Only they start with a budget of their own.
    NEW_PEOPLE = auto()


@dataclass(frozen=True, eq=False)
class NewBatch:
    keys: PeopleKeys
    known_by: KnownBy
    schema_hash: str
    adding: Adding


@dataclass(frozen=True, eq=False)
class Counted:
    """Rows to read, and the `batches` to charge: all that were asked for, with rows or without.

    The first charge makes the `new` batch into the last of those. Any `misfits` stop it.
    """

    records: Records
    keys: np.ndarray
    batches: tuple[int, ...]
    misfits: list[Misfit]
    new: NewBatch | None = None

    def digest(self) -> str:
        """Name the people, in whatever order. It stays at home."""
        words = self.keys.view(np.uint64).reshape(-1, 2)
        return words.sum(axis=0).tobytes().hex()


@dataclass(frozen=True, eq=False)
class Population:
    """The table against the ledger's batches. `never_release` columns are blank in `records`.

    `recorded` has the rows of the `batches` in use, which start at row `offset` of all that the
    ledger has. No batch is in use once the table's people can no longer be found in them.
    `is_present` marks the recorded rows whose person is still in the table, with a label or not.
    Unless the batches `can_grow`, another study has counted the table in its own.
    """

    records: Records
    keys: PeopleKeys
    schema: Schema
    hidden: tuple[str, ...]
    misfits: list[Misfit]
    recorded: PeopleKeys
    recorded_batch: np.ndarray
    is_erased: np.ndarray
    is_present: np.ndarray
    batches: range
    next_batch: int
    can_grow: bool
    offset: int
    same_schema: np.ndarray

    @cached_property
    def batch(self) -> np.ndarray:
        """Each row's, which depends on that row's person alone."""
        found = find(words_of(self.keys.people), words_of(self.recorded[~self.is_erased].people))
        return np.append(self.recorded_batch[~self.is_erased], np.int32(NEVER_COUNTED))[found]

    @property
    def gone(self) -> np.ndarray:
        """Of the recorded rows that are not erased, those whose person the table lacks."""
        return ~self.is_erased & ~self.is_present

    @cached_property
    def edited(self) -> np.ndarray:
        """The same, for people of whom a row differs. A further row is no edit."""
        differs = self.same_schema & ~self.recorded.unchanged_in(self.keys)
        people = is_among(self.recorded.people, self.recorded.people[differs])
        return people & self.is_present & ~self.is_erased

    @cached_property
    def were_renumbered(self) -> bool:
        has_ids = known_by(self.records) != "content"
        return has_ids and bool(self.batches) and self.recorded.were_renumbered(self.keys)

    @property
    def nouns(self) -> tuple[str, str]:
        return ("row", "rows") if self.records.people is None else ("person", "people")

    @property
    def uncounted(self) -> int:
        return self.keys[self.batch == NEVER_COUNTED].count()

    def of_batches(self, batches: Collection[int]) -> Counted:
        """Give the people of some batches that are in use."""
        if self.were_renumbered or self._lacks_batches or not {*batches} <= {*self.batches}:
            raise InputError(_CANNOT_FIND)
        return self._counted(np.isin(self.batch, [*batches]), sorted(batches))

    def of_all(self) -> Counted:
        """Give the people of every batch in use, or else everyone as a new one."""
        return (
            self.adding(Adding.EVERYONE) if self._lacks_batches else self.of_batches(self.batches)
        )

    def adding(self, adding: Adding, batches: Collection[int] = ()) -> Counted:
        """Give the people of a new batch, and of some that are in use.

        Without ids, one row can move another between two batches, so there is only ever one.
        """
        kind = known_by(self.records)
        if adding == Adding.NEW_PEOPLE and kind == "content":
            raise InputError(
                "Without --person-column or --id-column, new people cannot be told from those who "
                "were counted. Use --recount, which counts everyone again."
            )
        if adding == Adding.NEW_PEOPLE and not self.can_grow:
            raise InputError(
                "Another study of this home may have counted these people, so they cannot start "
                "on a budget of their own. Use --recount, which counts everyone again.",
                code="counted-elsewhere",
            )
        may_add = kind != "content" and self.batches and self.can_grow
        if adding == Adding.UNCOUNTED and not may_add:
            adding = Adding.EVERYONE
        is_new = self.batch == NEVER_COUNTED
        if adding == Adding.EVERYONE:
            is_new, batches = np.ones_like(is_new), ()
        elif self.were_renumbered or not self.batches:
            raise InputError(_CANNOT_FIND)
        new = NewBatch(self.keys[is_new], kind, self.schema.hash, adding)
        rows = is_new | np.isin(self.batch, [*batches])
        return replace(self._counted(rows, [*sorted(batches), self.next_batch]), new=new)

    @property
    def _lacks_batches(self) -> bool:
        return not self.batches or (known_by(self.records) == "content" and len(self.batches) > 1)

    def _counted(self, rows: np.ndarray, batches: Collection[int]) -> Counted:
        records = self.records if rows.all() else self.records[rows]
        return Counted(records, self.keys[rows].people, tuple(batches), self.misfits)


def batches_in_use(home: OwnerHome, schema: Schema) -> range:
    """Give the batches that this study's questions read, which hold each person at most once.

    A study keeps to those that it last made or read, whatever others have counted since. A new one
    takes over the latest of its own schema, so that stored draws can serve it at no cost.
    """
    batches, charges = home.ledger.entries(PeopleEntry), home.ledger.entries(ChargeEntry)
    own = [number for number, batch in enumerate(batches) if batch.recipient == home.recipient]
    draws = [charges[place] for sent in home.sent(TalliesEntry) for place in sent.draws]
    own += [batch for charge in (*home.sent(ChargeEntry), *draws) for batch in charge.batches]
    alike = [number for number, batch in enumerate(batches) if batch.schema_hash == schema.hash]
    if not (own or alike):
        return range(len(batches), len(batches))
    return division_up_to(batches, max(own or alike))


def division_up_to(batches: Sequence[PeopleEntry], last: int) -> range:
    """Give a batch with those before it, back to the last time that everyone was counted."""
    return range(max(n for n in range(last + 1) if batches[n].replaces or not n), last + 1)


def _can_grow(home: OwnerHome, in_use: range) -> bool:
    """Say whether no study reads a batch beyond these, which could hold their newcomers."""
    others = (each for each in home.other_studies() if each.has_heard_of_study)
    elsewhere = {batch for each in others for batch in batches_in_use(each, each.study.schema)}
    return in_use.stop == len(home.ledger.entries(PeopleEntry)) and elsewhere <= {*in_use}


def hidden_columns(home: OwnerHome, schema: Schema) -> tuple[str, ...]:
    """Give the columns that count as gaps, without reading the table."""
    policy, reading = home.policy, home.source.reading
    named = *policy.never_release, *policy.min_width_by_column, *policy.sensitive
    keys = filter(None, (reading.id_column, reading.person_column))
    return home.safeguards(policy, schema, [*named, *keys]).never_release


def read_population(home: OwnerHome, schema: Schema, batches: range | None = None) -> Population:
    """Read the table, each row without regard to any other, against the study's own `batches`."""
    home.check_ledger()
    reading, policy, secret = home.source.reading, home.policy, home.ledger.derive(KEY_PURPOSE)
    table = _without_erased_boxes(home, home.read_table(schema, row_by_row=True))
    records = bind(table, schema, reading, keep_unlabelled=policy.keeps_unlabelled)
    safeguards = home.safeguards(policy, schema, table.names)
    keys = PeopleKeys.of(records, schema, secret)

    entries, batches = home.ledger.entries(PeopleEntry), batches or batches_in_use(home, schema)
    if batches and not entries[batches.start].can_find(known_by(records), schema.hash):
        batches = range(len(entries), len(entries))
    first, in_use = batches.start, entries[batches.start : batches.stop]
    offset = sum(entry.rows for entry in entries[:first])
    recorded = PeopleKeys.concatenate(
        [PeopleKeys.from_bytes(home.ledger.attachment(entry)) for entry in in_use]
    )
    erased = [row for entry in home.ledger.entries(ErasureEntry) for row in entry.counted_rows]
    is_erased = np.isin(np.arange(offset, offset + len(recorded), dtype=np.uint32), erased)
    is_present = is_among(recorded.people, keys.people)
    if not (is_present | is_erased).all():  # some may only have lost their label, or have another
        unlabelled = read_unlabelled(table, records, schema, reading)
        if known_by(records) == "content":
            strangers = records[~is_among(keys.people, recorded.people)]
            others = with_each_class(Records.concatenate([unlabelled, strangers]), schema)
            contents = PeopleKeys.of(others, schema, secret).contents
            is_present |= is_among(recorded.contents, contents)
        else:
            people = PeopleKeys.of(unlabelled, schema, secret).people
            is_present |= is_among(recorded.people, people)

    batch = np.repeat(np.arange(len(in_use), dtype=np.int32), [entry.rows for entry in in_use])
    return Population(
        replace(records, boxes=safeguards.hide(records.boxes, schema)),
        keys,
        schema,
        safeguards.never_release,
        leaving_misfits(records, schema, safeguards.never_release, policy),
        recorded,
        first + batch,
        is_erased,
        is_present,
        batches,
        len(entries),
        _can_grow(home, batches),
        offset,
        np.array([entry.schema_hash == schema.hash for entry in in_use], bool)[batch],
    )


def _without_erased_boxes(home: OwnerHome, table: RawTable) -> RawTable:
    """Leave out the people who were erased from groups, before anyone was counted."""
    if not any(each.rows and not each.counted_rows for each in home.ledger.entries(ErasureEntry)):
        return table
    cohorts = home.cohorts()
    rows = bind(table, cohorts[0].schema, home.source.reading, keep_unlabelled=True)
    matched = home.match(rows, cohorts[0].schema, cohorts)
    return table.leave_out(matched.rows_of(home.standing(cohorts).erased_rows), ERASED)
