"""JSON and JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any

from jaxnlp.errors import FileError
from jaxnlp.files.streams import LONGEST_RECORD, InputFile, format_suffix
from jaxnlp.files.tables.columns import TEXT_NAMES, fold
from jaxnlp.files.tables.table import HEAD_ROWS, Row, Table

LONGEST_DOCUMENT = 1_000_000_000  # characters; JSON Lines, read a line at a time, has no limit


def read_json_table(source: InputFile) -> Table:
    if _is_json_lines(source):
        return _table(source.name, lambda: _rows_of_lines(source), "line")
    records = _records(_parse(source.read_text(LONGEST_DOCUMENT), source.name), source.name)
    return _table(source.name, lambda: map(_row, range(1, len(records) + 1), records), "record")


def _table(name: str, rows: Callable[[], Iterator[Row]], unit: str) -> Table:
    head = list(islice(rows(), HEAD_ROWS))
    if not head:
        raise FileError(f"{name} holds no records")
    table = Table(name, keys_of(head), rows, unit)
    if not table.columns:
        raise FileError(f"{table.place(head[0])}: {head[0].fault or 'the record is empty'}")
    return table


def _parse(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        line = first_line + text.rstrip().count("\n", 0, error.pos)
        raise FileError(f"{name}, line {line}: not valid JSON ({error.msg})") from error
    except RecursionError:
        raise FileError(f"{name}, line {first_line}: the JSON is nested too deeply") from None
    except ValueError as error:  # a number of thousands of digits
        raise FileError(f"{name}, line {first_line}: not valid JSON ({error})") from error


def _is_json_lines(source: InputFile) -> bool:
    """Whether the file is an object on each line, and not one document."""
    with source.open_text() as text:
        lines = filter(str.strip, iter(lambda: text.readline(LONGEST_RECORD + 1), ""))
        first, *rest = [*islice(lines, 2)] or [""]
    is_named_so = format_suffix(source.name) in (".jsonl", ".ndjson")
    if len(first) > LONGEST_RECORD:  # a whole document may well be on one line
        return is_named_so
    if not (first.lstrip().startswith("{") and first.rstrip().endswith("}")):
        # A first record that is cut short is still a first record.
        return bool(rest) and first.strip().startswith('{"') and rest[0].startswith("{")
    if rest:
        return True
    # A lone record may hold a list of objects too, such as a question's answers.
    only = _parse(first, source.name)
    has_text = any(fold(key) in TEXT_NAMES and isinstance(only[key], str) for key in only)
    return (is_named_so and has_text) or not _holds_records(only)


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _holds_records(document: dict[str, Any]) -> bool:
    values = document.values()
    return any(map(_is_record_list, values)) or all(isinstance(v, list | dict) for v in values)


def keys_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.cells))


def _rows_of_lines(source: InputFile) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), start=1):
        if line.strip():
            try:
                yield _row(number, _parse(line, source.name, number))
            except FileError as error:
                yield Row(number, {}, str(error).removeprefix(f"{source.name}, line {number}: "))


def _row(number: int, record: Any) -> Row:
    if isinstance(record, dict):
        return Row(number, record)
    if isinstance(record, str):
        return Row(number, {"text": record})
    return Row(number, {}, f"a record must be a JSON object, not {type(record).__name__}")


def _records(document: Any, name: str) -> list[Any]:
    """A list of records; one under a key; or one of pandas' layouts."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise FileError(f"{name} holds neither a list of records nor an object")
    if not _holds_records(document):
        return [document]
    lists = {key: value for key, value in document.items() if _is_record_list(value)}
    if len(lists) > 1:
        raise FileError(f"{name} holds several lists of records, {list(lists)}; keep one to a file")
    if lists:
        return next(iter(lists.values()))
    if {"columns", "data"} <= document.keys():
        names = list(map(str, document["columns"]))
        rows = document["data"]
        return [dict(zip(names, r, strict=False)) if isinstance(r, list) else r for r in rows]
    if all(isinstance(column, dict) for column in document.values()):
        if all(key.isdecimal() for key in document):
            return list(document.values())
        index = dict.fromkeys(key for column in document.values() for key in column)
        return [{key: column.get(i) for key, column in document.items()} for i in index]
    if not all(isinstance(column, list) for column in document.values()):
        return [document]
    return [dict(zip(document, row, strict=True)) for row in zip_longest(*document.values())]
