"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any
from zipfile import ZipFile

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.streams import InputFile
from jaxnlp.files.tables.grid import GridRow, best_layout, find_layout
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.table import Row, Table

LARGEST_WORKBOOK = 2 << 30  # bytes, unpacked
_ROWS_AT_ONCE = 256


@contextmanager
def _workbook(source: InputFile) -> Iterator[Any]:
    import openpyxl

    with source.open_for_parser("an Excel workbook (.xlsx, without a password)") as stream:
        if sum(part.file_size for part in ZipFile(stream).infolist()) > LARGEST_WORKBOOK:
            raise FileError(f"{source.name} unpacks to more than {LARGEST_WORKBOOK >> 30} GB")
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not used
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            yield book


def _grid(sheet: Any) -> Iterator[GridRow]:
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


def read_workbook(source: InputFile, options: TableOptions) -> Table:
    with _workbook(source) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if options.sheet is not None:
            sheets = [s for s in book.worksheets if s.title.casefold() == options.sheet.casefold()]
            if not sheets:
                raise FileError(f"{source.name} has only the sheets {some_of(book.sheetnames, 30)}")
        layouts = {sheet.title: find_layout(_grid(sheet), options) for sheet in sheets}
    title, layout = best_layout(layouts, source.name)
    alike = [name for name, other in layouts.items() if other and other.names == layout.names]
    if len(alike) > 1:
        raise FileError(
            f"{source.name} has the same columns in the sheets {some_of(alike, 30)}; "
            "choose one with --sheet"
        )
    if sum(map(bool, layouts.values())) > 1:
        notify(f"{source.name}: reading only the sheet {title!r}")

    def rows() -> Iterator[Row]:
        with _workbook(source) as book:
            yield from layout.rows(_grid(book[title]), source.name, can_shift=False)

    return Table(f"{source.name}, sheet {title!r}", layout.names, rows, "row")
