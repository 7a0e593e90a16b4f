"""Texts that need no labels, read a block at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jaxnlp.errors import FileError
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.columns import choose_text_column
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.table import Row, Table, cell_text

_BLOCK_ROWS, _BLOCK_CHARACTERS = 8192, 4 << 20


@contextmanager
def open_texts(
    source: PathLike | tuple[str, ...], options: TableOptions | None = None
) -> Iterator[tuple[Table, str]]:
    """A file, or a tuple of texts, as a table and the name of its column of texts."""
    options = options or TableOptions()
    if isinstance(source, tuple):
        rows = [Row(number, {"text": text}) for number, text in enumerate(source, start=1)]
        yield Table("the arguments", ["text"], lambda: iter(rows), "text"), "text"
        return
    with open_table(source, options, labelled=False) as table:
        yield table, choose_text_column(table, options.text_column)


def blocks_of_texts(table: Table, column: str) -> Iterator[tuple[Sequence[Row], list[str]]]:
    rows: list[Row] = []
    texts: list[str] = []
    size = 0
    for row in table.rows():
        cell = row.cells.get(column)
        if row.fault or isinstance(cell, list | dict | bytes):
            raise FileError(f"{table.place(row)}: {row.fault or f'{column!r} is not text'}")
        rows.append(row)
        texts.append(cell_text(cell) or "")
        size += sum(len(value) for value in row.cells.values() if isinstance(value, str))
        if len(rows) == _BLOCK_ROWS or size >= _BLOCK_CHARACTERS:
            yield rows, texts
            rows, texts, size = [], [], 0
    if rows:
        yield rows, texts
