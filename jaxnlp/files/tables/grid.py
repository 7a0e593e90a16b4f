"""Finding the table in a grid of cells, below any title and among any empty rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

from jaxnlp.errors import FileError, notify, option, some_of
from jaxnlp.files.tables import headers
from jaxnlp.files.tables.names import USUAL_NAMES, fold
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.table import HEAD_ROWS, Row, Table, cell_text

GridRow: TypeAlias = tuple[int, Sequence[Any]]  # a line or row number, and the cells

LONG_HEAD_ROWS = 10 * HEAD_ROWS  # enough for a label to come again, among hundreds
_FENCE = ["```"]  # the end of a table pasted from Markdown


@dataclass(frozen=True)
class Layout:
    """Where a table lies in a grid.

    Attributes:
        names: Those of its columns.
        header: The header's cells, if it has one.
        first_line: The number of the header's row, or else of the grid's first.
        recognised: How many of the text and label columns the header names.
        evenness: The share of the first rows that have the usual width, if that is 2 or more.
        rows_seen: How many rows those were.
        titles: How many rows lie above the header.
        doubt: Why the header cannot be told, if it cannot.
        note: What was assumed about the header, if anything.
    """

    names: list[str]
    header: Sequence[Any] | None
    first_line: int
    recognised: int
    evenness: float
    rows_seen: int
    titles: int = 0
    doubt: str | None = None
    note: str | None = None

    def merit(self) -> tuple[int, float, int]:
        """Returns a key by which the better of two readings of one file is the greater."""
        return self.recognised, self.evenness, self.rows_seen

    def table(
        self, name: str, grid: Callable[[], Iterable[GridRow]], unit: str, **details: Any
    ) -> Table:
        """Returns the table that lies so in the grid, unless its header is in doubt."""
        if self.doubt:
            raise FileError(f"{name}, {unit} {self.doubt}")
        if self.note:
            notify(f"{name}, {unit} {self.note}")
        can_shift = "separator" in details
        details |= {"header": self.header is not None, "titles": self.titles}
        return Table(name, self.names, lambda: self._rows(grid(), can_shift), unit, **details)

    def _rows(self, grid: Iterable[GridRow], can_shift: bool) -> Iterator[Row]:
        """With `can_shift`, a stray separator may have pushed cells into other columns."""
        size, first = len(self.names), self.first_line + (self.header is not None)
        unseen = 0  # blank rows that show only if something follows them
        for line, cells in grid:
            if line < first or cells == _FENCE:
                continue
            is_blank = is_empty(cells)
            if is_blank and not (can_shift and cells):
                unseen += 1
                continue
            if unseen:
                yield from (Row(above, {}, filler="blank") for above in range(line - unseen, line))
                unseen = 0
            names, fault, filler = self.names, None, None
            if is_blank:
                filler = "blank"
            elif cells == self.header and size > 1:
                filler = "repeating the header"
            elif len(cells) > size and (found := width(cells)) > size:
                names = [*names, *(f"column {i + 1}" for i in range(size, found))]
                if can_shift:
                    fault = (
                        f"{found} fields where the table has {size}; a text that holds the "
                        "separator needs quotation marks around it"
                    )
            yield Row(line, dict(zip(names, cells)), fault, filler)  # noqa: B905 (it is slower)


def is_empty(cells: Sequence[Any]) -> bool:
    """Returns whether a row holds nothing but white space."""
    for cell in cells:  # several times faster than `all`, and called for every row
        if cell is not None and (not isinstance(cell, str) or cell.strip()):
            return False
    return True


def width(cells: Sequence[Any]) -> int:
    """Returns a row's number of cells, without the empty ones at its end."""
    size = len(cells)
    while size and is_empty(cells[size - 1 : size]):
        size -= 1
    return size


def find_layout(grid: Iterable[GridRow], options: TableOptions, earlier: Reading) -> Layout | None:
    """Returns the layout that a grid's first rows show, or None if the grid is empty."""
    filled = (row for row in grid if not is_empty(row[1]))
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        return None
    rows = [_as_text(cells) for _, cells in head]
    size, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])
    evenness = count / len(head) if size > 1 else 0
    numbered = Layout([f"column {i + 1}" for i in range(size)], None, 1, 0, evenness, len(head))
    if options.header is False:
        return numbered

    start, recognised = headers.find_named_header(rows, size, options, earlier)
    if not recognised:
        start = next(i for i, row in enumerate(rows) if len(row) >= size)
    (line, cells), first = head[start], rows[start]
    named = Layout(_unique(first), cells, line, recognised, evenness, len(head), titles=start)
    if options.header:
        return named
    if recognised == 2 or (recognised and size == 1):
        return _check_titles(named, rows)
    if size == 1:
        return numbered

    below = rows[start + 1 :] + [_as_text(cells) for _, cells in islice(filled, LONG_HEAD_ROWS)]
    again = headers.recurring(first, below)
    if recognised and USUAL_NAMES.isdisjoint(map(fold, again)):  # else the name is a rare label
        return _check_titles(named, rows)
    verdict = headers.is_header(first, below)
    if verdict is not None:
        return named if verdict else numbered
    if earlier.header is False and numbered.names == earlier.columns:
        return numbered
    if not again and headers.reads_as_names(first, below, options):
        return replace(named, note=f"{line}: taking {some_of(first)} as the header")
    doubt = (
        f"{line}: cannot tell whether {some_of(first)} is a header or a row of data; "
        f"pass {option('header', True)} or {option('header', False)}"
    )
    return replace(numbered, doubt=doubt)


def _check_titles(layout: Layout, rows: list[headers.Cells]) -> Layout:
    """Marks a layout whose header has rows above it that may be data, as after sorting."""
    above = [row for row in rows[: layout.titles] if len(row) >= len(layout.names) > 1]
    if any(headers.recurring(row, rows) for row in above):
        doubt = (
            f"{layout.first_line}: the header has rows of data above it. Move it to the top or, "
            f"if those rows are titles, pass {option('header', True)}"
        )
        return replace(layout, doubt=doubt)
    if above:
        note = f"{layout.first_line}: passed over {layout.titles} rows above this header"
        return replace(layout, note=note)
    return layout


def _as_text(cells: Sequence[Any]) -> headers.Cells:
    texts = (str(cell) if isinstance(cell, list | dict) else cell_text(cell) for cell in cells)
    return [(text or "").strip() for text in islice(texts, width(cells))]


def _unique(header: Sequence[str]) -> list[str]:
    names, seen = [], Counter[str]()
    for place, cell in enumerate(header):
        name = cell or f"column {place + 1}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
