"""The one reader of users' files: CSV, TSV, Parquet and workbooks, as people save them."""

from inpp.tables.reading.files import read_table
from inpp.tables.reading.inference import InferOptions, infer_schema
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.reader import bind, read_records
from inpp.tables.reading.table import RawTable

__all__ = [
    "InferOptions",
    "RawTable",
    "ReadOptions",
    "bind",
    "infer_schema",
    "read_records",
    "read_table",
]
