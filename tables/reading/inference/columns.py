"""Drafting one column: its kind, and its grid or categories."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from inpp.storage.errors import Problems, plural, quoted
from inpp.tables.grid import CELLS, infer_grid
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.inference.non_features import (
    MOST_CATEGORIES,
    LeftOut,
    as_identifier,
    refuse_dates,
    refuse_free_text,
    refuse_numeric_key,
)
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import Texts
from inpp.tables.reading.measures import read_ranges, report_unread
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import CategoryColumn, Column, NumericColumn
from inpp.tables.sets import first_of_pairs
from inpp.tables.spelling import Vocabulary, fold, fold_header, is_gap, natural_order

_SAMPLE = 2_000
_CODE = re.compile(r"0\d+")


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

    def draft(self, name: str) -> Column:
        """Raises `LeftOut` if the column is no feature."""

        def is_named(names: Sequence[str]) -> bool:
            return fold_header(name) in map(fold_header, names)

        options = self.options
        single = [(table, at) for table in self.people if (at := table.find(name)) is not None]
        sample = [text for table, at in single for text in table.cells[at][:_SAMPLE].to_pylist()]
        sample = [text for text in sample if not is_gap(text)]
        is_wanted = is_named([*options.keep, *options.category])
        if not is_wanted:
            refuse_dates(sample)
            if self.identifiers.matches(name):
                raise as_identifier(name)

        parsed = {table: ranges for table in self.people if (ranges := read_ranges(table, name))}
        is_pair = len(single) < len(parsed)
        is_coded = all(map(str.isdigit, sample)) and any(map(_CODE.fullmatch, sample))
        if is_pair or not (
            is_named(options.category) or is_coded or _is_text(parsed.values(), options.k)
        ):
            return self._numeric(name, parsed, is_pair=is_pair, is_wanted=is_wanted)

        texts = Texts.gather((*t.distinct(at), self.people[t]) for t, at in single).without_gaps()
        if not is_wanted:
            refuse_free_text(name, texts.counts(), options.k)
        return self._categories(name, texts.unified(name, self.notes))

    def _numeric(
        self, name: str, parsed: dict[RawTable, Ranges], *, is_pair: bool, is_wanted: bool
    ) -> Column:
        for table, ranges in parsed.items():
            report_unread(table, name, ranges, self.problems[table])
        lo = np.concatenate([ranges.lo[ranges.given] for ranges in parsed.values()])
        hi = np.concatenate([ranges.hi[ranges.given] for ranges in parsed.values()])
        known = [own[r.given] for t, r in parsed.items() if (own := self.people[t]) is not None]
        people, k = np.concatenate(known) if known else None, self.options.k
        if not is_wanted:
            once_each = lo if people is None else lo[first_of_pairs(lo, people)]
            refuse_numeric_key(name, once_each, self.notes)
        if len(lo) < k:
            raise LeftOut(f"it has fewer than {k} values.")
        if people is not None and len(np.unique(people)) < k:
            raise LeftOut(f"fewer than {k} people have a value in it.")

        lo, hi = np.where(np.isfinite(lo), lo, hi), np.where(np.isfinite(hi), hi, lo)
        if is_pair or 2 * (lo < hi).sum() > len(lo):
            ends = np.concatenate([lo, hi])
            if people is None:  # a record has two ends, so 2k ends in a cell are at least k records
                grid = infer_grid(ends, integer=False, k=2 * k)
            else:
                grid = infer_grid(ends, integer=False, k=k, people=np.tile(people, 2))
            return NumericColumn(name=name, kind="interval", grid=grid)
        integer = bool(((lo % 1 == 0) & (np.abs(lo) < 2**50)).all())
        grid = infer_grid(lo, integer=integer, k=k, people=people)
        return NumericColumn(name=name, kind="integer" if integer else "number", grid=grid)

    def _categories(self, name: str, texts: Texts) -> Column:
        counts, k, enough = texts.counts(), self.options.k, self.options.k_in_words
        named = natural_order(text for text, n in counts.most_common(MOST_CATEGORIES) if n >= k)
        if not named:
            raise LeftOut(f"none of its values has {enough}.")
        other = None
        if len(counts) > len(named):
            rare = plural(len(counts) - len(named), "rare category", "rare categories")
            other = next((text for text in named if fold(text) == "other"), None)
            if other is None and texts.count_outside(set(named)) >= k:
                named.append(other := "other")
            self.notes.append(
                f"Folded {rare} of {quoted([name])} into {other!r}."
                if other
                else f"Left {rare} of {quoted([name])} unnamed, to be read as gaps: a category "
                f"'other' would stand for fewer than {enough}."
            )
        fields = {"name": name, "categories": named, "other": other}
        return CategoryColumn.parse(fields, f"Column {name!r}")


def _is_text(parsed: Iterable[Ranges], k: int) -> bool:
    """Whether a column is words or codes, rather than numbers with a few slips."""
    parsed = list(parsed)
    unread = sum(int((ranges.bad | (ranges.lo > ranges.hi)).sum()) for ranges in parsed)
    if not unread:
        return False
    numbers = np.concatenate([r.lo[r.given & (r.lo <= r.hi)] for r in parsed])
    is_scale = len(np.unique(numbers)) <= CELLS // 2  # such as 1, 2, 3, "more"
    return unread > len(numbers) or (is_scale and unread >= max(k, len(numbers) / 50))
