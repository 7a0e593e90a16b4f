"""Texts that need no labels, read a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from jaxnlp.errors import FileError
from jaxnlp.files.streams import InputFile, PathLike
from jaxnlp.files.tables.columns import choose_text_columns
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.table import Row, Table, joined_text, value_at

_BLOCK_ROWS, _BLOCK_CHARACTERS = 8192, 4 << 20
_NOT_TEXT = list, dict, bytes


@contextmanager
def open_texts(
    source: PathLike | InputFile | tuple[str, ...],
    options: TableOptions | None = None,
    like: Mapping[str, Any] | None = None,
) -> Iterator[tuple[Table, list[str]]]:
    """Opens a file or a tuple of texts, and gives it as a table with its columns of texts.

    `like` is a classifier's `reading`, to use the columns that it was trained on.
    """
    options, earlier = options or TableOptions(), Reading.from_dict(like)
    if isinstance(source, tuple):
        rows = [Row(number, {"text": text}) for number, text in enumerate(source, start=1)]
        yield Table("the arguments", ["text"], lambda: iter(rows), "text"), ["text"]
        return
    with open_table(source, options, labelled=False, earlier=earlier) as table:
        yield table, choose_text_columns(table, options, earlier)


def blocks_of_texts(table: Table, columns: list[str]) -> Iterator[tuple[Sequence[Row], list[str]]]:
    """Yields every row with its text, in blocks of bounded size. A filler's text is empty."""
    rows: list[Row] = []
    texts: list[str] = []
    size = 0
    for row in table.every_row():
        if row.fault:
            raise FileError(f"{table.place(row)}: {row.fault}")
        for name in columns:
            if isinstance(value_at(row.cells, name), _NOT_TEXT):
                raise FileError(f"{table.place(row)}: {name!r} is not text")
        rows.append(row)
        texts.append("" if row.filler else joined_text(row.cells, columns) or "")
        size += sum(len(value) for value in row.cells.values() if isinstance(value, str))
        if len(rows) == _BLOCK_ROWS or size >= _BLOCK_CHARACTERS:
            yield rows, texts
            rows, texts, size = [], [], 0
    if rows:
        yield rows, texts
