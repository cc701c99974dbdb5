"""SPSS, Stata and SAS files, with their value labels. A declared missing value is a gap."""

import codecs
import mmap
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.formats.arrow import from_arrow
from inpp.tables.reading.formats.display import display_of, format_name
from inpp.tables.reading.formats.stored import spell
from inpp.tables.reading.table import RawTable
from inpp.tables.units import unit_in

# How each kind of file starts, by the name of its reader.
_STARTS = {
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb".{40}(ASCII )?SPSS PORT FILE",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_ICONV = {"utf-8-sig": "utf-8", "mac-roman": "macintosh", "shift_jis": "shift_jis"}

_CARD = 80
_ROWS_START = re.compile(
    rb"HEADER RECORD\*{7}OBS(?: {5}|V8 {3})HEADER RECORD!{7}(.{15})", re.DOTALL
)
_NEXT_MEMBER = b"HEADER RECORD*******MEMB"


def kind_of(start: bytes) -> str | None:
    return next((kind for kind, mark in _STARTS.items() if re.match(mark, start, re.DOTALL)), None)


def read_statistics(path: Path, kind: str, encoding: str | None) -> RawTable:
    columns, about, overruled = _read(path, kind, encoding)
    names, types = list(columns), about.readstat_variable_types
    arrays = [
        pa.array(cells, pa.float32() if types[name] == "float" else None, from_pandas=True)
        for name, cells in columns.items()
    ]
    stored = pa.table(arrays, names)
    table, widths = from_arrow(stored, str(path)), about.variable_storage_width
    if kind == "xport" and is_cut_off(path, sum(widths.values())):
        raise _damaged(path)

    texts, before, dates, exact = list(table.columns), {}, set(), dict(table.exact_below)
    for at, name in enumerate(names):
        if types[name] == "string":
            if overruled and not pc.all(pc.string_is_ascii(texts[at].spellings)).as_py():
                before[at] = _misread(texts[at].texts(), overruled)
            continue
        if kind in ("sas7bdat", "xport") and 0 < widths[name] < 8:  # SAS drops the last bytes
            exact[at] = 2 ** (8 * widths[name] - (11 if kind == "sas7bdat" else 8))
        if display := display_of(kind, about.original_variable_types.get(name)):
            before[at] = pa.chunked_array([texts[at].texts()])
            texts[at] = TextColumn.of(display.spell(stored.column(at)))
            if display.is_date:
                dates.add(at)

    labels, notes = about.variable_value_labels, list[str]()
    if kind == "sas7bdat":  # SAS keeps its labels in a file of their own
        sets = _catalogue(path, encoding, notes)
        labels = {n: sets.get(format_name(its), {}) for n, its in about.variable_to_label.items()}
    described = about.column_names_to_labels
    return replace(
        table,
        columns=texts,
        stored=before,
        dates=frozenset(dates),
        exact_below=exact,
        notes=tuple(notes),
        value_labels={at: _spelled(labels[n]) for at, n in enumerate(names) if labels.get(n)},
        units={at: u for at, name in enumerate(names) if (u := unit_in(described.get(name) or ""))},
        ordinal=frozenset(
            at for at, name in enumerate(names) if about.variable_measure.get(name) == "ordinal"
        ),
    )


def _spelled(labels: dict[Any, str]) -> dict[str, str]:
    return {spell(code).strip(): label.strip() for code, label in labels.items() if label.strip()}


def _read(path: Path, kind: str, encoding: str | None) -> tuple[dict[str, Any], Any, str | None]:
    """Give the columns, their metadata, and the `encoding` if the file's own UTF-8 overrules it."""
    import pyreadstat  # it loads pandas

    def read(**options: object) -> tuple[dict[str, Any], Any]:
        reader = partial(getattr(pyreadstat, f"read_{kind}"), output_format="dict", **options)
        about = reader(str(path), metadataonly=True)[1]
        limits.check_size(str(path), lines=about.number_rows or 0, columns=about.number_columns)
        return reader(str(path), disable_datetime_conversion=True)

    failures = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError
    encoding = None if kind == "por" else encoding
    with suppress(*failures):
        columns, about = read()
        if not encoding or (about.file_encoding or "").upper() == "UTF-8":
            return columns, about, encoding
    if encoding:
        with suppress(*failures):
            return *read(encoding=_iconv_name(encoding)), None
    raise _damaged(path)


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is a damaged or cut-off SPSS, Stata or SAS file. Copy it again, or if it has "
        "an unusual encoding, name that with --encoding."
    )


def _iconv_name(encoding: str) -> str:
    """Spell an encoding as iconv does.

    >>> [_iconv_name(name) for name in ("latin-1", "windows-1250", "utf-8-sig", "euc_kr")]
    ['iso8859-1', 'cp1250', 'utf-8', 'euc-kr']
    """
    name = codecs.lookup(encoding).name
    return _ICONV.get(name, name.replace("_", "-"))


def _misread(column: pa.ChunkedArray, encoding: str) -> pa.ChunkedArray:
    """Spell text as it was read when `encoding` overruled the file. A ledger may hold such ids."""
    texts = [text.encode().decode(encoding, "replace") for text in column.to_pylist()]
    return pa.chunked_array([texts], column.type)


def _catalogue(path: Path, encoding: str | None, notes: list[str]) -> dict[str, Any]:
    """Read the sets of value labels in the first catalogue beside a SAS file that opens."""
    import pyreadstat

    for name in (f"{path.stem.lower()}.sas7bcat", "formats.sas7bcat"):
        for found in _named(path.parent, name):
            try:
                name_of_encoding = _iconv_name(encoding) if encoding else None
                about = pyreadstat.read_sas7bcat(str(found), name_of_encoding, "dict")[1]
                return {format_name(its): pairs for its, pairs in about.value_labels.items()}
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
                notes.append(
                    f"{found} cannot be read, so its value labels are not used. Copy it again, or "
                    "name the columns that hold codes with --category."
                )
    return {}


def _named(folder: Path, name: str) -> list[Path]:
    """Find the files that have a name in any letter case."""
    return sorted(each for each in folder.glob("*") if each.name.lower() == name and each.is_file())


def is_cut_off(path: Path, row_bytes: int) -> bool:
    """Whether a SAS transport file is cut off, which its reader does not notice.

    A whole file ends in whole rows, padded with blanks to a multiple of 80 bytes.
    Version 8 may also count its rows.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if len(content) % _CARD or not (header := _ROWS_START.search(content)):
            return True
        start, stated = header.start() + _CARD, header[1].strip()
        if content.find(_NEXT_MEMBER, start) >= 0:
            return False
        padding = content[len(content) - (len(content) - start) % max(row_bytes, 1) :]
        is_short = stated.isdigit() and int(stated) * row_bytes > len(content) - start
        return is_short or len(padding) >= _CARD or bool(padding.strip(b" "))
