"""Drafting one column: its kind, and its grid or categories."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from inpp.storage.errors import Problems
from inpp.tables.coarse_grid import coarse_grid
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.grid import infer_grid
from inpp.tables.limits import ALWAYS_NAMED, NAMING_SPREAD
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.cells.recoding import GAP
from inpp.tables.reading.columns.labels import class_spellings
from inpp.tables.reading.columns.measures import is_too_fine, read_ranges, remarks_on, report_unread
from inpp.tables.reading.inference.categories import CategoryDrafter
from inpp.tables.reading.inference.doubts import Doubts
from inpp.tables.reading.inference.follow_up import (
    describe_follow_up,
    looks_censored,
    names_follow_up,
    names_time,
)
from inpp.tables.reading.inference.kinds import (
    are_codes,
    are_lists,
    has_bare_numbers,
    is_graded,
    is_text,
    shape_of,
)
from inpp.tables.reading.inference.non_features import (
    LeftOut,
    as_identifier,
    refuse_dates,
    refuse_free_text,
    refuse_numeric_key,
)
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import Texts, shared_labels
from inpp.tables.reading.table import RawTable
from inpp.tables.sets import first_of_pairs
from inpp.tables.spelling import Vocabulary, fold, fold_header, is_gap
from inpp.tables.units import advise_conversion, unit_in, usual_unit

_SAMPLE = 2_000
_MOST_TICKS = 4  # spellings

Places = Sequence[tuple[RawTable, int]]  # each table that has a column, and where


@dataclass(frozen=True, eq=False, repr=False)
class ColumnDrafter:
    """`people` has each table, with its rows' people if they are known.

    `identifiers` are the columns that seem to say whose a row is.
    """

    people: dict[RawTable, np.ndarray | None]
    problems: dict[RawTable, Problems]
    identifiers: Vocabulary
    options: InferOptions
    notes: list[str]
    doubts: Doubts = field(default_factory=Doubts)

    def draft(self, name: str) -> Column:
        """Raises `LeftOut` if the column is no feature."""

        def is_named(names: Sequence[str]) -> bool:
            return fold_header(name) in map(fold_header, names)

        options = self.options
        places = [(table, at) for table in self.people if (at := table.find(name)) is not None]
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
            return self._numeric(name, parsed, is_pair=is_pair, is_wanted=is_wanted)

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

    def _count(self, rows: Mapping[RawTable, np.ndarray]) -> int:
        """Count the people who have any of the rows that each table's mask picks."""
        known = [own[mask] for t, mask in rows.items() if (own := self.people[t]) is not None]
        if known:
            return len(np.unique(np.concatenate(known)))
        return sum(int(mask.sum()) for mask in rows.values())

    def _holds_categories(
        self, name: str, places: Places, sample: Texts, parsed: dict[RawTable, Ranges]
    ) -> bool:
        """With a note, wherever the cells could also have been read as numbers."""
        options = self.options
        labels = {label for t, at in places for label in t.value_labels.get(at, {}).values()}
        unlabelled = sample.count_outside(labels)
        if sample.count_outside(()) > 2 * unlabelled and not options.may_show(unlabelled, name):
            return True
        unread = self._count({t: r.bad | (r.lo > r.hi) for t, r in parsed.items()})
        typical = sample if unread >= options.k else sample.common(name, options, shape_of)
        as_numbers = f"If they are amounts, pass --scale {f'{name}=1'!r}."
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
        if 0 < unread < min(options.k, self._count({t: r.given for t, r in parsed.items()})):
            return False
        words = {
            word
            for table, at in places
            for word in pc.unique(table.cells[at].filter(parsed[table].bad))[:_SAMPLE].to_pylist()
        }
        if not is_text(parsed.values(), list(words), self.options.k):
            return False
        if any(map(has_bare_numbers, parsed.values())):
            self.notes.append(
                f"Read {name!r} as categories, since words and numbers are mixed in it. For "
                f"numbers, say what each word means: --missing {f'{name}=WORD'!r} for a gap, or "
                f"--map-value {f'{name}:WORD=0'!r}."
            )
        return True

    def _numeric(
        self, name: str, parsed: dict[RawTable, Ranges], *, is_pair: bool, is_wanted: bool
    ) -> Column:
        for table, ranges in parsed.items():
            report_unread(table, name, ranges, self.problems[table])
            self.notes.extend(remarks_on(table, name, ranges))
        lo = np.concatenate([ranges.lo[ranges.given] for ranges in parsed.values()])
        hi = np.concatenate([ranges.hi[ranges.given] for ranges in parsed.values()])
        known = [own[r.given] for t, r in parsed.items() if (own := self.people[t]) is not None]
        people, options = np.concatenate(known) if known else None, self.options
        if not len(lo):
            raise LeftOut("it is empty. If it holds formulas, save it with their values.")
        everyone = _count_people(np.ones(len(lo), bool), people)
        if everyone < options.threshold(name, "values"):
            raise LeftOut(f"fewer than {options.threshold_in_words} have a value in it.")

        lo, hi = np.where(np.isfinite(lo), lo, hi), np.where(np.isfinite(hi), hi, lo)
        is_fraction = (lo % 1 != 0) | (np.abs(lo) >= 2**50)
        fractional = _count_people(is_fraction, people)
        integer = 2 * fractional < everyone and not options.may_show(fractional, name, "fractions")
        if is_pair or 2 * _count_people(lo < hi, people) > everyone:
            kind, grid = "interval", self._interval_grid(name, lo, hi, people)
        else:
            kind, grid = "integer" if integer else "number", self._grid(name, lo, people, integer)
        if not is_wanted:
            is_usual, span = ~(is_fraction & integer), grid[-1] - grid[0]
            if not options.fine:  # or one person's outlier would turn an id into a feature
                is_usual &= (lo >= grid[0] - span) & (lo <= grid[-1] + span)
            usual = lo[is_usual]
            once_each = usual if people is None else usual[first_of_pairs(usual, people[is_usual])]
            self._refuse_follow_up(name, parsed)
            refuse_numeric_key(name, once_each, self.notes)

        unit = self._unit(name, parsed)
        self.doubts.of_ranges(name, {t.source: r.lo[np.isfinite(r.lo)] for t, r in parsed.items()})
        if kind != "interval":
            written = (r.lo if r.unscaled is None else r.unscaled for r in parsed.values())
            self.doubts.of_numbers(name, np.concatenate([*written]), integer=integer)
        if not options.fine:
            self.doubts.of_ends(name, lo, grid)
        if is_too_fine(grid):
            raise LeftOut(
                f"its numbers are too small to compute with. To use it, pass --scale "
                f"{f'{name}=1e100'!r}."
            )
        fields = {"name": name, "kind": kind, "unit": unit, "grid": grid}
        return NumericColumn.parse(fields, f"Column {name!r}")

    def _refuse_follow_up(self, name: str, parsed: dict[RawTable, Ranges]) -> None:
        label, reading = self.options.label, self.options.reading
        is_found = names_follow_up(name, label) and any(
            len(np.unique(ranges.lo[:_SAMPLE])) > _MOST_TICKS for ranges in parsed.values()
        )
        for table, ranges in parsed.items() if names_time(name) else ():
            if table.find(label) is not None:
                classes = class_spellings(table, label, reading)[1]
                is_found |= looks_censored(name, ranges.lo[ranges.given], classes[ranges.given])
        if is_found:
            raise LeftOut(describe_follow_up(name))

    def can_keep(self, name: str) -> bool:
        """Whether a column that was left out would be drafted, as numbers or by common values."""
        places = [(table, at) for table in self.people if (at := table.find(name)) is not None]
        parsed = [table.first(_SAMPLE).numbers.read(at) for table, at in places]
        if not any((ranges.bad | (ranges.lo > ranges.hi)).any() for ranges in parsed):
            return True
        enough = (
            self.options.k
            if self.options.fine
            else max(self.options.k + NAMING_SPREAD, ALWAYS_NAMED)
        )
        return max(self._texts(places).counts().values(), default=0) >= enough

    def _grid(
        self, name: str, values: np.ndarray, people: np.ndarray | None, integer: bool
    ) -> tuple[float, ...]:
        options = self.options
        if options.fine:
            return infer_grid(values, integer=integer, k=options.k, people=people)
        ranks = options.threshold(name, "low end"), options.threshold(name, "high end")
        return coarse_grid(values, people, ranks, integer=integer)

    def _interval_grid(
        self, name: str, lo: np.ndarray, hi: np.ndarray, people: np.ndarray | None
    ) -> tuple[float, ...]:
        ends = np.concatenate([lo, hi])
        if people is None and self.options.fine:  # 2k ends in a cell are at least k records
            return infer_grid(ends, integer=False, k=2 * self.options.k)
        twice = np.tile(np.arange(len(lo)) if people is None else people, 2)
        return self._grid(name, ends, twice, integer=False)

    def _unit(self, name: str, parsed: dict[RawTable, Ranges]) -> str:
        """The one that the tables state, unless the column's name says it already."""
        stated = {table: ranges.unit for table, ranges in parsed.items() if ranges.unit}
        first, unit = next(iter(stated.items()), (None, ""))
        for table, own in stated.items():
            if first and usual_unit(own) != usual_unit(unit):
                self.problems[table].add(
                    f"column {name!r} is in {own}, and in {first.source} it is in {unit}. Draft a "
                    f"schema from each, this one with {advise_conversion(name, own, unit)}, and "
                    "merge them."
                )
        if usual_unit(unit) == usual_unit(unit_in(name)):
            return ""
        rows = {table: parsed[table].stating(unit) for table in stated}
        return unit if self.options.may_show(self._count(rows), name, "unit") else ""


def _first(people: np.ndarray | None) -> np.ndarray | None:
    return None if people is None else people[:_SAMPLE]


def _count_people(rows: np.ndarray, people: np.ndarray | None) -> int:
    return int(rows.sum()) if people is None else len(np.unique(people[rows]))
