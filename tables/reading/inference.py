"""Drafting a schema from an owner's tables."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from inpp.storage.errors import InputError, Problems, plural, quoted
from inpp.tables import limits
from inpp.tables.grid import CELLS, infer_grid
from inpp.tables.reading.binding import read_ranges, report_unread
from inpp.tables.reading.labels import (
    class_spellings,
    has_sets,
    labelled_rows,
    lacks_label,
    set_spellings,
)
from inpp.tables.reading.non_features import (
    MOST_CATEGORIES,
    LeftOut,
    refuse_dates,
    refuse_free_text,
    refuse_numeric_key,
)
from inpp.tables.reading.numbers import Ranges
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import CategoryColumn, Column, NumericColumn, Schema
from inpp.tables.spelling import (
    SET_COLUMN,
    Vocabulary,
    fold,
    fold_header,
    interval_name,
    is_gap,
    natural_order,
)

_SAMPLE = 2_000
_CODE = re.compile(r"0\d+")


@dataclass(frozen=True)
class InferOptions:
    """`keep` overrules the guess that a column is an id or a date; `category`, a number."""

    label: str
    k: int = 5
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    category: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)


def infer_schema(tables: Sequence[RawTable], options: InferOptions) -> tuple[Schema, list[str]]:
    """A schema in which k records stand behind each cell and named category, and notes on it."""
    if fold_header(options.label) == SET_COLUMN:
        raise InputError(
            f"A column {SET_COLUMN!r} is read by itself. Give --label the name of what is to be "
            "predicted, such as diagnosis; the table need not have that column."
        )
    tables = [
        t if has_sets(t) else labelled_rows(t, options.label, options.reading) for t in tables
    ]
    notes = [note for table in tables for note in table.notes]
    classes = _infer_classes(tables, options, notes)
    names = _feature_names(tables, options, notes)
    if len(names) > limits.MAX_COLUMNS:
        raise InputError(
            f"There are {len(names):,} columns, and a schema holds {limits.MAX_COLUMNS:,}. "
            "Export only those that the study needs."
        )

    problems = {table: Problems(table.source) for table in tables}
    columns = []
    for name in names:
        try:
            columns.append(_infer_column(name, problems, options, notes))
        except LeftOut as reason:
            notes.append(f"Left out column {name!r}: {reason}")
    for found in problems.values():
        found.raise_if_any()
    if not columns:
        raise InputError(" ".join(["No column can serve as a feature.", *notes]))
    label = options.label if (at := tables[0].find(options.label)) is None else tables[0].names[at]
    return Schema.parse(
        {"label": label, "classes": classes, "columns": columns}, "The schema"
    ), notes


def _feature_names(
    tables: Sequence[RawTable], options: InferOptions, notes: list[str]
) -> list[str]:
    """Every table's columns, with the two ends of an interval as one."""
    for flag in ("drop", "keep", "category"):
        for name in getattr(options, flag):
            if not any(t.find(name) is not None or t.find_ends(name) for t in tables):
                tables[0].require(name, f"for --{flag}")

    unwanted = [
        options.label,
        SET_COLUMN,
        *options.drop,
        *filter(None, [options.reading.id_column]),
    ]
    names: list[str] = []
    for table in tables:
        earlier = Vocabulary(names, headers=True)
        taken = {table.find(name) for name in unwanted}
        taken.update(*(table.find_ends(name) or () for name in unwanted))
        merged = {}
        for name in dict.fromkeys(filter(None, map(interval_name, table.names))):
            if table.find(name) is None and (ends := table.find_ends(name)) and not taken & {*ends}:
                merged[min(ends)] = name
                taken.add(max(ends))
        for position, header in enumerate(table.names):
            if not header and any(table.distinct(position)[0]):
                notes.append(f"{table.source}: left out column {position + 1}, which has no name.")
            name = merged.get(position, header)
            if name and position not in taken and not earlier.matches(name):
                names.append(name)
    return names


def _infer_classes(
    tables: Sequence[RawTable], options: InferOptions, notes: list[str]
) -> list[str]:
    label, reading = options.label, options.reading
    labelled = [
        t.keep(~lacks_label(t, label, reading)) for t in tables if t.find(label) is not None
    ]
    spelled = _count(class_spellings(table, label, reading) for table in labelled if len(table))
    for table in filter(has_sets, tables):
        cells, which = set_spellings(table, reading, list(spelled))
        for names, count in zip(cells, np.bincount(which).tolist(), strict=True):
            spelled.update(dict.fromkeys(names, count))
    if not (counts := _unify(spelled, label, notes)):
        raise InputError(
            f"{tables[0].source}: no row has a label or rules a class out, so the classes are "
            "unknown. Add a table that names them, or write them into the schema yourself."
        )
    if len(counts) > limits.MAX_CLASSES:
        raise InputError(
            f"Column {options.label!r} has {len(counts):,} distinct values, and a study holds "
            f"{limits.MAX_CLASSES:,} classes. Name a column of classes, or band this one first."
        )
    if rare := sum(count < options.k for count in counts.values()):
        notes.append(
            f"The schema names {plural(rare, 'class', 'classes')} with fewer than {options.k} "
            "records. Those records will be withheld; --map-class can join a class to another."
        )
    return natural_order(counts)


def _infer_column(
    name: str, problems: dict[RawTable, Problems], options: InferOptions, notes: list[str]
) -> Column:
    def is_named(names: Sequence[str]) -> bool:
        return fold_header(name) in map(fold_header, names)

    single = [(table, at) for table in problems if (at := table.find(name)) is not None]
    sample = [text for table, at in single for text in table.columns[at][:_SAMPLE].to_pylist()]
    sample = [text for text in sample if not is_gap(text)]
    is_wanted = is_named([*options.keep, *options.category])
    if not is_wanted:
        refuse_dates(sample)

    parsed = {table: ranges for table in problems if (ranges := read_ranges(table, name))}
    is_coded = bool(sample) and all(map(str.isdigit, sample)) and any(map(_CODE.fullmatch, sample))
    if len(single) < len(parsed) or not (
        is_named(options.category) or is_coded or _is_text(parsed.values(), options.k)
    ):
        for table, ranges in parsed.items():
            report_unread(table, name, ranges, problems[table])
        lo = np.concatenate([ranges.lo[ranges.given] for ranges in parsed.values()])
        hi = np.concatenate([ranges.hi[ranges.given] for ranges in parsed.values()])
        if not is_wanted:
            refuse_numeric_key(name, lo, notes)
        return _numeric_column(name, lo, hi, options.k, is_pair=len(single) < len(parsed))

    spelled = _count(table.distinct(at) for table, at in single)
    spelled = Counter({text: n for text, n in spelled.items() if not is_gap(text)})
    if not is_wanted:
        refuse_free_text(name, spelled, options.k)
    counts = _unify(spelled, name, notes)
    return _category_column(name, counts, options.k, notes)


def _is_text(parsed: Iterable[Ranges], k: int) -> bool:
    """Whether a column is words or codes, rather than numbers with a few slips."""
    parsed = list(parsed)
    unread = sum(int((ranges.bad | (ranges.lo > ranges.hi)).sum()) for ranges in parsed)
    if not unread:
        return False
    numbers = np.concatenate([r.lo[r.given & (r.lo <= r.hi)] for r in parsed])
    is_scale = len(np.unique(numbers)) <= CELLS // 2  # such as 1, 2, 3, "more"
    return unread > len(numbers) or (is_scale and unread >= max(k, len(numbers) / 50))


def _numeric_column(name: str, lo: np.ndarray, hi: np.ndarray, k: int, *, is_pair: bool) -> Column:
    if len(lo) < k:
        raise LeftOut(f"it has fewer than {k} values.")
    lo, hi = np.where(np.isfinite(lo), lo, hi), np.where(np.isfinite(hi), hi, lo)
    if is_pair or 2 * (lo < hi).sum() > len(lo):
        # A record has two ends, so 2k ends in a cell are at least k records.
        grid = infer_grid(np.concatenate([lo, hi]), integer=False, k=2 * k)
        return NumericColumn(name=name, kind="interval", grid=grid)
    integer = bool(((lo % 1 == 0) & (np.abs(lo) < 2**50)).all())
    grid = infer_grid(lo, integer=integer, k=k)
    return NumericColumn(name=name, kind="integer" if integer else "number", grid=grid)


def _category_column(name: str, counts: Counter[str], k: int, notes: list[str]) -> Column:
    named = natural_order(text for text, n in counts.most_common(MOST_CATEGORIES) if n >= k)
    if not named:
        raise LeftOut(f"none of its values has {k} records.")
    other = None
    if rare := len(counts) - len(named):
        other = next((text for text in named if fold(text) == "other"), "other")
        named += [other] * (other not in named)
        notes.append(
            f"Folded {plural(rare, 'rare category', 'rare categories')} of {quoted([name])} "
            f"into {other!r}."
        )
    fields = {"name": name, "categories": named, "other": other}
    return CategoryColumn.parse(fields, f"Column {name!r}")


def _count(columns: Iterable[tuple[list[str], np.ndarray]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for spellings, which in columns:
        for text, count in zip(spellings, np.bincount(which).tolist(), strict=True):
            counts[text] += count
    return counts


def _unify(spelled: Counter[str], column: str, notes: list[str]) -> Counter[str]:
    """Count the spellings of one name together, under the commonest."""
    usual: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in sorted(spelled.items(), key=lambda item: (-item[1], item[0])):
        counts[usual.setdefault(fold(text), text)] += count
    if len(counts) < len(spelled):
        notes.append(
            f"Read {len(spelled)} spellings in {column!r} as {len(counts)} names, since they "
            "differ only in case, spacing or a final point or zero. The schema can list each."
        )
    return counts
