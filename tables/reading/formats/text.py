"""Delimited text, in whatever encoding and with whatever separator it was saved."""

import codecs
import csv
import gzip
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
from charset_normalizer.utils import identify_sig_or_bom

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.formats.header import Wanted

_SEPARATORS = "\t;,|"  # in order of preference: commas and bars also occur inside cells
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "cp1252"]
_BLOCK, _START = 1 << 22, 100
_SNIFFED_LINES = 200
_SPACED_NAMES = re.compile(r'"[^"]+"( "[^"]+")+\s*')

csv.field_size_limit(2**31 - 1)


class TextFile:
    """The rows of a CSV or TSV file, gzipped or not."""

    def __init__(self, path: Path, wanted: Wanted, encoding: str | None) -> None:
        self._path, self._wanted, self._content = path, wanted, _read_bytes(path)
        self.notes: tuple[str, ...] = ()
        # A byte order mark outranks an --encoding that a home remembers from an earlier export.
        self._encoding = identify_sig_or_bom(self._content)[0] or encoding or self._find_encoding()
        try:
            lines = list(islice(self._lines(), _SNIFFED_LINES))
        except UnicodeError:
            raise self._undecodable() from None
        start = "".join(lines)
        if 50 * start.count("\0") > len(start) or (len(lines) == 1 and 0 in self._content):
            raise InputError(
                f"{path} is not a table. Give CSV, TSV, Parquet, Excel, SPSS, Stata or SAS; or if "
                "it is text, name its encoding, as in --encoding utf-16-le."
            )
        self._header_lines = wanted.lines_to_header(lines, _SEPARATORS) if wanted.row_by_row else 0
        self.separator = _declared(lines) or self._find_separator(lines)

    @property
    def legacy_encoding(self) -> str | None:
        return None if codecs.lookup(self._encoding).name.startswith("utf") else self._encoding

    def __iter__(self) -> Iterator[list[str]]:
        dialect: dict[str, Any] = {"delimiter": self.separator, "skipinitialspace": True}
        reader, again = csv.reader(self._lines(), **dialect), self._lines()
        number = done = passed = 0
        try:
            for number, row in enumerate(reader, 1):
                done += 1
                if reader.line_num > done:
                    lines = list(islice(again, done - 1 - passed, reader.line_num - passed))
                    done = passed = reader.line_num
                    self._check_joined(number, lines, len(row), done)
                    # A stray space after a quote is harmless, but a stray quote swallows rows.
                    list(csv.reader(lines, strict=True, **dialect))
                yield row
        except csv.Error:
            raise self._unclosed(number) from None
        except UnicodeError:
            raise self._undecodable() from None

    def _check_joined(self, number: int, lines: list[str], width: int, last_line: int) -> None:
        """Refuse a row of several lines, if two stray quotes may have joined records into it."""
        if width > 1 and all(line.count(self.separator) == width - 1 for line in lines):
            raise self._unclosed(number)
        if self._wanted.row_by_row and last_line > self._header_lines:
            raise InputError(
                f"{self._path}: row {number} has a line break inside quotation marks. Under "
                "differential privacy no row may take in another, so close the quotation mark or "
                "take the break out, or save the table as a workbook or as Parquet."
            )

    def _lines(self) -> io.TextIOWrapper:
        text = io.TextIOWrapper(io.BytesIO(self._content), self._encoding, newline="")
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text

    def _find_encoding(self) -> str:
        if self._wanted.row_by_row:
            return "utf-8"
        # The library scores prose, where a table's ticks and accents are noise. A finite threshold
        # refuses a header such as `id,sex,Âge`, and its ranking may put cp1252 before valid UTF-8.
        fitting = charset_normalizer.from_bytes(
            self._content, threshold=math.inf, cp_isolation=_ENCODINGS
        )
        found = max(
            fitting, key=lambda m: (_has_lines(str(m)), m.encoding == "utf_8"), default=None
        )
        if found is None or (found.encoding.startswith("utf_16") and not _has_lines(str(found))):
            raise self._undecodable()
        if found.encoding == "cp1252":
            self.notes = (
                f"{self._path} is not Unicode, and was read as Western European (cp1252). If "
                "letters come out wrong, name its encoding, as in --encoding cp1250.",
            )
        return found.encoding

    def _find_separator(self, lines: list[str]) -> str:
        """Pick the one that shows the header, and gives the most lines one number of cells."""
        if self._header_lines:
            lines = lines[: self._header_lines]

        def merit(separator: str) -> tuple[bool, int]:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
            widths = Counter(len(row) for row in rows if len(row) > 1)
            # Some lines may end in a separator and others not, so neighbouring widths agree.
            agreeing = max((widths[width] + widths[width + 1] for width in widths), default=0)
            return self._wanted.is_in(rows), agreeing

        best = max(_SEPARATORS, key=merit)
        best = best if any(merit(best)) else ","
        if self._wanted.row_by_row and self._wanted.columns and not self._header_lines:
            text = self._content.decode(self._encoding, "replace")
            if any(rival in text for rival in _SEPARATORS[: _SEPARATORS.index(best)]):
                raise InputError(
                    f"{self._path} has no header to show its separator, and under differential "
                    f"privacy its rows may not decide. Add a header, or a first line `sep={best}`."
                )
        return best

    def _unclosed(self, number: int) -> InputError:
        return InputError(
            f"{self._path}: row {number} opens a quotation mark that is not closed. "
            "Close it, or double it if it is part of the text."
        )

    def _undecodable(self) -> InputError:
        tried = getattr(self, "_encoding", "Unicode or cp1252")
        return InputError(
            f"{self._path} is not a table, or is not text in {tried}. Save it as CSV UTF-8, or "
            "name its encoding, as in --encoding cp1250 for Central Europe."
        )


def _read_bytes(path: Path) -> bytes:
    """Read a file in blocks, so that too many lines are refused before they fill the memory."""
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    content, feeds, returns = io.BytesIO(), 0, 0
    try:
        with gzip.open(path) if is_gzipped else path.open("rb") as stream:
            while block := stream.read(_BLOCK):
                feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
                limits.check_size(str(path), lines=feeds or returns)
                content.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from None
    return content.getvalue()


def _has_lines(text: str) -> bool:
    """Whether it has lines, as a table does unless it is decoded with the wrong byte order."""
    return ("\n" in text or "\r" in text) and "\0" not in text[:_START]


def _declared(lines: list[str]) -> str | None:
    """The separator that the first line states, or shows as R's quoted names between spaces."""
    if lines and _SPACED_NAMES.fullmatch(lines[0]):
        return " "
    first = lines[0].strip('\r\n"') if lines else ""
    return first[-1] if first.lower().startswith("sep=") and len(first) == 5 else None
