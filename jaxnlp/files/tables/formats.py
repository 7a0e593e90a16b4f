"""Opening a table of texts, whatever its format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.streams import InputFile, PathLike, files_under, format_suffix, input_file
from jaxnlp.files.tables import columns
from jaxnlp.files.tables.delimited import detect_layout, read_delimited
from jaxnlp.files.tables.json_files import read_json_table
from jaxnlp.files.tables.options import Format, TableOptions
from jaxnlp.files.tables.parquet import read_parquet
from jaxnlp.files.tables.table import Row, Table
from jaxnlp.files.tables.workbooks import read_workbook

_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}
_SIGNATURES: dict[bytes, Format] = {
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"PAR1": "parquet",
}
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")


@contextmanager
def open_table(path: PathLike, options: TableOptions, *, labelled: bool) -> Iterator[Table]:
    """`labelled`: whether labels are wanted. If not, a file may be just a text on each line."""
    with input_file(path, options.encoding) as source:
        if source.path.is_dir():
            yield _read_folder(source, labelled)
            return
        match options.format or _detect_format(source, options, labelled):
            case "csv":
                yield read_delimited(source, options, ",")
            case "tsv":
                yield read_delimited(source, options, "\t")
            case "json":
                yield read_json_table(source)
            case "excel":
                yield read_workbook(source, options)
            case "parquet":
                yield read_parquet(source)
            case "fasttext":
                yield _read_fasttext(source)
            case "lines":
                yield _read_lines(source)


def _detect_format(source: InputFile, options: TableOptions, labelled: bool) -> Format:
    if (signature := source.head(4)) in _SIGNATURES:
        return _SIGNATURES[signature]
    with source.open_text() as text:
        start = text.read(1 << 16).lstrip()
    by_name = _SUFFIXES.get(format_suffix(source.name))
    if not start:
        if labelled or by_name:
            raise FileError(f"{source.name} is empty")
        return "lines"
    lines = [line for line in islice(re.split("[\r\n]+", start), 5) if line.strip()]
    if not by_name or start.startswith("__label__"):
        if any(map(_FASTTEXT_LABEL.search, lines)) and not re.match(r"__label__\S*,", start):
            return "fasttext"
        if re.match(r'\{\s*"|\[\s*[{"]', start):
            return "json"
    if by_name:
        return by_name
    if labelled or options.separator or options.text_column:
        return "csv"
    # Among plain lines, only a first line that names a text column beside others is a header.
    layout = detect_layout(source, options)[1]
    names = [columns.fold(name) for name in layout.names]
    is_header = layout.first_line == 2 and len(names) > 1 and not any(" " in n for n in names)
    return "csv" if is_header and set(names) & set(columns.TEXT_NAMES) else "lines"


def _read_lines(source: InputFile) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(source.lines(), start=1):
            yield Row(number, {"text": line.rstrip("\r\n")})

    return Table(source.name, ["text"], rows)


def _read_fasttext(source: InputFile) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(source.lines(), start=1):
            if line.strip():
                labels = _FASTTEXT_LABEL.findall(line)
                label = labels if len(labels) > 1 else labels[0] if labels else None
                yield Row(number, {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": label})

    return Table(source.name, ["text", "label"], rows)


def _read_folder(source: InputFile, labelled: bool) -> Table:
    """Each file is a text, and the folder that it lies in is its label."""
    files = {file.path.relative_to(source.path): file for file in files_under(source)}
    if labelled:
        loose = [str(path) for path in files if len(path.parts) == 1]
        if len(loose) == len(files):
            raise FileError(f"{source.name} must hold a folder for each label, or be a file")
        if loose:
            notify(f"{source.name}: skipped files outside the labels' folders: {some_of(loose)}")
        files = {path: file for path, file in files.items() if len(path.parts) > 1}

    def rows() -> Iterator[Row]:
        for path, file in files.items():
            label = {"label": path.parts[0]} if labelled else {}
            yield Row(str(path), {"file": str(path), "text": file.read_text(), **label})

    names = ["file", "text", "label"] if labelled else ["file", "text"]
    return Table(source.name, names, rows, "file")
