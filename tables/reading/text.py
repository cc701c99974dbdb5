"""Delimited text, in whatever encoding and with whatever separator it was saved."""

import codecs
import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from inpp.storage.errors import InputError
from inpp.tables import limits

_SEPARATORS = "\t;,|"  # in order of preference: commas and bars also occur inside cells
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BLOCK = 1 << 22
_SNIFFED_LINES = 200


class TextFile:
    """The rows of a CSV or TSV file, gzipped or not."""

    def __init__(self, path: Path, has_header: Callable[[list[list[str]]], bool]) -> None:
        self._path = path
        try:
            self._encoding = self._detect_encoding()
            with self._open_text() as file:
                self.separator = _sniff(list(islice(file, _SNIFFED_LINES)), has_header)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from None
        except UnicodeError:
            raise self._undecodable() from None

    def __iter__(self) -> Iterator[list[str]]:
        lines: list[str] = []  # of the row being read

        def remembered(line: str) -> str:
            lines.append(line)
            return line

        dialect: dict[str, Any] = {"delimiter": self.separator, "skipinitialspace": True}
        number = 1
        try:
            with self._open_text() as file:
                for row in csv.reader(map(remembered, file), **dialect):
                    # A stray space after a quote is harmless, but a stray quote swallows rows.
                    if len(lines) > 1:
                        list(csv.reader(lines, strict=True, **dialect))
                    yield row
                    lines.clear()
                    number += 1
        except csv.Error:
            raise InputError(
                f"{self._path}: row {number} opens a quotation mark that is not closed. "
                "Close it, or double it if it is part of the text."
            ) from None
        except UnicodeError:
            raise self._undecodable() from None

    def _open_binary(self) -> io.BufferedReader | gzip.GzipFile:
        with self._path.open("rb") as file:
            gzipped = file.read(2) == b"\x1f\x8b"
        return gzip.GzipFile(self._path) if gzipped else self._path.open("rb")

    def _open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._open_binary(), self._encoding, newline="")

    def _detect_encoding(self) -> str:
        """One quick pass over the bytes, which also refuses a file of too many lines."""
        with self._open_binary() as file:
            block = file.read(_BLOCK)
            encoding = self._declared_encoding(block)
            utf8, feeds, returns = codecs.getincrementaldecoder("utf-8")(), 0, 0
            while block:
                feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
                limits.check_size(str(self._path), lines=feeds or returns)
                following = file.read(_BLOCK)
                try:
                    if encoding is None:
                        utf8.decode(block, final=not following)
                except UnicodeDecodeError:
                    encoding = "cp1252"
                block = following
        return encoding or "utf-8"

    def _declared_encoding(self, start: bytes) -> str | None:
        for mark, encoding in _BYTE_ORDER_MARKS:
            if start.startswith(mark):
                return encoding
        sample = start[:4096]
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 50:
            return "utf-16-le" if odd > even else "utf-16-be"
        if even + odd > len(sample) / 50:
            raise InputError(f"{self._path} is not a table. Give CSV, TSV, Parquet or Excel.")
        return None

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self._path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )


def _sniff(lines: list[str], has_header: Callable[[list[list[str]]], bool]) -> str:
    """The separator that shows the header, and gives the most lines the same number of cells."""
    if lines and (first := lines[0].strip('\r\n"')).lower().startswith("sep=") and len(first) == 5:
        return first[-1]

    def merit(separator: str) -> tuple[bool, int]:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return False, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # Some lines may end in a separator and others not, so neighbouring widths agree.
        agreeing = max((widths[width] + widths[width + 1] for width in widths), default=0)
        return has_header(rows), agreeing

    best = max(_SEPARATORS, key=merit)
    return best if any(merit(best)) else ","
