"""Telling a header from a title or a first row of data."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from jaxnlp.files.tables.names import (
    ID_NAME,
    LABEL_NAMES,
    NUMBER,
    TEXT_NAMES,
    USUAL_NAMES,
    are_numbers,
    fold,
)
from jaxnlp.files.tables.options import Reading, TableOptions

Cells: TypeAlias = list[str]  # a row as text, without the empty cells at its end

_TITLE_ROWS = 20


def find_named_header(
    rows: list[Cells], size: int, options: TableOptions, earlier: Reading
) -> tuple[int, int]:
    """Finds the first row that best names the columns of texts and labels.

    Args:
        rows: The first rows that are not empty.
        size: The number of cells that most of them have.
        options: For the columns that the user named.
        earlier: For the columns that a model was trained on.

    Returns:
        The row's index, and how many of the two kinds of column it names, which may be 0.
    """
    texts = _folded_names([*options.text_columns, *earlier.text_columns])
    labels = _folded_names([*options.label_columns, *earlier.label_columns])

    def score(i: int) -> int:
        cells = {fold(cell) for cell in rows[i] if len(cell) < 200}
        named = bool(cells & (texts | TEXT_NAMES)) + bool(cells & (labels | LABEL_NAMES))
        if named != 1:
            return named
        # One name may be chance: the title "Reviews" above a table, or a label "question".
        if len(rows[i]) == 1 < size and all(len(row) > 1 for row in rows[i + 2 :]):
            return 0
        if cells & (texts | labels):
            return 1
        is_among_data = sum(len(row) >= size for row in rows[:i]) > (size > 1)
        is_beside_a_text = bool(cells & TEXT_NAMES) and any(map(_is_sentence, rows[i]))
        return int(not (is_among_data or is_beside_a_text or recurring(rows[i], rows[i + 1 :])))

    scores = [score(i) for i in range(min(len(rows), _TITLE_ROWS))]
    return scores.index(max(scores)), max(scores)


def _folded_names(columns: Iterable[str]) -> set[str]:
    return {fold(name) for name in columns if not name.isdecimal()}


def recurring(row: Cells, others: Iterable[Cells]) -> set[str]:
    """Returns the cells of a row that come again in their columns, as labels do and names don't."""
    pairs = (zip(row, other, strict=False) for other in others if other != row)
    return {cell for pair in pairs for cell, again in pair if cell and cell == again}


def is_header(first: Cells, below: list[Cells]) -> bool | None:
    """Returns whether a first row is a header, by the values below it; None if they don't tell."""
    if [cell for cell in first if cell] == [str(i) for i in range(sum(map(bool, first)))]:
        return True  # as pandas names columns that have no names
    if not first[0] and [row[0] for row in below[:3]] == ["0", "1", "2"]:
        return True  # as pandas leaves its index unnamed
    again = recurring(first, below)
    over_numbers = [
        bool(NUMBER.fullmatch(cell))
        for i, cell in enumerate(first)
        if cell and are_numbers([row[i] for row in below if i < len(row) and row[i]])
    ]
    has_name = any(fold(cell) in USUAL_NAMES for cell in set(first) - again)
    is_data = bool(again) or any(over_numbers)
    are_names = not all(over_numbers) or (has_name and not any(map(_is_sentence, first)))
    return None if is_data == are_names else are_names


def reads_as_names(first: Cells, below: list[Cells], options: TableOptions) -> bool:
    """Returns whether a row is worded like a header, such as `ticket_text` or `blurb,mood`."""
    if any(map(_is_sentence, first)):
        return False
    names = list(map(fold, first))
    words = {word for name in names for word in re.split(r"[\W\d_]+", name)}
    if words & USUAL_NAMES or any(map(ID_NAME.fullmatch, names[:1])):
        return True
    # Whoever chooses columns by number may well have no names to choose them by.
    if any(name.isdecimal() for name in (*options.text_columns, *options.label_columns)):
        return False
    with_phrases = sum(any(" " in cell for cell in row) for row in below)
    return are_single_words(first) and 2 * with_phrases > len(below)


def are_single_words(cells: Sequence[str]) -> bool:
    """Returns whether every cell is blank or one short word, as most names of columns are."""
    return all(re.fullmatch(r"[\w.-]{0,30}", cell, re.ASCII) for cell in map(fold, cells))


def _is_sentence(cell: str) -> bool:
    return len(cell.split(maxsplit=3)) > 3 or cell.endswith(("!", "?", "。"))
