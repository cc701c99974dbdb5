"""What a sheet shows beyond its values: percentages, hidden rows and formulas.

The library that reads the values drops these. Rows and columns count from 0.
"""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import xlrd

DAMAGED = (zipfile.BadZipFile, ElementTree.ParseError, KeyError, xlrd.XLRDError)

_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a number format
_WORTH_A_LOOK = re.compile(rb"""hidden=["'][1t]|<(\w+:)?f[ >/]""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass(eq=False)
class Markup:
    """A sheet's markup, with cells as rows by column. `uncalculated` is the file's own word."""

    hidden: set[int] = field(default_factory=set)
    percent: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    formulas: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    uncalculated: bool = False


def read_markup(path: Path, sheet: str, height: int) -> Markup:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return _of_xls(path, sheet)
    with zipfile.ZipFile(path) as archive:
        parts = archive.namelist()
        if "xl/workbook.xml" in parts:
            return _of_xlsx(archive, sheet)
        return _of_ods(archive, sheet, height) if "content.xml" in parts else Markup()


def _is_percent(number_format: str) -> bool:
    return "%" in _LITERAL.sub("", number_format)


def _of_xls(path: Path, name: str) -> Markup:
    book = xlrd.open_workbook(
        file_contents=path.read_bytes(),
        logfile=io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ignore_workbook_corruption=True,
    )
    sheet, formats = book.sheet_by_name(name), book.format_map
    percent = {key for key, each in formats.items() if _is_percent(each.format_str or "")}
    styles = {style.xf_index for style in book.xf_list if style.format_key in percent}
    markup = Markup({row for row, about in sheet.rowinfo_map.items() if about.hidden})
    if not styles:
        return markup
    for column in range(sheet.ncols):
        rows = {row for row in range(sheet.nrows) if sheet.cell_xf_index(row, column) in styles}
        markup.percent[column] = rows
    return markup


def _of_xlsx(archive: zipfile.ZipFile, name: str) -> Markup:
    def part(path: str) -> ElementTree.Element:
        return ElementTree.fromstring(archive.read(path) if path in archive.namelist() else "<a/>")

    book, styles = part("xl/workbook.xml"), part("xl/styles.xml")
    targets = {
        link.get("Id"): link.get("Target", "") for link in part("xl/_rels/workbook.xml.rels")
    }
    sheet = next(each for each in book.iterfind("{*}sheets/*") if each.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    content = archive.read(posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/"))
    own = {
        each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")
    }
    formats = (_BUILT_IN_PERCENT - own.keys()) | {key for key in own if _is_percent(own[key])}
    percent = {
        str(number)
        for number, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        if style.get("numFmtId") in formats
    }
    flags = [each.get("fullCalcOnLoad") for each in book.iterfind("{*}calcPr")]
    markup, row = Markup(uncalculated=bool({"1", "true"} & {*flags})), -1
    if not percent and not _WORTH_A_LOOK.search(content):
        return markup
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        if element.get("hidden") in ("1", "true"):
            markup.hidden.add(row)
        for cell in element:
            place = cell.get("r")
            column = _column_of(place) if place else column + 1
            if cell.get("s", "0") in percent:
                markup.percent[column].add(row)
            if len(cell) and cell[0].tag.endswith("}f"):
                markup.formulas[column].add(row)
        element.clear()
    return markup


def _column_of(place: str) -> int:
    number = 0
    for letter in place.rstrip("0123456789").upper():
        number = 26 * number + ord(letter) - ord("@")
    return number - 1


def _of_ods(archive: zipfile.ZipFile, name: str, height: int) -> Markup:
    markup, row, content = Markup(), 0, archive.read("content.xml")
    if not re.search(rb'"percentage"|:visibility=', content):
        return markup
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    table = next(each for each in tables if each.get(f"{_TABLE}name") == name)
    for element in table.iter(f"{_TABLE}table-row"):
        end, column = row + int(element.get(f"{_TABLE}number-rows-repeated", 1)), 0
        rows, row = range(row, min(end, height)), end
        if element.get(f"{_TABLE}visibility", "visible") != "visible":
            markup.hidden.update(rows)
        for cell in element:
            width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if cell.get(_VALUE_TYPE) == "percentage":
                for each in range(column, column + width):
                    markup.percent[each].update(rows)
            column += width
    return markup
