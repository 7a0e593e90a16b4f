"""A table of any format, as named columns and rows that know where they came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, time
from typing import Any, NamedTuple

HEAD_ROWS = 200  # how many rows are looked at to tell a table's layout


class Row(NamedTuple):
    number: int | str  # of its line, row or record, or the name of its file
    cells: dict[str, Any]
    fault: str | None = None  # why it is malformed


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]  # reads afresh at each call
    unit: str = "line"
    separator: str = ","

    def place(self, row: Row) -> str:
        return f"{self.name}, {self.unit} {row.number}"


def cell_text(value: Any) -> str | None:
    """A cell as it would be typed; None if it holds nothing, or a list or object."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if value != value else f"{value:.0f}" if value.is_integer() else repr(value)
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return None if value is None or isinstance(value, list | dict | bytes) else str(value)
