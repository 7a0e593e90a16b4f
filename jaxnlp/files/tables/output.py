"""Writing rows as CSV, TSV or JSON Lines, with users' text kept as text."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from jaxnlp.errors import FileError
from jaxnlp.files.streams import PathLike, format_suffix
from jaxnlp.files.tables.table import cell_text
from jaxnlp.files.writing import write_text

OutputFormat = Literal["csv", "tsv", "jsonl"]

_FORMATS: dict[str, OutputFormat] = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl"}
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?%?")
# Controls, line separators, the marks that reverse the direction of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """With escapes in place of characters that a terminal would act on, except those to keep."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def json_line(value: Any) -> str:
    text = json.dumps(_finite(value), ensure_ascii=False, default=lambda v: cell_text(v) or str(v))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def spreadsheet_cell(value: Any) -> str:
    """An apostrophe in front keeps a spreadsheet from running a text as a formula."""
    text = json_line(value) if isinstance(value, list | dict) else cell_text(value) or ""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def output_format(path: PathLike, chosen: OutputFormat | None) -> OutputFormat:
    name = os.fspath(path)
    found = chosen or ("csv" if name == "-" else _FORMATS.get(format_suffix(name)))
    if found is None:
        raise FileError(f"cannot tell a format from {name}; end it in .csv, .tsv or .jsonl")
    return found


@contextmanager
def write_table(
    path: PathLike, kind: OutputFormat, columns: Sequence[str], separator: str = ","
) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Gives a function that writes one row."""
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    with write_text(path, "utf-8" if kind == "jsonl" else "utf-8-sig") as stream:
        if kind == "jsonl":
            yield lambda row: stream.write(json_line(row) + "\n")
            return
        delimiter = "\t" if kind == "tsv" else separator if separator == ";" else ","
        writer, to_terminal = csv.writer(stream, delimiter=delimiter), stream.isatty()

        def write(values: Sequence[Any]) -> None:
            cells = map(spreadsheet_cell, values)
            writer.writerow(map(printable, cells) if to_terminal else cells)

        write(columns)
        yield lambda row: write([row.get(name) for name in columns])
