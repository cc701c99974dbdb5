"""Joining several owners' draft schemas, without their data."""

from collections.abc import Iterable, Sequence

from inpp.storage.errors import Problems, quoted
from inpp.tables.grid import merge_grids
from inpp.tables.schema import CategoryColumn, Column, NumericColumn, Schema
from inpp.tables.spelling import Vocabulary, fold_header, natural_order


def merge_schemas(drafts: Sequence[Schema]) -> tuple[Schema, list[str]]:
    """A schema with every draft's columns and classes, and notes on where the drafts differ."""
    notes = []
    if len({fold_header(draft.label) for draft in drafts}) > 1:
        notes.append(
            f"The drafts name the label differently. It is {drafts[0].label!r} here; "
            "the other owners can use --map-column."
        )
    names = _union((draft.names for draft in drafts), headers=True)
    vocabulary = Vocabulary(names, headers=True)
    versions: list[list[Column]] = [[] for _ in names]
    for draft in drafts:
        for column in draft.columns:
            versions[vocabulary.matches(column.name)[0]].append(column)
    if partial := [n for n, found in zip(names, versions, strict=True) if len(found) < len(drafts)]:
        notes.append(
            f"Not every draft has {quoted(partial)}: those owners will release gaps there."
        )

    problems = Problems("The set of drafts")
    columns = [_merge_column(found, problems) for found in versions]
    problems.raise_if_any()
    classes = natural_order(_union(draft.classes for draft in drafts))
    fields = {"label": drafts[0].label, "classes": classes, "columns": columns}
    fields["declared"] = all(draft.declared for draft in drafts)
    return Schema.parse(fields, "The merged schema"), notes


def _merge_column(versions: list[Column], problems: Problems) -> Column:
    name = versions[0].name
    numeric = [column for column in versions if isinstance(column, NumericColumn)]
    named = [column for column in versions if isinstance(column, CategoryColumn)]
    if numeric and named:
        problems.add(
            f"{name!r} holds numbers in one draft and categories in another. "
            f"Infer each draft with --category {name!r}, or correct the odd one's cells."
        )
        return versions[0]
    if numeric:
        kind = max((c.kind for c in numeric), key=["integer", "number", "interval"].index)
        return NumericColumn(name=name, kind=kind, grid=merge_grids(numeric))

    categories = natural_order(_union(column.categories for column in named))
    other = next((column.other for column in named if column.other), None)
    if other is not None:
        other = categories[Vocabulary(categories).matches(other)[0]]
    fields = {"name": name, "categories": categories, "other": other}
    return CategoryColumn.parse(fields, f"Column {name!r}")


def _union(lists: Iterable[Sequence[str]], *, headers: bool = False) -> list[str]:
    """All names, each in the spelling of the first list that has it."""
    union: list[str] = []
    for names in lists:
        earlier = Vocabulary(union, headers=headers)
        union += [name for name in names if not earlier.matches(name)]
    return union
