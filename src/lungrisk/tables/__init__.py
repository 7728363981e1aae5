"""The one reader and writer of tables: CSV with any common separator, and Excel workbooks."""

from lungrisk.tables.reading import read_sheets, read_table, read_text
from lungrisk.tables.table import Table, column_key, is_missing
from lungrisk.tables.writing import csv_bytes, write_table, xlsx_bytes

__all__ = [
    "Table",
    "column_key",
    "csv_bytes",
    "is_missing",
    "read_sheets",
    "read_table",
    "read_text",
    "write_table",
    "xlsx_bytes",
]
