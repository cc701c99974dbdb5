"""Drafting one column: whether it is a feature, and of numbers or of categories."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inpp.storage.errors import Problems
from inpp.tables.columns import Column
from inpp.tables.limits import ALWAYS_NAMED, NAMING_SPREAD
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.cells.recoding import GAP
from inpp.tables.reading.columns.measures import read_ranges
from inpp.tables.reading.inference.categories import CategoryDrafter
from inpp.tables.reading.inference.doubts import Doubts
from inpp.tables.reading.inference.kinds import (
    are_codes,
    are_lists,
    has_bare_numbers,
    is_graded,
    is_text,
    shape_of,
)
from inpp.tables.reading.inference.non_features import (
    as_identifier,
    refuse_dates,
    refuse_free_text,
)
from inpp.tables.reading.inference.numbers import NumberDrafter, count_people
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import Texts, shared_labels
from inpp.tables.reading.table import RawTable, places_of
from inpp.tables.spelling import Vocabulary, fold, fold_header, is_gap
from inpp.tables.wording import missing_options, option, value_options

_SAMPLE = 2_000
_MOST_TICKS = 4  # spellings

Places = Sequence[tuple[RawTable, int]]  # each table that has a column, and where


@dataclass(frozen=True, eq=False, repr=False)
class ColumnDrafter:
    """Drafts columns. `people` has each table, with its rows' people if they are known.

    `identifiers` are the columns that seem to say whose a row is.
    """

    people: dict[RawTable, np.ndarray | None]
    problems: dict[RawTable, Problems]
    identifiers: Vocabulary
    options: InferOptions
    notes: list[str]
    doubts: Doubts = field(default_factory=Doubts)

    def draft(self, name: str) -> Column:
        """Draft a column, or raise `LeftOut` if it is no feature."""

        def is_named(names: Sequence[str]) -> bool:
            return fold_header(name) in map(fold_header, names)

        options, places = self.options, places_of(name, self.people)
        first = Texts.gather(
            (*table.distinct(at, first=_SAMPLE), _first(self.people[table])) for table, at in places
        )
        sample = first.without(set(filter(is_gap, first.names)))
        is_scaled = any(table.recoding(at).scale for table, at in places)
        is_wanted = is_scaled or is_named([*options.keep, *options.category])
        if not is_wanted:
            refuse_dates(name, sample.cells(), is_stored=any(at in t.dates for t, at in places))
            if self.identifiers.matches(name):
                raise as_identifier(name)

        parsed = {table: ranges for table in self.people if (ranges := read_ranges(table, name))}
        is_pair, drafter = len(places) < len(parsed), CategoryDrafter(name, options, self.notes)
        may_be_ticks = not is_pair and not is_scaled and self._has_few_spellings(name, sample)
        if may_be_ticks and (ticked := drafter.ticked(self._texts(places))):
            return ticked
        if is_pair or not (
            is_named(options.category)
            or (not is_scaled and self._holds_categories(name, places, sample, parsed))
        ):
            numbers = NumberDrafter(self.people, self.problems, options, self.notes, self.doubts)
            return numbers.draft(name, parsed, is_pair=is_pair, is_wanted=is_wanted)

        texts = self._texts(places)
        kept = {
            fold(own) for t, at in places for own, to in t.recoding(at).values.items() if own == to
        }
        gaps = {text for text in texts.names if is_gap(text) and fold(text) not in kept}
        words = {t: n for t, n in texts.counts().items() if t in gaps - {GAP} and t[:1].isalpha()}
        texts = texts.without(gaps)
        if not is_wanted:
            refuse_free_text(name, texts.counts(), options.k)
        is_ordinal = all(at in table.ordinal for table, at in places)
        column = drafter.named(
            texts.unified(name, options, self.notes), shared_labels(places), is_ordinal=is_ordinal
        )
        by_table = {table.source: table.distinct(at)[0] for table, at in places if len(places) > 1}
        self.doubts.of_spellings(name, column.categories, column.codes, by_table)
        self.doubts.of_gaps(name, Counter(words))
        return column

    def _texts(self, places: Places) -> Texts:
        return Texts.gather((*table.distinct(at), self.people[table]) for table, at in places)

    def _has_few_spellings(self, name: str, sample: Texts) -> bool:
        folded = sample.renamed(fold)
        commonest = {text for text, _ in folded.counts().most_common(_MOST_TICKS)}
        return not self.options.may_show(folded.count_outside(commonest), name, "other")

    def _holds_categories(
        self, name: str, places: Places, sample: Texts, parsed: dict[RawTable, Ranges]
    ) -> bool:
        """Whether it holds categories. Add a note if it could also be read as numbers."""
        options = self.options
        labels = {label for t, at in places for label in t.value_labels.get(at, {}).values()}
        unlabelled = sample.count_outside(labels)
        if sample.count_outside(()) > 2 * unlabelled and not options.may_show(unlabelled, name):
            return True
        unread = count_people(self.people, {t: r.unreadable for t, r in parsed.items()})
        typical = sample if unread >= options.k else sample.common(name, options, shape_of)
        as_numbers = f"If they are amounts, pass {option('scale', f'{name}=1')}."
        beside_points = all(table.likely_decimal == "." for table, _ in places)
        fewest = options.threshold(name, "lists")
        if are_lists(sample.counts(), beside_points=beside_points, fewest=fewest):
            self.notes.append(f"Read the lists of choices in {name!r} as categories. {as_numbers}")
            return True
        if are_codes(name, typical.cells()):
            self.notes.append(f"Read the codes in {name!r} as categories. {as_numbers}")
            return True
        if is_graded(sample.cells(), sample.common(name, options, fold).names):
            self.notes.append(f"Read the grades in {name!r} as categories. {as_numbers}")
            return True
        given = {table: ranges.given for table, ranges in parsed.items()}
        if 0 < unread < options.k and unread < count_people(self.people, given):
            return False
        words = {
            word
            for table, at in places
            for word in table.cells[at][parsed[table].bad].distinct.spellings[:_SAMPLE].to_pylist()
        }
        if not is_text(parsed.values(), list(words), self.options.k):
            return False
        if any(map(has_bare_numbers, parsed.values())):
            self.notes.append(
                f"Read {name!r} as categories, since words and numbers are mixed in it. For "
                f"numbers, say what each word means: {missing_options(name, ['WORD'])} for a "
                f"missing value, or {value_options(name, ['WORD=0'])}."
            )
        return True

    def can_keep(self, name: str) -> bool:
        """Whether a column that was left out would be drafted, as numbers or by common values."""
        places = places_of(name, self.people)
        parsed = [table.first(_SAMPLE).numbers.read(at) for table, at in places]
        if not any(ranges.unreadable.any() for ranges in parsed):
            return True
        k = self.options.k
        enough = k if self.options.fine else max(k + NAMING_SPREAD, ALWAYS_NAMED)
        rows = (np.bincount(t.cells[at].distinct.which).max() for t, at in places)
        if sum(rows) < enough:  # as in a column of ids, whose people are slow to count
            return False
        return any(n >= enough and not is_gap(t) for t, n in self._texts(places).counts().items())


def _first(people: np.ndarray | None) -> np.ndarray | None:
    return None if people is None else people[:_SAMPLE]
