"""Matching the drafts' columns, and listing where they disagree."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from inpp.storage.errors import Problems, quoted
from inpp.tables import limits
from inpp.tables.axes import TimeAxis
from inpp.tables.columns import CategoryColumn, Column, NumericColumn
from inpp.tables.merge.axes import merge_axes
from inpp.tables.merge.categories import Names, merge_names, union
from inpp.tables.merge.numbers import check_units, is_zero_or_one, merge_numbers
from inpp.tables.merge.remarks import Remarks
from inpp.tables.reading.axis_options import statuses_of
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary, fold_header, truth
from inpp.tables.units import advise_conversion, unit_in
from inpp.tables.wording import option

Translations = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Merged:
    """A merged schema. `disagreements` has a column and a sentence for each doubt."""

    schema: Schema
    notes: list[str] = field(default_factory=list)
    disagreements: list[tuple[str, str]] = field(default_factory=list)

    def sentences(self) -> list[str]:
        said = (f"The drafts disagree on {name!r}: {text}" for name, text in self.disagreements)
        return [*self.notes, *said]


def merge_drafts(drafts: Mapping[str, Schema], translations: Translations | None = None) -> Merged:
    """Join named drafts. `translations` say, by column, which category another one means.

    Drafts that differ on a column's kind or unit are refused, since no grid could serve both.
    """
    further = Vocabulary((c.name for d in drafts.values() for c in d.outcomes), headers=True)
    predictors = union((draft.names for draft in drafts.values()), headers=True)
    drafts = {source: draft.with_outcomes() for source, draft in drafts.items()}
    remarks = Remarks()
    axis = merge_axes(drafts, remarks)
    drafts = {source: draft.without_axis() for source, draft in drafts.items()}
    first = next(iter(drafts.values()))
    notes, problems = remarks.notes, remarks.problems
    if disputed := [name for name in predictors if further.matches(name)]:
        notes.append(f"Only some drafts have {quoted(disputed)} as an outcome. It is one here.")
    if len({fold_header(draft.label) for draft in drafts.values()}) > 1:
        notes.append(
            f"The drafts name the label differently. It is {first.label!r} here; "
            "the other owners can use --map-column."
        )
    versions = _versions(drafts)
    if partial := [name for name, found in versions.items() if len(found) < len(drafts)]:
        notes.append(
            f"Not every draft has {quoted(partial)}: those owners' values will be missing."
        )
    wanted = _by_column(translations or {}, [first.label, *versions], problems)
    _doubt_units_in_names(partial, remarks)
    drafted = _how_drafted(drafts.values())
    columns = [
        _merge_column(name, found, wanted.get(name, {}), remarks, is_coarse=drafted == "coarse")
        for name, found in versions.items()
    ]

    labels = {
        source: Names(draft.classes, draft.class_codes, draft.label_missing)
        for source, draft in drafts.items()
    }
    classes = merge_names(first.label, labels, wanted.get(first.label, {}), remarks)
    positive = _merge_events(drafts, classes, problems)
    problems.raise_if_any()
    limits.check_count("The merged schema", len(columns), "columns")
    limits.check_count(f"The merged label {first.label!r}", len(classes.names), "classes")
    fields = {
        "declared": all(draft.declared for draft in drafts.values()),
        "drafted": drafted,
        "label": first.label,
        "label_description": _first([draft.label_description for draft in drafts.values()]),
        "label_missing": classes.missing,
        "classes": classes.names,
        "class_codes": classes.codes,
        "positive": positive,
        "columns": [column for column in columns if not further.matches(column.name)],
        "outcomes": [column for column in columns if further.matches(column.name)],
    }
    schema = Schema.parse(fields, "The merged schema")
    if isinstance(axis, TimeAxis):
        axis = axis.model_copy(update={"statuses": statuses_of(schema)})
    elif axis:
        column = axis.column.model_copy(update={"name": schema.label})
        axis = axis.model_copy(update={"column": column})
    return Merged(schema.on_axis(axis) if axis else schema, notes, remarks.disagreements)


def _merge_events(drafts: Mapping[str, Schema], classes: Names, problems: Problems) -> str | None:
    """Give the event of the drafts that choose one, under its merged name."""
    chosen = [draft.positive for draft in drafts.values() if draft.positive is not None]
    known = Vocabulary(classes.names)
    events = {
        classes.names[at] for name in chosen for at in known.matches(classes.codes.get(name, name))
    }
    if len(events) > 1:
        problems.add(
            f"they choose different events, {quoted(sorted(events))}. Agree on one `positive`."
        )
    return min(events, default=None)


def _how_drafted(drafts: Collection[Schema]) -> str | None:
    """Say how the merged schema counts as drafted: as fine as its finest draft."""
    if not any(draft.drafted for draft in drafts):
        return None
    return "coarse" if all(draft.is_coarse for draft in drafts) else "fine"


def _versions(drafts: Mapping[str, Schema]) -> dict[str, dict[str, Column]]:
    """Each column, as each draft has it."""
    names = union((draft.names for draft in drafts.values()), headers=True)
    vocabulary = Vocabulary(names, headers=True)
    versions: dict[str, dict[str, Column]] = {name: {} for name in names}
    for source, draft in drafts.items():
        for column in draft.columns:
            versions[names[vocabulary.matches(column.name)[0]]][source] = column
    return versions


def _by_column(translations: Translations, names: list[str], problems: Problems) -> Translations:
    known = Vocabulary(names, headers=True)
    for name in translations:
        if not known.matches(name):
            problems.add(f"no draft has the column {name!r} that --map-value names. Correct it.")
    return {names[at]: pairs for name, pairs in translations.items() for at in known.matches(name)}


def _merge_column(
    name: str,
    versions: dict[str, Column],
    translations: Mapping[str, str],
    remarks: Remarks,
    *,
    is_coarse: bool,
) -> Column:
    problems = remarks.problems
    numeric = {s: c for s, c in versions.items() if isinstance(c, NumericColumn)}
    named = {s: c for s, c in versions.items() if isinstance(c, CategoryColumn)}
    fields: dict[str, Any] = {"name": name}
    fields["description"] = _first([column.description for column in versions.values()])
    fields["form"] = _first([column.form for column in versions.values()])
    if not named:
        if translations:
            problems.add(f"{name!r} has no categories for --map-value. Its owner can pass that.")
        check_units(name, numeric, problems)
        fields |= merge_numbers(name, numeric, remarks, is_coarse=is_coarse)
        return NumericColumn.parse(fields, f"Column {name!r}")

    lists = {s: Names(c.categories, c.codes, c.missing, c.ordered) for s, c in named.items()}
    is_yes_or_no = all(truth(text) is not None for each in lists.values() for text in each.names)
    if is_yes_or_no and all(map(is_zero_or_one, numeric.values())):
        lists |= {source: Names(("0", "1"), {}, c.missing) for source, c in numeric.items()}
    elif numeric:
        problems.add(
            f"{name!r} holds numbers in {next(iter(numeric))} and categories in "
            f"{next(iter(named))}. If the numbers are codes, infer that draft with "
            f"{option('category', name)}. If the others are numbers, correct their odd cells, or "
            "name them with --missing."
        )
    merged = merge_names(name, lists, translations, remarks)
    limits.check_count(f"The merged column {name!r}", len(merged.names), "categories")
    if other := _first([column.other or "" for column in named.values()]):
        found = Vocabulary(merged.names).matches(merged.codes.get(other, other))
        fields["other"] = merged.names[found[0]]
    fields |= {"categories": merged.names, "codes": merged.codes, "missing": merged.missing}
    return CategoryColumn.parse(fields | {"ordered": merged.ordered}, f"Column {name!r}")


def _doubt_units_in_names(partial: list[str], remarks: Remarks) -> None:
    """Name columns such as `weight (kg)` and `weight (lb)`, of which each draft has one."""
    seen: dict[str, str] = {}
    for name in filter(unit_in, partial):
        earlier = seen.setdefault(fold_header(re.split(r"[(\[]", name)[0]), name)
        if earlier != name:
            scale = advise_conversion(earlier, unit_in(name), unit_in(earlier))
            remarks.doubt(
                name,
                f"it looks like {earlier!r} in another unit, and stays a column of its own. To "
                f"join them, infer its draft with {option('map-column', f'{name}={earlier}')} "
                f"{scale}.",
            )


def _first(texts: list[str]) -> str:
    return next(filter(None, texts), "")
