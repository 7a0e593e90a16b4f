"""Opening a table of texts, whatever its format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from jaxnlp.errors import FileError
from jaxnlp.files.streams import InputFile, PathLike, format_suffix, input_file
from jaxnlp.files.tables.delimited import ONE_COLUMN, detect_layout, read_delimited
from jaxnlp.files.tables.folders import read_folder
from jaxnlp.files.tables.json_files import read_json_table
from jaxnlp.files.tables.lines import FASTTEXT_LABEL, read_fasttext, read_label_first, read_lines
from jaxnlp.files.tables.names import TEXT_NAMES, fold
from jaxnlp.files.tables.options import Format, Reading, TableOptions
from jaxnlp.files.tables.parquet import read_parquet
from jaxnlp.files.tables.table import Table
from jaxnlp.files.tables.workbooks import read_workbook

_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}
_SIGNATURES: dict[bytes, Format] = {b"PK\x03\x04": "excel", b"PAR1": "parquet"}
# Files that are not read: what each is, how it starts, and the endings of its name.
_FOREIGN: list[tuple[str, bytes, tuple[str, ...]]] = [
    ("an ARFF file", rb"(?i)(%[^\n]*\n|\s)*@relation\s", (".arff",)),
    ("XML or HTML", rb"(?i)\s*<(\?xml|!doctype|html)", (".xml", ".html", ".htm")),
    ("YAML", rb"%YAML", (".yaml", ".yml")),
    ("a pickle, which could run code if opened", rb"\x80[\x02-\x05]", (".pkl", ".pickle")),
    ("an Office file of the old kind, or one with a password", rb"\xd0\xcf\x11\xe0", ()),
    ("a PDF file", rb"%PDF", ()),
    ("an SQLite database", rb"SQLite format 3\0", ()),
    ("a NumPy or Arrow file", rb"\x93NUMPY|ARROW1\0", (".arrow",)),
    ("a file of R, SPSS or Stata", rb"RDX\d\n|\$FL2|<stata_dta>", (".rds",)),
    ("an archive, to be unpacked", rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a", ()),
]


@contextmanager
def open_table(
    path: PathLike | InputFile,
    options: TableOptions,
    *,
    labelled: bool,
    earlier: Reading | None = None,
) -> Iterator[Table]:
    """Opens a file, a folder or `-` as a table.

    Args:
        path: What to open.
        options: What the user says of it.
        labelled: Whether labels are wanted. If not, a file may be just a text on each line.
        earlier: How a model's training table was read.
    """
    with input_file(path, options.encoding) as source:
        if source.path.is_dir():
            yield read_folder(source, options, labelled=labelled)
        else:
            yield _read_file(source, options, earlier or Reading(), labelled)


def is_table(source: InputFile) -> bool:
    """Returns whether a file holds a table, as opposed to running text."""
    return _detect_format(source, TableOptions(), Reading(), labelled=False) != "lines"


def _read_file(source: InputFile, options: TableOptions, earlier: Reading, labelled: bool) -> Table:
    if options.format is None:
        _refuse_foreign(source)
    match options.format or _detect_format(source, options, earlier, labelled):
        case "excel":
            return read_workbook(source, options, earlier)
        case "parquet":
            return read_parquet(source)
        case "json":
            table = read_json_table(source, options, earlier)
        case "fasttext":
            table = read_fasttext(source)
        case "lines":
            table = read_lines(source)
        case _ if _has_labels_first(source, options, earlier, labelled):
            table = read_label_first(source, options.header)
        case kind:
            table = read_delimited(source, options, earlier, "\t" if kind == "tsv" else ",")
    return replace(table, encoding=source.encoding)


def _has_labels_first(
    source: InputFile, options: TableOptions, earlier: Reading, labelled: bool
) -> bool:
    if options.separator is None and earlier.separator == " " and labelled:
        return detect_layout(source, options, earlier)[0] == ONE_COLUMN
    return options.separator == " "


def _refuse_foreign(source: InputFile) -> None:
    start = source.head(1 << 16).removeprefix(b"\xef\xbb\xbf")
    for kind, signature, suffixes in _FOREIGN:
        if re.match(signature, start) or format_suffix(source.name) in suffixes:
            raise FileError(
                f"{source.name} is {kind}. Save its table as CSV, JSON Lines or .xlsx, "
                "with a row for each text"
            )


def _detect_format(
    source: InputFile, options: TableOptions, earlier: Reading, labelled: bool
) -> Format:
    if (signature := source.head(4)) in _SIGNATURES:
        return _SIGNATURES[signature]
    with source.open_text() as text:
        start = text.read(1 << 16).lstrip()
    by_name = _SUFFIXES.get(format_suffix(source.name))
    if not start:
        if labelled or by_name:
            raise FileError(f"{source.name} is empty")
        return "lines"
    if not by_name or start.startswith("__label__"):
        lines = islice(re.split("[\r\n]+", start), 5)
        is_a_column = re.match(r"__label__[^\s,]*,(?!\s|__label__)", start)
        if any(map(FASTTEXT_LABEL.search, lines)) and not is_a_column:
            return "fasttext"
        if re.match(r'\{\s*"|\[\s*(\[\s*)?[{"]', start):
            return "json"
    if by_name:
        return by_name
    if labelled or options.separator or options.text_column or options.header:
        return "csv"
    words = re.findall(r"\w+", fold(re.split("[\r\n]", start[:2000])[0]))
    if not earlier.columns and TEXT_NAMES.isdisjoint(words):  # spares prose the search for a table
        return "lines"
    return "csv" if _has_columns(source, options, earlier) else "lines"


def _has_columns(source: InputFile, options: TableOptions, earlier: Reading) -> bool:
    """Returns whether a file that may be plain lines is clearly a table."""
    separator, layout = detect_layout(source, options, earlier)
    if layout.header is None:  # commas are too common in texts to show a table
        return layout.names == earlier.columns and separator == earlier.separator != ","
    names = set(map(fold, layout.names))
    if layout.first_line > 1 or len(names) == 1:
        return False
    if names.intersection(map(fold, earlier.text_columns)):
        return True
    return bool(names & TEXT_NAMES) and not any(" " in name for name in names)
