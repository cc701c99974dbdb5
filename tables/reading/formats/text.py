"""Delimited text, in whatever encoding and with whatever separator it was saved."""

import codecs
import csv
import gzip
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice, tee
from pathlib import Path
from typing import IO, Any

import charset_normalizer
from charset_normalizer.utils import identify_sig_or_bom

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.formats.blocks import Block, count_bytes, parse_block
from inpp.tables.reading.formats.header import Wanted

_SEPARATORS = "\t;,|"  # in order of preference: commas and bars also occur inside cells
_OTHER_ENCODINGS = ["utf_16_le", "utf_16_be", "cp1252"]
_BLOCK, _START = 1 << 21, 100
_SNIFFED_LINES = 200
_SPACED_NAMES = re.compile(r'"[^"]+"( "[^"]+")+\s*')

csv.field_size_limit(2**31 - 1)


class TextFile(ExitStack):
    """The rows of a CSV or TSV file, gzipped or not. It is read in blocks, and is never held."""

    def __init__(self, path: Path, wanted: Wanted, encoding: str | None) -> None:
        super().__init__()
        self._path, self._wanted = path, wanted
        self._start, self._is_utf_8 = _scan(path)
        self._rows_read = self._lines_read = 0
        self.notes: tuple[str, ...] = ()
        # A byte order mark outranks an --encoding that a home remembers from an earlier export.
        self._encoding = identify_sig_or_bom(self._start)[0] or encoding or self._find_encoding()
        with self._opened() as text:
            lines = list(islice(text, _SNIFFED_LINES))
        start = "".join(lines)
        if 50 * start.count("\0") > len(start) or (len(lines) == 1 and 0 in self._start):
            raise InputError(
                f"{path} is not a table. Give CSV, TSV, Parquet, Excel, SPSS, Stata or SAS; or if "
                "it is text, name its encoding, as in --encoding utf-16-le."
            )
        self._header_lines = wanted.lines_to_header(lines, _SEPARATORS) if wanted.row_by_row else 0
        self.separator = _declared(lines) or self._find_separator(lines)

    @property
    def legacy_encoding(self) -> str | None:
        return None if codecs.lookup(self._encoding).name.startswith("utf") else self._encoding

    def head(self) -> list[list[str]]:
        """Read the rows among which the header is sought."""
        self._text = self.enter_context(self._opened())
        return list(islice(self._rows(self._text), self._wanted.head))

    def rest(self, width: int) -> Iterator[list[str] | Block]:
        """Read on. Lines that are all plain rows of `width` cells come as one block."""
        while text := self._text.read(_BLOCK):
            text += self._text.readline()
            if block := parse_block(text, self.separator, width):
                self._rows_read += len(block[0])
                self._lines_read += len(block[0])
                yield block
                continue
            lines = io.StringIO(text, newline="").readlines()
            last_line = self._lines_read + len(lines)
            for row in self._rows(chain(lines, self._text)):  # its last row may reach beyond it
                yield row
                if self._lines_read >= last_line:
                    break

    def _rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        dialect: dict[str, Any] = {"delimiter": self.separator, "skipinitialspace": True}
        lines, again = tee(lines)
        reader, before = csv.reader(lines, **dialect), self._lines_read
        try:
            for row in reader:
                own = list(islice(again, before + reader.line_num - self._lines_read))
                self._rows_read += 1
                self._lines_read += len(own)
                if len(own) > 1:
                    self._check_joined(self._rows_read, own, len(row), self._lines_read)
                    # A stray space after a quote is harmless, but a stray quote swallows rows.
                    list(csv.reader(own, strict=True, **dialect))
                yield row
        except csv.Error:
            raise self._unclosed(self._rows_read) from None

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

    @contextmanager
    def _opened(self, errors: str = "strict") -> Iterator[IO[str]]:
        try:
            with _binary(self._path) as file:
                text = io.TextIOWrapper(file, self._encoding, errors, newline="")
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
        except UnicodeError:
            raise self._undecodable() from None

    def _find_encoding(self) -> str:
        is_plain = self._is_utf_8 and _has_lines(self._start.decode(errors="ignore"))
        if self._wanted.row_by_row or is_plain:
            return "utf-8"
        # The library scores prose, where a table's ticks and accents are noise. A finite threshold
        # refuses a header such as `id,sex,Âge`, and its ranking may put cp1252 before valid UTF-8.
        tried = ["utf_8", *_OTHER_ENCODINGS] if self._is_utf_8 else _OTHER_ENCODINGS
        fitting = charset_normalizer.from_bytes(self._start, threshold=math.inf, cp_isolation=tried)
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
            rivals = _SEPARATORS[: _SEPARATORS.index(best)]
            with self._opened("replace") as text:
                has_rival = any(rival in line for line in text for rival in rivals)
            if has_rival:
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


@contextmanager
def _binary(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
        try:
            yield gzip.GzipFile(fileobj=file) if is_gzipped else file
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from None


def _scan(path: Path) -> tuple[bytes, bool]:
    """Refuse too many lines, before parsing. Give the first block, and whether all is UTF-8."""
    start, feeds, returns, is_utf_8 = b"", 0, 0, True
    decoder = codecs.getincrementaldecoder("utf-8")()
    with _binary(path) as file:
        while True:
            block = file.read(_BLOCK)
            start = start or block
            feeds, returns = feeds + count_bytes(block, b"\n"), returns + count_bytes(block, b"\r")
            limits.check_size(str(path), lines=feeds or returns)
            try:
                decoder.decode(block, final=not block)
            except UnicodeError:
                is_utf_8 = False
            if not block:
                return start, is_utf_8


def _has_lines(text: str) -> bool:
    """Whether it has lines, as a table does unless it is decoded with the wrong byte order."""
    return ("\n" in text or "\r" in text) and "\0" not in text[:_START]


def _declared(lines: list[str]) -> str | None:
    """The separator that the first line states, or shows as R's quoted names between spaces."""
    if lines and _SPACED_NAMES.fullmatch(lines[0]):
        return " "
    first = lines[0].strip('\r\n"') if lines else ""
    return first[-1] if first.lower().startswith("sep=") and len(first) == 5 else None
