"""Small ways to make and change tables in tests."""

from lungrisk.survival import OutcomeColumns
from lungrisk.tables import Table, write_table

OUTCOME = OutcomeColumns("months", "status")
OPTIONS = ("--time", "months", "--event", "status")


def table_of(**columns):
    count = len(next(iter(columns.values())))
    return Table({name: list(map(str, cells)) for name, cells in columns.items()}, range(2, count + 2))


def changed(table, drop=(), **columns):
    return table_of(**{name: cells for name, cells in {**table.columns, **columns}.items() if name not in drop})


def rows_of(table, rows):
    return table_of(**{name: [cells[row] for row in rows] for name, cells in table.columns.items()})


def saved(table, path):
    return write_table(path, list(table.columns), zip(*table.columns.values(), strict=True))
