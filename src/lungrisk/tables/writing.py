"""CSV and Excel output in which users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lungrisk.files import PathLike, write_file

_FORMULA_START = re.compile(r"\s*'*[=+\-@]")
_NUMBERS = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?([,; ]+[+-]?[\d.]+)*")

Rows = Iterable[Sequence[Any]]


def write_table(path: PathLike, header: Sequence[str], rows: Rows, overwrite: bool = False) -> Path:
    """Write a workbook if the name ends in .xlsx, else CSV."""
    is_workbook = Path(path).suffix.lower() == ".xlsx"
    return write_file(
        path, xlsx_bytes({"Table": (header, rows)}) if is_workbook else csv_bytes(header, rows), overwrite
    )


def csv_bytes(header: Sequence[str], rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)
    content = text.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII does not need.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def xlsx_bytes(sheets: Mapping[str, tuple[Sequence[str], Rows]]) -> bytes:
    """A workbook with one (header, rows) table a sheet."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value, str):
            return _present(value)
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # openpyxl would store text that starts with = as a formula.
        return text

    workbook = Workbook(write_only=True)
    for name, (header, rows) in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.freeze_panes = "A2"
        for row in (header, *rows):
            sheet.append([cell(sheet, value) for value in row])
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _present(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return _present(value)
    return f"'{value}" if _FORMULA_START.match(value) and not _NUMBERS.fullmatch(value) else value
