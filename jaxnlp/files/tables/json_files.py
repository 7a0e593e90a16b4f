"""JSON and JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from jaxnlp.errors import FileError, option, some_of
from jaxnlp.files.streams import LONGEST_RECORD, InputFile, format_suffix
from jaxnlp.files.tables.grid import find_layout
from jaxnlp.files.tables.names import TEXT_NAMES, fold
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.table import HEAD_ROWS, Row, Table, value_at

LONGEST_DOCUMENT = 1_000_000_000  # characters; JSON Lines, read a line at a time, has no limit


def read_json_table(source: InputFile, options: TableOptions, earlier: Reading) -> Table:
    """Returns the table in a JSON Lines file, or in a JSON document, which is parsed whole."""
    name = source.name
    if options.records is None and _is_json_lines(source):
        table = _table(name, lambda: _rows_of_lines(source), "line")
        return replace(table, lossless_format="jsonl")
    records = _records(_parse(source.read_text(LONGEST_DOCUMENT), name), name, options.records)
    if records and all(isinstance(record, list) for record in records):
        # Programs that write rows as arrays seldom begin with a header.
        layout = find_layout(enumerate(records, start=1), options, earlier)
        if layout and options.header is None and not layout.recognised:
            layout = find_layout(enumerate(records, 1), replace(options, header=False), earlier)
        if layout:
            return layout.table(name, lambda: enumerate(records, start=1), "record")
    return _table(name, lambda: map(_row, range(1, len(records) + 1), records), "record")


def _table(name: str, rows: Callable[[], Iterator[Row]], unit: str) -> Table:
    head = list(islice(rows(), HEAD_ROWS))
    if not head:
        raise FileError(f"{name} holds no records")
    table = Table(name, keys_of(head), rows, unit, header=True)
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
    """Returns whether the file is an object on each line, and not one document."""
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


def _record_lists(document: dict[str, Any]) -> dict[str, list[Any]]:
    """Returns the lists of records that lie least deep in a document, by their dotted paths."""
    level = document
    while level:
        lists = {path: value for path, value in level.items() if isinstance(value, list) and value}
        # Lists of lists beside as many plain values are a column, such as each text's labels.
        columns = {len(value) for value in lists.values() if not isinstance(value[0], list | dict)}
        if found := {
            path: value
            for path, value in lists.items()
            if isinstance(value[0], dict)
            or (isinstance(value[0], list) and len(value) not in columns)
        }:
            return found
        level = {
            f"{path}.{key}": inner
            for path, value in level.items()
            if isinstance(value, dict)
            for key, inner in value.items()
            if not key.isdecimal()  # pandas' row numbers
        }
    return {}


def _holds_records(document: dict[str, Any]) -> bool:
    are_columns = all(isinstance(value, list | dict) for value in document.values())
    return are_columns or bool(_record_lists(document))


def keys_of(rows: Iterable[Row]) -> list[str]:
    """Returns every column that any of the rows has, in the order in which they appear."""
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


def _records(document: Any, name: str, path: str | None) -> list[Any]:
    """Returns a document's records: its one list of them, or those of a layout by columns."""
    if path is not None and (document := value_at(document, path)) is None:
        raise FileError(f"{name} holds nothing under {path!r}")
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise FileError(f"{name} holds neither a list of records nor an object")
    if not _holds_records(document):
        return [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names, rows = list(map(str, document["columns"])), document["data"]
        return [dict(zip(names, r, strict=False)) if isinstance(r, list) else r for r in rows]
    if any(map(str.isdecimal, document)) or not (lists := _record_lists(document)):
        return _records_of_columns(document, name)
    if len(lists) == 1:
        return next(iter(lists.values()))
    paths = [f"{path}.{inner}" if path else inner for inner in lists]
    example = next((each for each in paths if "train" in each), paths[0])
    raise FileError(
        f"{name} holds several lists of records, {some_of(paths, 30)}; choose one, as with "
        f"{option('records', example)}"
    )


def _records_of_columns(document: dict[str, Any], name: str) -> list[Any]:
    """Returns the records of an object that has an entry for each column, or for each record."""
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        index = dict.fromkeys(key for value in values for key in value)
        if all(map(str.isdecimal, document)) or TEXT_NAMES.intersection(map(fold, index)):
            return values
        return [{key: column.get(i) for key, column in document.items()} for i in index]
    if not all(isinstance(value, list) for value in values):
        return [document]
    if len(set(map(len, values))) > 1:
        raise FileError(
            f"{name} holds lists of different lengths, {some_of(document)}, which make no table; "
            'save it as JSON Lines, with {"text": ..., "label": ...} on each line'
        )
    return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
