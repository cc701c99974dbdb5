"""The reading options as they are typed: on the command line, or in a file that keeps them."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from inpp.storage.errors import InputError, quoted
from inpp.storage.formats import Format
from inpp.storage.toml_files import TomlFile
from inpp.tables.options import SUBJECT, KeptReading
from inpp.tables.reading.options import EVERY_COLUMN, ReadOptions
from inpp.tables.spelling import fold, fold_header

_EQUALS = re.compile(r"(?<![<>])=")  # the sign in `<=` or `>=` is part of a name
_IN_COLUMN = re.compile(r'\s*(?:"([^"]+)"|([^:]+)):(.*)', re.DOTALL)
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SCALE = re.compile(rf"([+-]?{_NUMBER})(?:/({_NUMBER}))?([+-]{_NUMBER})?")
_FIELDS = {"map-column": "column_map", "map-class": "class_map", "map-value": "value_map"}
_FIELDS |= {"accept-misfit": "accept_misfits"} | {
    flag: flag.replace("-", "_")
    for flag in ("missing", "scale", "sheet", "columns", "decimal", "encoding", "skip-rows")
}


class _Unversioned(Format):
    """A format whose files may leave their version out, since people write them by hand."""

    def upgrade(self, fields: Mapping[str, Any], subject: str) -> dict[str, Any]:
        return super().upgrade({"format": 1, **fields}, subject)


class Flags(KeptReading, TomlFile):
    """Each flag's values, under its name: as typed, or for pairs as a table.

    In TOML, `missing = ["-9", "bmi=999"]` or `scale.weight = 0.001`.
    """

    WHAT = "file of reading options"
    FORMAT = _Unversioned()
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        coerce_numbers_to_str=True,
    )

    def options(self) -> ReadOptions:
        columns, missing, values, scale = self.columns, self.missing, self.map_value, self.scale
        scales = map("=".join, scale.items()) if isinstance(scale, Mapping) else scale
        names = parse_names(columns) if isinstance(columns, str) else columns
        fields = self.model_dump(include={"sheet", "decimal", "encoding", "skip_rows"}) | {
            "columns": names or None,
            "column_map": parse_pairs(self.map_column, "--map-column"),
            "accept_misfits": self.accept_misfit,
            "class_map": parse_pairs(self.map_class, "--map-class"),
            "missing": missing if isinstance(missing, Mapping) else _parse_missing(missing),
            "value_map": values if isinstance(values, Mapping) else parse_values(values),
            "scale": dict(map(_parse_scale, scales)),
        }
        return ReadOptions.parse(fields, SUBJECT)


def options_of(given: Mapping[str, object]) -> ReadOptions:
    """Read keywords named as the flags. They add to, or overrule, the file `read_options`."""
    typed = {name: given[name] for name in Flags.model_fields if given.get(name) is not None}
    options = Flags.parse(typed, SUBJECT).options()
    if not (path := given.get("read_options")):
        return options
    kept = Flags.load(Path(str(path))).options()
    maps = {n: getattr(kept, n) | getattr(options, n) for n in ("column_map", "class_map")}
    return options.over(kept).model_copy(update=maps)


def forget(options: ReadOptions, wishes: Sequence[str]) -> ReadOptions:
    """Drop each `OPTION`, or with `OPTION:NAME` one column or code of it."""
    fields = dict(options)
    for wish in wishes:
        flag, _, name = (part.strip() for part in wish.lstrip("-").partition(":"))
        if flag not in _FIELDS:
            raise InputError(f"--forget {wish!r} names no option. Use {quoted(_FIELDS, 30)}.")
        field = _FIELDS[flag]
        had = fields.get(field)
        if not name:
            fields.pop(field, None)
        elif field == "accept_misfits" and name in (had or ()):
            fields[field] = tuple(column for column in options.accept_misfits if column != name)
        elif not isinstance(had, dict) or (left := _without(had, name)) == had:
            raise InputError(
                f"--forget {wish!r}: no --{flag} is remembered for {name!r}. "
                "The home's table.toml lists what is."
            )
        else:
            fields[field] = left
    return ReadOptions(**fields)


def parse_names(text: str) -> list[str]:
    """Split `a,b,"c, d"` into three names."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def parse_pairs(pairs: Sequence[str] | Mapping[str, str], flag: str) -> dict[str, str]:
    """Parse each `YOURS=THEIRS`.

    >>> parse_pairs(["low=<=50K", "2=1"], "--map-class")
    {'low': '<=50K', '2': '1'}
    """
    if isinstance(pairs, Mapping):
        return dict(pairs)
    parsed = {}
    for pair in pairs:
        sides = _sides(pair)
        if len(sides) != 2 or not all(sides):
            raise InputError(f"{flag} {pair!r} is not a pair. Write it as YOURS=THEIRS.")
        parsed[sides[0]] = sides[1]
    return parsed


def _without(by_name: dict[str, Any], name: str) -> dict[str, Any]:
    left = {key: said for key, said in by_name.items() if fold_header(key) != fold_header(name)}
    codes = left.pop(EVERY_COLUMN, None)
    if isinstance(codes, tuple):
        codes = tuple(code for code in codes if fold(code) != fold(name))
    return left | ({EVERY_COLUMN: codes} if codes else {})


def _sides(pair: str) -> list[str]:
    return [side.strip() for side in _EQUALS.split(pair, maxsplit=1)]


def _parse_missing(given: Sequence[str]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for text in given:
        *column, code = _sides(text)
        if not all(column):
            raise InputError(f"--missing {text!r} names no column. Write it as CODE or COL=CODE.")
        codes.setdefault(column[0] if column else EVERY_COLUMN, []).append(code)
    return codes


def parse_values(given: Sequence[str]) -> dict[str, dict[str, str]]:
    """Parse each `COL:YOURS=THEIRS`. A column's name that has a colon goes in quotation marks."""
    maps: dict[str, dict[str, str]] = {}
    for text in given:
        found = _IN_COLUMN.fullmatch(text)
        sides = _sides(found[3]) if found else []
        if not found or len(sides) != 2:
            raise InputError(f"--map-value {text!r} is not COL:YOURS=THEIRS, such as sex:M=Male.")
        maps.setdefault((found[1] or found[2]).strip(), {})[sides[0]] = sides[1]
    return maps


def _parse_scale(text: str) -> tuple[str, tuple[float, float]]:
    """Parse `COL=FACTOR`, with any divisor and offset.

    >>> _parse_scale("weight=1/1000"), _parse_scale("fever=0.5-16")
    (('weight', (0.001, 0.0)), ('fever', (0.5, -16.0)))
    """
    column, _, scale = text.rpartition("=")
    if column.strip() and (found := _SCALE.fullmatch(scale.replace(" ", ""))):
        factor, divisor, offset = float(found[1]), float(found[2] or 1), float(found[3] or 0)
        if factor and divisor:
            return column.strip(), (factor / divisor, offset)
    raise InputError(
        f"--scale {text!r} is not COL=FACTOR. Write a factor other than 0 with a decimal point, "
        "as in weight=0.001, creatinine=1/88.4, or with an offset, fever=5/9-17.7778."
    )
