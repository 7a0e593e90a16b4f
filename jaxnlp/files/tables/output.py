"""Writing rows as CSV, TSV, JSON Lines or a workbook, with users' text kept as text."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time
from itertools import count
from typing import Any, Literal, TypeAlias, cast, get_args

from jaxnlp.errors import FileError
from jaxnlp.files.streams import COMPRESSED_SUFFIXES, PathLike, format_suffix
from jaxnlp.files.tables.table import cell_text
from jaxnlp.files.writing import write_bytes, write_text

OutputFormat = Literal["csv", "tsv", "jsonl", "xlsx"]
_WriteCells: TypeAlias = Callable[[Sequence[Any]], None]

LONGEST_CELL, MOST_SHEET_ROWS = 32_767, 1 << 20  # Excel's limits

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?%?")
# Controls, line separators, the marks that reverse the direction of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What XML cannot hold, and an underscore that would be read as the start of an escape.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def printable(text: str, keep: str = "") -> str:
    """Returns the text with escapes for the characters that a terminal acts on, but for `keep`."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def json_line(value: Any) -> str:
    """Returns a value as one line of JSON that is safe to show on a terminal."""
    text = json.dumps(_finite(value), ensure_ascii=False, default=lambda v: cell_text(v) or str(v))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _finite(value: Any) -> Any:
    """Returns the value with None for NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(value: Any) -> str:
    return json_line(value) if isinstance(value, list | dict) else cell_text(value) or ""


def spreadsheet_cell(value: Any) -> str:
    """Returns a value as a CSV field, with an apostrophe before what would run as a formula."""
    text = _as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def output_format(path: PathLike, chosen: OutputFormat | None) -> OutputFormat:
    """Returns the chosen format, or else the one that the name ends in; CSV for `-`."""
    name = os.fspath(path)
    found = chosen or ("csv" if name == "-" else format_suffix(name)[1:])
    if found not in get_args(OutputFormat):
        raise FileError(f"cannot tell a format for {name}; end it in .csv, .tsv, .jsonl or .xlsx")
    if found == "xlsx" and (name == "-" or name.lower().endswith(COMPRESSED_SUFFIXES)):
        raise FileError("a workbook must be written to a file whose name ends in .xlsx")
    return cast(OutputFormat, found)


@contextmanager
def write_table(
    path: PathLike, kind: OutputFormat, columns: Sequence[str], separator: str | None = None
) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Opens a table for writing, and gives a function that writes one row from a dict.

    Args:
        path: A file, which appears only when it is complete, or `-` for standard output.
        kind: The format.
        columns: The header. JSON Lines has none, and keeps every key of every row.
        separator: That of the input; CSV keeps a semicolon.
    """
    if kind == "jsonl":
        with write_text(path) as stream:
            yield lambda row: stream.write(json_line(row) + "\n")
        return
    delimiter = "\t" if kind == "tsv" else ";" if separator == ";" else ","
    with _write_sheet(path) if kind == "xlsx" else _write_delimited(path, delimiter) as write:
        write(columns)
        yield lambda row: write([row.get(name) for name in columns])


@contextmanager
def _write_delimited(path: PathLike, delimiter: str) -> Iterator[_WriteCells]:
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    with write_text(path, "utf-8-sig") as stream:
        writer, to_terminal = csv.writer(stream, delimiter=delimiter), stream.isatty()

        def write(values: Sequence[Any]) -> None:
            cells = map(spreadsheet_cell, values)
            writer.writerow(map(printable, cells) if to_terminal else cells)

        yield write


@contextmanager
def _write_sheet(path: PathLike) -> Iterator[_WriteCells]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)  # which keeps its rows in a temporary file
    sheet, numbers = book.create_sheet("Sheet1"), count(1)

    def cell(value: Any) -> Any:
        if not isinstance(value := _sheet_value(value), str):
            return value
        if len(value) > LONGEST_CELL:
            raise too_large(f"a cell holds at most {LONGEST_CELL:,} characters")
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # never a formula or an error code, whatever it starts with
        return text

    def too_large(limit: str) -> FileError:
        return FileError(f"cannot write {path}: {limit}; write a .csv or .jsonl file instead")

    def write(values: Sequence[Any]) -> None:
        if next(numbers) > MOST_SHEET_ROWS:
            raise too_large(f"a sheet holds at most {MOST_SHEET_ROWS:,} rows")
        sheet.append(list(map(cell, values)))

    try:
        with write_bytes(path) as stream:
            yield write
            book.save(stream)
    finally:
        if not sheet.closed:
            sheet.close()


def _sheet_value(value: Any) -> Any:
    """Returns a value that Excel holds exactly as it is, and any other as escaped text."""
    if isinstance(value, int | float) and abs(value) < 1e15:
        return value
    if isinstance(value, date | time) and getattr(value, "tzinfo", None) is None:
        return value
    return _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", _as_text(value)) or None
