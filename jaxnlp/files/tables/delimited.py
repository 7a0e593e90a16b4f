"""CSV and TSV: which separator a file has, and how its quotation marks are meant."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from io import StringIO
from itertools import islice
from typing import Literal

from jaxnlp.errors import FileError, notify, option
from jaxnlp.files.streams import LONGEST_RECORD, InputFile
from jaxnlp.files.tables.grid import LONG_HEAD_ROWS, GridRow, Layout, find_layout, is_empty, width
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.table import HEAD_ROWS, Table

ONE_COLUMN = "\x1f"  # a separator that no text has
_HEAD_CHARACTERS = 1 << 20
_DECLARATION = re.compile(r'"?sep=(.)"?\s*')  # Excel's convention for a first line
_ESCAPE = re.compile(r'\\(["\\])')

# "spaced" allows spaces after a closing mark, and "escaped" a backslash before an inner one.
# "lenient" never fails, and only finds the header.
Quoting = Literal["strict", "spaced", "escaped", "lenient", "none"]


def read_delimited(
    source: InputFile, options: TableOptions, earlier: Reading, usual_separator: str = ","
) -> Table:
    """Returns the table in a file whose columns are divided by one character."""
    separator, layout = detect_layout(source, options, earlier, usual_separator)
    grid = _Grid(source, separator, "strict", layout.first_line, len(layout.names))
    grid = replace(grid, quoting=_choose_quoting(grid, options.quotes, earlier.quotes))
    if separator == ONE_COLUMN:
        separator = usual_separator
    lossless_format = None if layout.titles else "tsv" if separator == "\t" else "csv"
    return layout.table(
        source.name,
        lambda: grid,
        "line",
        separator=separator,
        first_row=layout.first_line + (layout.header is not None),
        lossless_format=lossless_format,
    )


def detect_layout(
    source: InputFile, options: TableOptions, earlier: Reading, usual_separator: str = ","
) -> tuple[str, Layout]:
    """Returns the separator that makes the best table of a file's start, and its layout."""
    with source.open_text() as text:
        head = list(islice(StringIO(text.read(_HEAD_CHARACTERS), newline=""), LONG_HEAD_ROWS))
    declared = _DECLARATION.fullmatch(head[0]) if head else None
    first_line = 2 if declared else 1
    given = options.separator or (declared and declared[1])
    remembered = (earlier.separator or "").strip()
    separators = given or dict.fromkeys(f"{usual_separator},\t;|{remembered}")

    def best(separators: Iterable[str]) -> tuple[str, Layout]:
        quotings: tuple[Quoting, ...] = ("lenient", "none")
        found = []
        for separator in separators:
            for quoting in quotings:
                grid = _parse(head[first_line - 1 :], separator, quoting, first_line)
                if layout := find_layout(grid, options, earlier):
                    found.append((separator, layout))
        if not found:
            raise FileError(f"{source.name} is empty")
        separator, layout = max(found, key=lambda each: each[1].merit())
        return separator, replace(layout, first_line=max(first_line, layout.first_line))

    separator, layout = best(separators)
    if len(layout.names) == 1 or not (given or layout.recognised or layout.evenness > 0.6):
        return best(ONE_COLUMN)
    return separator, layout


class _QuotingError(Exception):
    def __init__(self, line: int, error: csv.Error) -> None:
        self.line = line
        self.is_too_long = "field limit" in str(error)
        self.is_unclosed = self.is_too_long or "end of data" in str(error)


def _parse(
    lines: Iterable[str], separator: str, quoting: Quoting, first_line: int
) -> Iterator[GridRow]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    if quoting == "spaced":
        closing = re.compile(f'" +(?={re.escape(separator)}|\r|$)')
        lines = (closing.sub('"', line) for line in lines)
    if quoting == "escaped":  # csv's own `escapechar` would drop every other backslash too
        lines = (_ESCAPE.sub(lambda m: '""' if m[1] == '"' else "\\", line) for line in lines)
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        strict=quoting != "lenient",
        skipinitialspace=True,
    )
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise _QuotingError(line, error) from error


@dataclass(frozen=True)
class _Grid:
    """One way to read the file, from a line on: a title may have any quotation marks."""

    source: InputFile
    separator: str
    quoting: Quoting
    first_line: int
    columns: int

    def __iter__(self) -> Iterator[GridRow]:
        lines = islice(self.source.lines(), self.first_line - 1, None)
        return _parse(lines, self.separator, self.quoting, self.first_line)

    def failure(self, rows: int | None = None) -> _QuotingError | None:
        """Returns what stops this reading in its first rows, or in all of them."""
        try:
            deque(islice(self, rows), maxlen=0)
        except _QuotingError as error:
            return error
        return None

    def fits(self) -> Iterator[bool]:
        """Yields, for each row that is not empty, whether it is as wide as the table."""
        size = self.columns
        for _, cells in self:
            if not is_empty(cells):
                yield len(cells) == size or width(cells) <= size <= len(cells)


def _choose_quoting(grid: _Grid, quotes: bool | None, earlier: bool | None) -> Quoting:
    """Reads the whole file in each way that it needs to, so that no row is swallowed."""
    if quotes is False:
        return "none"
    failure = grid.failure()
    if failure and not failure.is_too_long:
        repairs: tuple[Quoting, ...] = ("spaced", "escaped")
        for quoting in repairs:
            # Trying the row that failed first spares a large file a whole pass.
            repaired = replace(grid, quoting=quoting)
            if not (replace(repaired, first_line=failure.line).failure(1) or repaired.failure()):
                grid, failure = repaired, None
                break
    # Programs that write tabs often quote nothing, so there a mark may be just a mark.
    if grid.separator == "\t" and not quotes:
        return "none" if failure else _choose_for_tabs(grid, earlier)
    if failure:
        return _plain_marks_or_error(grid, failure, quotes, earlier)
    if grid.quoting == "escaped":
        notify(f'{grid.source.name}: reading \\" as a quotation mark')
    return grid.quoting


def _choose_for_tabs(quoted: _Grid, earlier: bool | None) -> Quoting:
    """Returns the reading under which the rows fit, in a file that both readings get through."""
    plain = list(replace(quoted, quoting="none").fits())
    if not all(plain):
        return quoted.quoting
    enclosed = list(quoted.fits())
    if not all(enclosed):
        return "none"
    if len(enclosed) == len(plain):
        return quoted.quoting
    if earlier is not None:
        return quoted.quoting if earlier else "none"
    raise FileError(
        f"{quoted.source.name} can be read in two ways: as {len(enclosed)} rows if quotation marks "
        f"enclose fields ({option('quotes', True)}), or as {len(plain)} if they are plain text "
        f"({option('quotes', False)})"
    )


def _plain_marks_or_error(
    grid: _Grid, failure: _QuotingError, quotes: bool | None, earlier: bool | None
) -> Quoting:
    """Returns "none" if marks that enclose no fields are clearly text, and raises otherwise."""
    plain, name = replace(grid, quoting="none"), grid.source.name
    starts = grid.first_line, failure.line
    may_be_plain = not quotes and all(
        all(islice(replace(plain, first_line=line).fits(), HEAD_ROWS)) for line in starts
    )
    # A mark that is never closed may as well be the sign of a damaged file.
    if may_be_plain and (earlier is False or not failure.is_unclosed) and all(plain.fits()):
        notify(f"{name}: reading quotation marks as plain text, because of line {failure.line}")
        return "none"
    if failure.is_too_long:
        cause = f"is not closed within the limit of {LONGEST_RECORD:,} characters"
    else:
        cause = "is not closed, or goes on after its closing mark"
    advice = 'inside one, write a quotation mark twice ("")'
    if may_be_plain and failure.is_unclosed:
        advice += f". If this file's marks are plain text, pass {option('quotes', False)}"
    raise FileError(f"{name}, line {failure.line}: a quoted field {cause}; {advice}")
