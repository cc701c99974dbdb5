"""Checking the table against a study's schema, with each remedy as a choice to make."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inpp.home.outcomes import outcome_misfits
from inpp.home.owner import OwnerHome
from inpp.parties.input.steward import onboarding, upkeep
from inpp.parties.input.steward.overview import read_table
from inpp.storage.errors import InputError, quoted
from inpp.tables.columns import CategoryColumn
from inpp.tables.reading.checks.files import check_file
from inpp.tables.reading.flags import options_of
from inpp.tables.records import Misfit
from inpp.tables.spelling import interval_name, natural_order
from inpp.tables.wording import OPTION, options_in

_FEWEST_ROWS = 5  # a rarer value may be one person's own
_MOST_VALUES = 30
_BLANKS = ("YOURS", "THEIRS", "CODE", "FACTOR", "WORD")
_FLAGS = ("map-column", "map-class", "map-value", "missing", "scale", "accept-misfit")
_ADVICE = re.compile(rf"(?:([Pp]ass|[Uu]se) )?(?:{OPTION.pattern} ?)+(?<! )")


@dataclass(frozen=True)
class Remedy:
    """One reading option for a `column`, named by its flag.

    `yours` is a header, a value or a factor, and `theirs` what the study calls that value. Each is
    None where the steward must fill it in.
    """

    flag: str
    column: str
    yours: str | None = ""
    theirs: str | None = ""


@dataclass(frozen=True)
class Problem:
    """What is wrong with a `column`, or with the file. The study knows its `values`, if listed."""

    column: str | None
    message: str
    remedies: list[Remedy]
    values: Sequence[str] = ()
    is_lacking: bool = False


@dataclass(frozen=True)
class Fit:
    """The table fits if it has no `problems`. `headers` are its own, if a remedy needs them."""

    problems: list[Problem]
    rows: int = 0
    notes: Sequence[str] = ()
    headers: Sequence[str] = ()


def check(home: OwnerHome) -> Fit:
    """Read the table as the gate will. Nothing is sent but a request for the schema."""
    onboarding.hear(home)
    path, reading = Path(home.source.path), home.source.reading
    try:
        read = read_table(home, home.study)
        misfits = [*read.misfits, *outcome_misfits(home)]
        fit = Fit([_problem(home, each, can_stand=True) for each in misfits], read.rows, read.notes)
    except InputError as error:
        found = check_file(path, home.study.schema, reading).misfits or [Misfit(None, str(error))]
        fit = Fit([_problem(home, each, can_stand=False) for each in found])
    if not any(remedy.flag == "map-column" for each in fit.problems for remedy in each.remedies):
        return fit
    layout = onboarding.layout_of(home)
    names = onboarding.columns_of(home, path, layout).names
    # The two ends of a range are renamed together.
    return replace(fit, headers=[*dict.fromkeys(interval_name(name) or name for name in names)])


def apply(home: OwnerHome, remedies: Sequence[Remedy]) -> None:
    """Read the table with these remedies from now on, beside the earlier ones."""
    accepted = {each.column for each in remedies if each.flag == "accept-misfit"}
    if both := {each.column for each in remedies if each.flag != "accept-misfit"} & accepted:
        raise InputError(f"Either correct {quoted(both)} or leave it as it is, and not both.")
    with home.lock:
        earlier = home.source.reading
        given: dict[str, Any] = {"map_value": {}, "missing": {}, "scale": {}, "accept_misfit": []}
        given |= {"map_column": {**earlier.column_map}, "map_class": {**earlier.class_map}}
        for each in remedies:
            _add(given, each)
        upkeep.use_table(home, None, options_of(given), for_one_study=bool(home.other_studies()))


def applied(home: OwnerHome) -> Iterator[Remedy]:
    """Yield the remedies that are in force."""
    reading, label = home.source.reading, home.study.schema.label
    yield from (Remedy("map-column", name, yours) for yours, name in reading.column_map.items())
    yield from (Remedy("map-class", label, *pair) for pair in reading.class_map.items())
    for name, pairs in reading.value_map.items():
        yield from (Remedy("map-value", name, *pair) for pair in pairs.items())
    for name, codes in reading.missing.items():
        yield from (Remedy("missing", name, code) for code in codes)
    for name, (factor, offset) in reading.scale.items():
        yield Remedy("scale", name, f"{factor:g}{offset:+g}" if offset else f"{factor:g}")
    yield from (Remedy("accept-misfit", name) for name in reading.accept_misfits)


def take_back(home: OwnerHome) -> None:
    """Forget the remedies. In a home of several studies, only those of this study alone."""
    with home.lock:
        upkeep.use_table(
            home, None, options_of({}), _FLAGS, for_one_study=bool(home.other_studies())
        )


def _add(given: dict[str, Any], remedy: Remedy) -> None:
    column, yours, theirs = remedy.column, remedy.yours, remedy.theirs
    match remedy.flag:
        case "accept-misfit":
            given["accept_misfit"].append(column)
        case "map-column" if yours:
            given["map_column"][yours] = column
        case "map-class" if yours and theirs:
            given["map_class"][yours] = theirs
        case "map-value" if theirs and yours is not None:
            given["map_value"].setdefault(column, {})[yours] = theirs
        case "missing" if yours:
            given["missing"].setdefault(column, []).append(yours)
        case "scale" if yours:
            given["scale"][column] = yours
        case _:
            raise InputError(f"A choice for {column!r} has a blank. Fill it in, or untick it.")


def _problem(home: OwnerHome, misfit: Misfit, *, can_stand: bool) -> Problem:
    """Turn the options that a misfit's message gives into remedies."""
    if (name := misfit.column) is None:
        return Problem(None, misfit.message, [])
    schema = home.study.schema.with_outcomes()
    column = next((each for each in schema.columns if each.name == name), None)
    values = column.categories if isinstance(column, CategoryColumn) else ()
    remedies = list[Remedy]()
    for flag, text in options_in(misfit.message):
        remedies += _remedies(name, flag, text)
    message = _ADVICE.sub(_point_below, misfit.message) if remedies else misfit.message
    remedies = [each for remedy in remedies for each in _for_each_value(home, remedy)]
    if can_stand:
        remedies.append(Remedy("accept-misfit", name))
    values = schema.label_column.categories if name == schema.label else values
    return Problem(name, message, [*dict.fromkeys(remedies)], values, misfit.is_lacking)


def _remedies(column: str, flag: str, text: str) -> Iterator[Remedy]:
    """Read an option's value. One about another column is only some cell's text."""
    name = re.escape(column)
    patterns = {
        "map-column": rf"(.+)={name}()",
        "map-class": r"(.+)(?<![<>])=(.+)",
        "map-value": rf"{name}:(.*)(?<![<>])=(.+)",
        "missing": rf"{name}=(.+)()",
        "scale": rf"{name}=(.+)()",
    }
    if flag == "map-value" and text.endswith(":WORD=0"):  # only an example
        yield Remedy(flag, column, None, None)
    elif flag in patterns and (found := re.fullmatch(patterns[flag], text)):
        yield Remedy(flag, column, *(None if side in _BLANKS else side for side in found.groups()))


def _for_each_value(home: OwnerHome, remedy: Remedy) -> list[Remedy]:
    """Offer a translation for each of a column's common values, where the check names none."""
    if remedy.flag not in ("map-class", "map-value") or remedy.yours is not None:
        return [remedy]
    table = home.read_table(home.study.schema)
    if (position := table.find(remedy.column)) is None:
        return [remedy]
    rows = Counter(table.columns[position].to_pylist())
    common = [text for text in natural_order(rows) if text and rows[text] >= _FEWEST_ROWS]
    if remedy.flag == "map-value":  # among words, numbers need no translation
        common = [text for text in common if any(map(str.isalpha, text))] or common
    if not 0 < len(common) <= _MOST_VALUES:
        return [remedy]
    return [replace(remedy, yours=text) for text in common]


def _point_below(found: re.Match[str]) -> str:
    if found[1]:
        return "Choose that below" if found[1].istitle() else "choose that below"
    return "a choice below"
