"""Rows of typed cells, saved in each format that the reader takes."""

import csv

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt


def save_csv(rows, path, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def save_parquet(rows, path, **types):
    columns = {name: pa.array(cells, types.get(name)) for name, *cells in zip(*rows, strict=True)}
    pq.write_table(pa.table(columns), path)
    return path


def save_xlsx(rows, path, formats=(), hidden=(), merged=()):
    """`formats` are by column. Rows and columns count from 0, and `merged` is as xlwt has it."""
    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append(row)
    for column, number_format in dict(formats).items():
        for row in range(len(rows)):
            sheet.cell(row + 1, column + 1).number_format = number_format
    for row in hidden:
        sheet.row_dimensions[row + 1].hidden = True
    for top, bottom, left, right in merged:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)
    return path


def save_xls(rows, path, formats=(), hidden=(), merged=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet", cell_overwrite_ok=True)
    styles = {column: xlwt.easyxf(num_format_str=each) for column, each in dict(formats).items()}
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, styles.get(column, xlwt.Style.default_style))
    for row in hidden:
        sheet.row(row).hidden = True
    for corners in merged:
        sheet.merge(*corners)
    book.save(path)
    return path
