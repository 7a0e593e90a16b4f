"""Finding the table in a grid of cells, below any title and among any empty rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

from jaxnlp.errors import FileError, notify
from jaxnlp.files.tables import columns
from jaxnlp.files.tables.options import LabelOptions, TableOptions
from jaxnlp.files.tables.table import HEAD_ROWS, Row, cell_text

GridRow: TypeAlias = tuple[int, Sequence[Any]]  # a line or row number, and the cells

_TITLE_ROWS = 20


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: Sequence[Any] | None
    first_line: int  # no data lies before it
    recognised: int  # how many of the text and label columns the header names
    evenness: float  # the share of the first rows that have the same width, if that is 2 or more
    rows_seen: int

    def merit(self) -> tuple[int, float, int]:
        return self.recognised, self.evenness, self.rows_seen

    def rows(self, grid: Iterable[GridRow], source: str, *, can_shift: bool) -> Iterator[Row]:
        """`can_shift`: whether a stray separator may have pushed cells into other columns."""
        size, repeats = len(self.names), 0
        for line, cells in grid:
            if line < self.first_line or (is_empty(cells) and not (size == 1 and cells == [""])):
                continue
            if cells == ["```"]:  # the end of a table pasted from Markdown
                continue
            if cells == self.header and size > 1:
                repeats += 1
                continue
            names, fault = self.names, None
            if len(cells) > size and (found := width(cells)) > size:
                names = [*names, *(f"column {i + 1}" for i in range(size, found))]
                if can_shift:
                    fault = (
                        f"{found} fields where the table has {size}; a text that holds the "
                        "separator needs quotation marks around it"
                    )
            yield Row(line, dict(zip(names, cells, strict=False)), fault)
        if repeats:
            notify(f"{source}: skipped {repeats} repeats of the header row")


def is_empty(cells: Sequence[Any]) -> bool:
    for cell in cells:  # several times faster than `all`, and called twice for every row
        if cell is not None and (not isinstance(cell, str) or cell.strip()):
            return False
    return True


def width(cells: Sequence[Any]) -> int:
    """Without the empty cells at the end."""
    size = len(cells)
    while size and is_empty(cells[size - 1 : size]):
        size -= 1
    return size


def find_layout(grid: Iterable[GridRow], options: TableOptions) -> Layout | None:
    """None for a grid with nothing in it."""
    head = list(islice((row for row in grid if not is_empty(row[1])), HEAD_ROWS))
    if not head:
        return None
    texts = [[(cell_text(cell) or "").strip() for cell in cells] for _, cells in head]
    widths = [width(cells) for cells in texts]
    usual, count = max(Counter(widths).items(), key=lambda item: item[::-1])
    evenness = count / len(head) if usual > 1 else 0
    start, recognised = _named_header(texts, usual, options)
    if not recognised:
        start = next(i for i, size in enumerate(widths) if size >= usual)
    has_header = options.header
    if has_header is None:
        has_header = bool(recognised) or (usual > 1 and not _is_data(texts[start:]))
    if not has_header:
        names = [f"column {i + 1}" for i in range(usual)]
        return Layout(names, None, head[0][0], 0, evenness, len(head))
    line, cells = head[start]
    names = _unique(texts[start][: widths[start]])
    return Layout(names, cells, line + 1, recognised, evenness, len(head))


def _named_header(texts: list[list[str]], usual: int, options: TableOptions) -> tuple[int, int]:
    """The first of the rows that name most of the wanted columns, and how many it names."""
    label_column = options.label_column if isinstance(options, LabelOptions) else None
    wanted = (
        columns.names_for(options.text_column, columns.TEXT_NAMES),
        columns.names_for(label_column, columns.LABEL_NAMES),
    )

    def score(i: int) -> int:
        folded = {columns.fold(cell) for cell in texts[i] if len(cell) < 200}
        named = sum(not folded.isdisjoint(names) for names in wanted)
        if named != 1:
            return named
        # One name may be chance: the title "Reviews" above a table, or a label "question".
        is_title = width(texts[i]) == 1 < usual and all(width(row) > 1 for row in texts[i + 2 :])
        is_among_data = sum(width(row) >= usual for row in texts[:i]) > (usual > 1)
        return int(not (is_title or is_among_data or _is_data(texts[i:])))

    scores = [score(i) for i in range(min(len(texts), _TITLE_ROWS))]
    return scores.index(max(scores)), max(scores)


def _is_data(texts: list[list[str]]) -> bool:
    """Whether a cell of the first row comes again in its column, as a label does, not a name."""
    first, *rest = texts
    return any(
        cell and any(row[place : place + 1] == [cell] and row != first for row in rest)
        for place, cell in enumerate(first)
    )


def _unique(header: Sequence[str]) -> list[str]:
    names, seen = [], Counter[str]()
    for place, cell in enumerate(header):
        name = cell or f"column {place + 1}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def best_layout(layouts: dict[str, Layout | None], source: str) -> tuple[str, Layout]:
    """The reading that names the most columns, then the most even one, then the first."""
    found = {key: layout for key, layout in layouts.items() if layout}
    if not found:
        raise FileError(f"{source} is empty")
    return max(found.items(), key=lambda item: item[1].merit())
