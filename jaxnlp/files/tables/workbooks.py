"""Reading Excel workbooks."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any
from zipfile import ZipFile

from jaxnlp.errors import FileError, notify, option, some_of
from jaxnlp.files.streams import InputFile
from jaxnlp.files.tables.grid import GridRow, find_layout, is_empty
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.table import Table

LARGEST_WORKBOOK = 2 << 30  # bytes, unpacked
_ROWS_AT_ONCE = 256
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(source: InputFile, options: TableOptions, earlier: Reading) -> Table:
    """Returns the table in the chosen sheet, or in the one sheet that clearly holds it."""
    with _workbook(source) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if options.sheet is not None:
            sheets = [s for s in book.worksheets if s.title.casefold() == options.sheet.casefold()]
            if not sheets:
                raise FileError(f"{source.name} has only the sheets {some_of(book.sheetnames, 30)}")
        found = {sheet.title: find_layout(_grid(sheet), options, earlier) for sheet in sheets}
    layouts = {title: layout for title, layout in found.items() if layout}
    if not layouts:
        raise FileError(f"{source.name} is empty")
    merits = {title: (each.recognised, len(each.names) > 1) for title, each in layouts.items()}
    title, *alike = [title for title in layouts if merits[title] == max(merits.values())]
    if alike:
        raise FileError(
            f"{source.name} has tables in the sheets {some_of([title, *alike], 30)}; "
            f"choose one with {option('sheet')}"
        )
    if len(layouts) > 1:
        notify(f"{source.name}: reading only the sheet {title!r}")

    def grid() -> Iterator[GridRow]:
        with _workbook(source) as book:
            yield from _grid(book[title])

    return layouts[title].table(f"{source.name}, sheet {title!r}", grid, "row")


@contextmanager
def _workbook(source: InputFile) -> Iterator[Any]:
    import openpyxl

    with source.open_for_parser("an Excel workbook (.xlsx, without a password)") as stream:
        _check_archive(ZipFile(stream), source.name)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not used
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            yield book


def _check_archive(archive: ZipFile, name: str) -> None:
    """Raises for a zip file that would fill the memory, or that is no workbook."""
    parts = archive.infolist()
    # No real sheet packs a hundredfold, so a large one that does is refused below the limit too.
    packed = sum(part.compress_size for part in parts)
    limit = min(LARGEST_WORKBOOK, max(100 << 20, 100 * packed))
    if sum(part.file_size for part in parts) > limit:
        raise FileError(f"{name} unpacks to more than {limit >> 20:,} MB")
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", part.filename) for part in parts):
        raise FileError(
            f"{name} is a zip archive of {some_of(archive.namelist(), 3)}, not an Excel workbook. "
            "Unpack it or, if it is another program's document, save its table as CSV or .xlsx"
        )


def _grid(sheet: Any) -> Iterator[GridRow]:
    """Yields a sheet's rows. Cells that are merged down a column each get the merged value."""
    merges = _merges(sheet)
    spreading: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the value
    for number, cells in _rows(sheet):
        for column, last in merges.get(number, ()):
            spreading[column] = last, cells[column] if column < len(cells) else None
        if spreading and not is_empty(cells):
            spreading = {column: each for column, each in spreading.items() if each[0] >= number}
            for column, (_, value) in spreading.items():
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        yield number, cells


def _merges(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """Returns the column and the last row of each merged range, by its first row."""
    from openpyxl.utils import range_boundaries

    # openpyxl gives them only if it holds the whole sheet in memory.
    ranges, text = set(), b""
    with sheet._get_source() as xml:
        while block := xml.read(1 << 20):
            text = text[-100:] + block
            ranges.update(_MERGED_RANGE.findall(text))
    merges = defaultdict(list)
    for column, first, _, last in (range_boundaries(each.decode()) for each in ranges):
        merges[first].append((column - 1, last))
    return merges


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.utils.escape import unescape

    def clean(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        if cell in ERROR_CODES:
            return None
        if "_x" not in cell:
            return cell
        # An escape is a UTF-16 unit, so the two halves of an emoji must be joined.
        return unescape(cell).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    sheet.reset_dimensions()  # some programs record the size wrongly
    rows = enumerate(sheet.iter_rows(values_only=True), start=1)
    while True:
        # openpyxl warns of drop-down lists and the like. The filter must not last over a yield.
        with warnings.catch_warnings(action="ignore"):
            block = list(islice(rows, _ROWS_AT_ONCE))
        if not block:
            return
        for number, cells in block:
            yield number, [clean(cell) for cell in cells]
