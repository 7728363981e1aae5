"""A table of text cells, and the reading of its numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lungrisk.errors import Refusal

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "missing", "-", "–", ".", "?"}
_GROUPING = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}\b)")
# Most numbers: no thousands separator could be meant.
_PLAIN = re.compile(r"-?\d{1,30}(\.(\d\d?|\d{4,}))?")
_WRITTEN_WITH = {
    ".": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+|(?=\.\d))(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+|(?=,\d))(,\d*)?([eE][+-]?\d+)?"),
}


def column_key(name: str) -> str:
    """What is left of a heading when letter case, spaces and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


@dataclass(frozen=True)
class Table:
    """Columns of stripped text, so that `007` stays `007`. `lines` holds each row's place in the source."""

    columns: dict[str, list[str]]
    lines: Sequence[int]
    source: str = "the table"

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The heading of the first of `names` that the table has, however it is cased or spaced."""
        for name in names:
            if name in self.columns:
                return name
            matches = [heading for heading in self.columns if column_key(heading) == column_key(name)]
            if len(matches) > 1:
                raise Refusal(f"{self.source} has several columns that could be '{name}': {', '.join(matches)}.")
            if matches:
                return matches[0]
        return None

    def require(self, name: str) -> str:
        heading = self.find(name)
        if heading is None:
            shown = ", ".join(list(self.columns)[:30])
            raise Refusal(f"{self.source} has no column '{name}'. Its columns are: {shown}.")
        return heading

    def text(self, name: str) -> list[str]:
        return self.columns[self.require(name)]

    def rows(self) -> Iterator[dict[str, str]]:
        return (dict(zip(self.columns, cells, strict=True)) for cells in zip(*self.columns.values(), strict=True))

    def numbers(self, name: str) -> list[float]:
        """A column as numbers, with NaN where a cell is missing. Any other cell that is no number is refused."""
        cells = self.text(name)
        readings = self.number_readings(name)
        for cell, reading in readings.items():
            if isinstance(reading, str):
                raise Refusal(f"{self.source}, line {self.lines[cells.index(cell)]}: {reading}")
        return [readings[cell] for cell in cells]  # type: ignore[misc]

    def number_readings(self, name: str) -> dict[str, float | str]:
        """For each distinct cell of a column, its number, NaN if missing, or why it cannot be read."""
        distinct = dict.fromkeys(self.text(name))
        options = {cell: _readings(cell) for cell in distinct if not is_missing(cell)}
        marks = _decimal_marks(options.values())
        if not marks and any(len(set(option.values())) > 1 for option in options.values()):
            marks = self._marks_elsewhere
        return {cell: _choose(name, cell, options[cell], marks) if cell in options else math.nan for cell in distinct}

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        return _decimal_marks(_readings(cell) for cells in self.columns.values() for cell in set(cells[:1000]))


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it can be read with."""
    if _PLAIN.fullmatch(cell):
        return {".": float(cell)} if "." in cell else dict.fromkeys(".,", float(cell))
    cell = _GROUPING.sub("", cell.replace("−", "-"))
    readings = {}
    for mark, thousands in (".,", ",."):
        if _WRITTEN_WITH[mark].fullmatch(cell):
            value = float(cell.replace(thousands, "").replace(mark, "."))
            if math.isfinite(value):
                readings[mark] = value
    return readings


def _decimal_marks(options: Iterable[dict[str, float]]) -> set[str]:
    return {mark for option in options if len(option) == 1 for mark in option}


def _choose(column: str, cell: str, option: dict[str, float], marks: set[str]) -> float | str:
    values = set(option.values())
    if not values:
        return f"'{cell}' in column '{column}' is not a number."
    if len(values) == 1:
        return values.pop()
    if len(marks) == 1:
        return option[next(iter(marks))]
    if not marks and "." in cell:
        return option["."]  # Nothing in the table uses a decimal comma.
    low, high = sorted(values)
    return f"'{cell}' in column '{column}' could be {low:g} or {high:g}. Write it without a thousands separator."
