"""Telling that a SAS transport file is cut off, which its reader does not notice."""

import mmap
import re
from pathlib import Path

_CARD = 80
_ROWS_START = re.compile(
    rb"HEADER RECORD\*{7}OBS(?: {5}|V8 {3})HEADER RECORD!{7}(.{15})", re.DOTALL
)
_NEXT_MEMBER = b"HEADER RECORD*******MEMB"


def is_cut_off(path: Path, row_bytes: int) -> bool:
    """A whole file ends in whole rows, padded with blanks to a multiple of 80 bytes.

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
