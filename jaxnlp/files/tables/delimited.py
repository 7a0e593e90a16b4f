"""CSV and TSV: which separator a file has, and whether its quotation marks enclose fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from typing import Literal

from jaxnlp.errors import FileError
from jaxnlp.files.streams import LONGEST_RECORD, InputFile
from jaxnlp.files.tables.grid import GridRow, Layout, best_layout, find_layout, is_empty, width
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.table import HEAD_ROWS, Table

ONE_COLUMN = "\x1f"  # a separator that no text has
_HEAD_CHARACTERS = 1 << 20

# "spaced" allows spaces after a closing mark; "lenient" never fails, and only finds the header.
Quoting = Literal["strict", "spaced", "lenient", "none"]


def read_delimited(source: InputFile, options: TableOptions, usual_separator: str = ",") -> Table:
    separator, layout = detect_layout(source, options, usual_separator)
    quoting = _choose_quoting(source, separator, layout, options.quotes)
    reading = _Reading(source, separator, quoting, layout)
    return Table(
        source.name,
        layout.names,
        lambda: layout.rows(reading, source.name, can_shift=True),
        separator=usual_separator if separator == ONE_COLUMN else separator,
    )


def detect_layout(
    source: InputFile, options: TableOptions, usual_separator: str = ","
) -> tuple[str, Layout]:
    with source.open_text() as text:
        head = list(islice(StringIO(text.read(_HEAD_CHARACTERS), newline=""), 10 * HEAD_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None  # Excel's convention
    if declared:
        head[0] = ""
    given = options.separator or (declared and declared[1])
    separators = [given] if given else [usual_separator, *",\t;|".replace(usual_separator, "")]

    def layout(separator: str) -> Layout | None:
        quotings: tuple[Quoting, ...] = ("lenient", "none")
        found = [find_layout(_parse(head, separator, each), options) for each in quotings]
        return max(filter(None, found), key=Layout.merit, default=None)

    separator, best = best_layout({each: layout(each) for each in separators}, source.name)
    if len(best.names) == 1 or not (given or best.recognised or best.evenness > 0.6):
        return best_layout({ONE_COLUMN: layout(ONE_COLUMN)}, source.name)
    return separator, best


class _QuotingError(Exception):
    def __init__(self, line: int, error: csv.Error) -> None:
        self.line, self.is_too_long = line, "field limit" in str(error)


def _parse(
    lines: Iterable[str], separator: str, quoting: Quoting, first_line: int = 1
) -> Iterator[GridRow]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    if quoting == "spaced":
        closing = re.compile(f'" +(?={re.escape(separator)}|\r|$)')
        lines = (closing.sub('"', line) for line in lines)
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
class _Reading:
    """One way to read the file, from its header on: a title may have any quotation marks."""

    source: InputFile
    separator: str
    quoting: Quoting
    layout: Layout

    def __iter__(self) -> Iterator[GridRow]:
        first = self.layout.first_line - (self.layout.header is not None)
        lines = islice(self.source.lines(), first - 1, None)
        return _parse(lines, self.separator, self.quoting, first)

    def survey(self) -> tuple[int, int]:
        """How many rows have the wrong width, and how many rows there are."""
        size, misfits, count = len(self.layout.names), 0, 0
        for _, cells in self:
            if not is_empty(cells):
                count += 1
                misfits += len(cells) != size and not width(cells) <= size <= len(cells)
        return misfits, count


def _choose_quoting(
    source: InputFile, separator: str, layout: Layout, quotes: bool | None
) -> Quoting:
    """Reads the whole file in each way that it needs to, so that no row is swallowed."""
    if quotes is False:
        return "none"
    literal = _Reading(source, separator, "none", layout)
    quotings: tuple[Quoting, ...] = ("strict", "spaced")
    for quoting in quotings:
        try:
            misfits, count = _Reading(source, separator, quoting, layout).survey()
        except _QuotingError as error:
            failure = error
            continue
        # Programs that write tabs often quote nothing, so there a mark may be just a mark.
        if quotes or separator != "\t":
            return quoting
        literal_misfits, literal_count = literal.survey()
        if literal_misfits or (count == literal_count and not misfits):
            return quoting
        if misfits:
            return "none"
        raise FileError(
            f"{source.name} can be read in two ways: as {count} rows if quotation marks enclose "
            f"fields (--quotes), or as {literal_count} if they are plain text (--no-quotes)"
        )
    if not quotes and (separator == "\t" or not literal.survey()[0]):
        return "none"
    if failure.is_too_long:
        raise source.too_long(failure.line)
    raise FileError(
        f"{source.name}, line {failure.line}: a quoted field is not closed, or goes on after its "
        'closing mark; inside one, write a quotation mark twice ("")'
    )
