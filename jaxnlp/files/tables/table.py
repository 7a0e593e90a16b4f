"""A table of any format, as named columns and rows that know where they came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, time
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

HEAD_ROWS = 200  # how many rows are looked at to tell a table's layout


class Row(NamedTuple):
    """One row of a table.

    Attributes:
        number: That of its line, row or record, or the name of its file.
        cells: Its values, by column.
        fault: Why it is malformed, if it is.
        filler: What it is, if it holds no data: "blank" or "repeating the header".
    """

    number: int | str
    cells: dict[str, Any]
    fault: str | None = None
    filler: str | None = None


@dataclass(frozen=True)
class Table:
    """An open table.

    Attributes:
        name: For messages.
        columns: Their names.
        every_row: Reads the rows afresh at each call, fillers too.
        unit: What a row's number counts.
        separator: The character between columns, in a format that has one.
        header: True if the file names its columns, False if they are numbered, and None if
            the format fixes them.
        titles: How many rows above the header were passed over.
        first_row: In CSV or TSV, the row in which a spreadsheet shows the first of `every_row`.
        encoding: That of a text file.
        lossless_format: The output format in which the rows hold all that the file does, if any.
    """

    name: str
    columns: list[str]
    every_row: Callable[[], Iterator[Row]]
    unit: str = "line"
    separator: str | None = None
    header: bool | None = None
    titles: int = 0
    first_row: int | None = None
    encoding: str | None = None
    lossless_format: str | None = None

    def rows(self) -> Iterator[Row]:
        """Reads the rows that hold data."""
        return (row for row in self.every_row() if not row.filler)

    @cached_property
    def head(self) -> list[Row]:
        """The first rows that hold data."""
        return list(islice(self.rows(), HEAD_ROWS))

    def sample(self, column: str) -> list[str]:
        """Returns a column's first values as text, without the blank ones."""
        cells = (value_at(row.cells, column) for row in self.head)
        texts = (str(cell) if isinstance(cell, list) else cell_text(cell) for cell in cells)
        return [text.strip() for text in texts if text and not text.isspace()]

    def place(self, row: Row) -> str:
        """Returns where a row is, for a message."""
        return f"{self.name}, {self.unit} {row.number}"


def value_at(value: Any, path: str) -> Any:
    """Returns the value under a key or a dotted path, or None if there is none.

    >>> value_at({"data": {"tags": ["a", "b"]}}, "data.tags.1")
    'b'
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    key, _, rest = path.partition(".")
    if rest:
        return value_at(value_at(value, key), rest)
    if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
        return value[int(key)]
    return None


def cell_text(value: Any) -> str | None:
    """Returns a cell as it would be typed, or None if it holds nothing, a list or an object."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if value != value else f"{value:.0f}" if value.is_integer() else repr(value)
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return None if value is None or isinstance(value, list | dict | bytes) else str(value)


def joined_text(cells: dict[str, Any], columns: list[str]) -> str | None:
    """Returns a row's texts in these columns, one to a line, or None if it has none."""
    if len(columns) == 1:
        cell = cells.get(columns[0])  # nearly always a string, and this runs for every row
        return cell if isinstance(cell, str) else cell_text(value_at(cells, columns[0]))
    texts = [cell_text(value_at(cells, name)) for name in columns]
    return None if texts.count(None) == len(texts) else "\n".join(filter(None, texts))
